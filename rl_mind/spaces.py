"""Conversion between gymnasium's spaces and batches of tensors."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces

from rl_mind.core import Action, Obs, dict_struct

LARGEST_EXACT_FLOAT32 = 2**24
ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

Batcher = Callable[[Any], Obs]


def observation_batcher(space: Space) -> Batcher:
    """A function from one observation per copy to a batch that owns its memory."""
    if isinstance(space, spaces.Discrete):
        return _array_batcher(np.int64)
    if isinstance(space, spaces.Box) and _holds_large_integers(space):
        declares_bounds = space.high.max() < np.iinfo(space.dtype).max
        return _array_batcher(np.int64) if declares_bounds else _batch_small_integers
    if (parts := struct_parts(space)) is not None:
        return _struct_batcher(parts)
    if isinstance(space, (*ARRAY_SPACES, spaces.Tuple)):
        return _array_batcher(np.float32)
    raise TypeError(
        f"the observation space must be built from Box, Discrete, MultiDiscrete, MultiBinary, "
        f"Dict and Tuple, got {space}. Convert it with a wrapper."
    )


def struct_parts(space: Space) -> dict[str, tuple[Any, Space]] | None:
    """If observations of this space become a struct: each field's key in them, and its space.

    A Tuple of Discrete spaces is the same thing as a MultiDiscrete, and becomes one tensor.
    """
    if isinstance(space, spaces.Dict):
        return {str(key): (key, part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple) and not all(isinstance(p, spaces.Discrete) for p in space):
        return {f"item{i}": (i, part) for i, part in enumerate(space)}
    return None


def _array_batcher(dtype: type) -> Batcher:
    return lambda rows: torch.from_numpy(np.array(rows, dtype=dtype))


def _struct_batcher(parts: dict[str, tuple[Any, Space]]) -> Batcher:
    batchers = [(name, key, observation_batcher(part)) for name, (key, part) in parts.items()]
    return lambda rows: dict_struct(
        {name: batch([row[key] for row in rows]) for name, key, batch in batchers}
    )


def _holds_large_integers(box: spaces.Box) -> bool:
    if not np.issubdtype(box.dtype, np.integer):
        return False
    return max(int(box.high.max()), -int(box.low.min())) > LARGEST_EXACT_FLOAT32


def _batch_small_integers(rows: Sequence[Any]) -> torch.Tensor:
    exact = np.array(rows)
    if (np.abs(exact) > LARGEST_EXACT_FLOAT32).any():
        raise ValueError(
            "an integer observation is above 2**24 and would lose digits as float32. "
            "Give its Box finite bounds, and it will be kept as int64."
        )
    return torch.from_numpy(exact.astype(np.float32))


def require_supported_actions(space: Space) -> None:
    if not isinstance(space, ARRAY_SPACES):
        raise TypeError(
            f"the action space must be Box, Discrete, MultiDiscrete or MultiBinary, got {space}. "
            "Convert it with a wrapper."
        )


def action_array(actions: Any, space: Any, num_envs: int) -> np.ndarray:
    """Check a batch of actions and return a copy `[B, *space.shape]` in the space's dtype.

    Box actions may lie outside their bounds: clipping is the environment's decision.
    """
    if isinstance(actions, Action):
        actions = actions.value
    if isinstance(actions, torch.Tensor):
        actions = (actions.float() if actions.dtype == torch.bfloat16 else actions).numpy(
            force=True
        )
    array = np.asarray(actions)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"actions must be a tensor of numbers, got {actions!r}")

    shape = (num_envs, *space.shape)
    if array.shape != shape:
        row_size = math.prod(space.shape)
        if array.shape != (num_envs, row_size) and (array.shape, row_size) != ((num_envs,), 1):
            raise ValueError(
                f"actions must have shape {list(shape)}, one row per copy, got {list(array.shape)}"
            )
        array = array.reshape(shape)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"actions must be finite, got {array}. Has the actor diverged?")
    if not isinstance(space, spaces.Box):
        _require_valid_choices(array, space)
    return array.astype(space.dtype)


def _require_valid_choices(array: np.ndarray, space: Any) -> None:
    if isinstance(space, spaces.Discrete):
        is_valid = array.min() >= space.start and array.max() < space.start + space.n
    elif isinstance(space, spaces.MultiDiscrete):
        is_valid = ((array >= space.start) & (array < space.start + space.nvec)).all()
    else:
        is_valid = ((array == 0) | (array == 1)).all()
    if not is_valid or (array.dtype.kind == "f" and (array % 1).any()):
        raise ValueError(f"actions must be whole numbers within {space}, got {array}")
