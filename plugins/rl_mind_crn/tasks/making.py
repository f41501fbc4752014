"""Making a task, describing it, and turning it into plain data and back."""

import dataclasses
import difflib
import types
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from rl_mind_crn.chemistry.library import LibraryComponents, attach, build_MAK_library
from rl_mind_crn.chemistry.network import IOCRN
from rl_mind_crn.chemistry.reactions import require_distinct
from rl_mind_crn.conditions import IC, require_inputs, require_number
from rl_mind_crn.tasks.base import TaskKindBase, get_task_kind
from rl_mind_crn.tasks.kinds import MEANINGS
from rl_mind_crn.tasks.spec import RewardFn, TaskSpec, loss_and_info

# The field of a TaskSpec that each key of `params` fills.
_FIELDS = {f.name: f.name for f in dataclasses.fields(TaskSpec) if f.name in MEANINGS}
_FIELDS |= {"ic": "ic_spec", "weights": "weights_spec", "n_inputs": "n_inputs"}
_ALIASES = {"ic_spec": "ic", "weights_spec": "weights"}


def make_task(
    template_crn: IOCRN,
    library_components: LibraryComponents,
    kind: str,
    species_labels: Sequence[str],
    *,
    params: Mapping[str, Any] | None = None,
) -> TaskSpec:
    """A checked task, ready to score. `get_task_kind(kind).pretty_help()` lists `params`."""
    handler, library = get_task_kind(kind), library_components[0]
    labels = require_distinct("a species", species_labels)
    for name in sorted(set(labels) ^ set(library.species_labels)):
        raise ValueError(f"{name!r} is in only one of species_labels and the library's species")
    template = template_crn.clone()
    attach(library, template)
    template.as_batch()  # every rate must be known

    params = {_ALIASES.get(key, key): value for key, value in (params or {}).items()}
    params = {key: value for key, value in params.items() if value is not None}
    _check_keys(params, handler)
    fields = {_FIELDS[key]: value for key, value in params.items() if key in _FIELDS}
    if fields.setdefault("n_inputs", template.num_inputs) != template.num_inputs:
        raise ValueError(
            f"n_inputs is {fields['n_inputs']!r}, but the template's are {template.input_labels}"
        )
    if "u_list" in fields:
        fields["u_list"] = require_inputs(fields["u_list"], template.num_inputs)
    task = TaskSpec(template, library_components, labels, kind, **fields, params=params)
    require_number("LARGE_PENALTY", task.LARGE_PENALTY, positive=True)
    handler.validate(task)
    task.time_horizon = handler.build_time_horizon(task)
    task.u_list = handler.build_u_list(task, {})
    task.ic = handler.build_ic(task, {})
    task.weights = handler.build_weights(task, {})
    task.compute_reward = task.kinds_reward = handler.make_reward_fn(task, {})
    return task


def _check_keys(params: Mapping[str, Any], handler: TaskKindBase) -> None:
    """A user's kind may read any key. For ours, a key that nothing reads is a slip."""
    if type(handler).__module__ != "rl_mind_crn.tasks.kinds":
        return
    known = [*handler.help()["required"], *handler.help()["optional"]]
    for key in sorted(params.keys() - {*MEANINGS, *_FIELDS}, key=str):
        if near := difflib.get_close_matches(str(key), known, n=1, cutoff=0.65):
            raise ValueError(f"unknown key {key!r} in params. Did you mean {near[0]!r}?")
        warnings.warn(f"a {handler.kind} task does not use params[{key!r}]", stacklevel=3)


def with_params(task: TaskSpec, changes: Mapping[str, Any]) -> TaskSpec:
    """The task made afresh with these params changed. New inputs replace old ones in any form."""
    about_inputs = {"u_list", "u_spec", "u_values", "dose_range"}
    dropped = {"u_list", "u_spec"} if about_inputs & changes.keys() else set()
    params = {key: value for key, value in task.params.items() if key not in dropped} | dict(
        changes
    )
    kind = params.pop("kind", task.kind)
    params |= params.pop("params", {})
    return make_task(
        task.template_crn, task.library_components, kind, task.species_labels, params=params
    )


def make_reward_fn_with_overrides(
    task: TaskSpec,
    *,
    u_list: Any = None,
    ic_spec: str | tuple[Any, ...] | None = None,
    weights_spec: str | tuple[Any, ...] | None = None,
    **kwargs: Any,
) -> RewardFn:
    """The task's reward function under other conditions. The task is left as it is."""
    given = {"u_list": u_list, "ic_spec": ic_spec, "weights_spec": weights_spec, **kwargs}
    for long, short in _ALIASES.items():
        if given.get(short) is not None:
            given[long] = given.pop(short)
    overrides = {key: value for key, value in given.items() if value is not None}
    if overrides.keys() & {"t_f", "n_t"}:
        grid: dict[str, Any] = {
            key: overrides.pop(key) for key in ("t_f", "n_t") if key in overrides
        }
        task = with_params(task, grid)
    return get_task_kind(task.kind).make_reward_fn(task, overrides)


def reward_under(task: TaskSpec, conditions: Mapping[str, Any]) -> RewardFn:
    """With no condition changed, this is `task.compute_reward`, which a user may have replaced."""
    if task.compute_reward is not None and all(value is None for value in conditions.values()):
        return task.compute_reward
    return make_reward_fn_with_overrides(task, **conditions)


def build_u_list(
    kind: str,
    *,
    n_inputs: int | None = None,
    u_values: Sequence[float] | None = None,
    dose_range: tuple[float, float, int] | None = None,
    u_spec: tuple[Any, ...] | None = None,
) -> list[np.ndarray]:
    """The float32 input vectors that a task of this kind would have."""
    given = {"n_inputs": n_inputs, "u_values": u_values, "dose_range": dose_range, "u_spec": u_spec}
    partial_task = types.SimpleNamespace(kind=kind, u_list=[], params=given, **given)
    return get_task_kind(kind).build_u_list(cast(TaskSpec, partial_task), {})


def print_task_summary(task: TaskSpec, max_preview: int = 3) -> None:
    library = task.library_components[0]
    preview = [str([round(float(value), 4) for value in u]) for u in task.u_list[:max_preview]]
    preview += ["..."] * (len(task.u_list) > max_preview)
    print(f"Task: {task.kind}, over {len(task.time_horizon)} time points up to {task.t_f:g}")
    print(f"Template. {task.template_crn}")
    print(f"Library: {len(library)} reactions of order up to {library.order}")
    print(f"{len(task.u_list)} input vector(s): {', '.join(preview)}")
    if isinstance(task.ic, IC):
        print(f"{len(task.ic.values)} initial state(s): {task.ic.values[:max_preview].tolist()}")


def run_smoke_reward(task: TaskSpec, state: IOCRN, label: str = "") -> tuple[float, dict[str, Any]]:
    """Score one network, to see that the task works. Prints the loss; gives `(loss, info)`."""
    loss, info = loss_and_info(reward_under(task, {}), state, task.LARGE_PENALTY)
    print(f"{label}{': ' if label else ''}loss {loss:.6g}; info holds {', '.join(info)}")
    return loss, info


def plain(value: Any, left_out: list[str], where: str = "params") -> Any:
    """`value` as JSON can hold it. What it cannot hold is named in its place, and in `left_out`."""
    if isinstance(value, IC):
        return ["values", value.values.tolist()]
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item, left_out, where) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: plain(item, left_out, f"{where}[{key!r}]") for key, item in value.items()}
    if isinstance(value, bool | int | float | str | None):
        return value
    left_out.append(where)
    return f"<{getattr(value, '__qualname__', type(value).__name__)}>"


def describe_task(task: TaskSpec) -> dict[str, Any]:
    """Plain data. "left_out" names what is code, without which the task cannot be made again."""
    left_out = [] if task.compute_reward is task.kinds_reward else ["compute_reward"]
    library = task.library_components[0]
    return {
        "kind": task.kind,
        "species_labels": list(task.species_labels),
        "template": task.template_crn.to_dict(),
        "library": {"species_labels": library.species_labels, "order": library.order},
        "params": plain(task.params, left_out),
        "left_out": left_out,
    }


def task_from_description(stored: Mapping[str, Any]) -> TaskSpec:
    template = IOCRN.from_dict(stored["template"])
    components = build_MAK_library(template, **stored["library"])
    return make_task(
        template, components, stored["kind"], stored["species_labels"], params=stored["params"]
    )
