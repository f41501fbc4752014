"""Step 2 for an exercise with a driver, which talks to the solution instead of calling it once.

The driver holds a `Proxy` and the solution sits in a `Host`. Only copies of plain data pass
between them, so it makes no difference whether the two share a process.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from rl_mind_grader.cases import Call
from rl_mind_grader.plain import fresh_copy, numbers_of
from rl_mind_grader.running import Failure, Observation, failures_of, seed_global_generators

Invoke = Callable[[int, str | None, tuple[Any, ...], dict[str, Any]], Any]
"""Calls a hosted object, or its named method, with these arguments."""


@dataclass(frozen=True)
class Handle:
    """Stands for an instance of the student's class."""

    number: int


class Host:
    """Holds the solution, as object 0, and the instances made from it."""

    def __init__(self, solution: Callable[..., Any]):
        self.objects: list[Any] = [solution]

    def invoke(
        self, number: int, method: str | None, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        target = self.objects[number]
        with failures_of(self.objects[0]), torch.enable_grad():
            function = target if method is None else getattr(target, method)
            result = function(*fresh_copy(args), **fresh_copy(kwargs))
            if (
                number == 0
                and method is None
                and (isinstance(target, type) or _is_an_agent(result))
            ):
                self.objects.append(result)
                return Handle(len(self.objects) - 1)
            return fresh_copy(result)


def _is_an_agent(result: Any) -> bool:
    """As opposed to plain data. A function that builds an agent is as good as its class."""
    is_foreign = type(result).__module__ not in ("builtins", "numpy", "torch")
    return is_foreign and not isinstance(result, tuple | dict | list)


class Proxy:
    """What a driver sees of the solution, or of one of its instances."""

    def __init__(self, invoke: Invoke, number: int = 0):
        self._invoke, self._number = invoke, number

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(None, *args, **kwargs)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return functools.partial(self._call, method)

    def _call(self, method: str | None, /, *args: Any, **kwargs: Any) -> Any:
        result = self._invoke(self._number, method, args, kwargs)
        return Proxy(self._invoke, result.number) if isinstance(result, Handle) else result


def drive(driver: Callable[..., Any], invoke: Invoke, call: Call) -> Observation:
    try:
        result = driver(Proxy(invoke), **call.fresh_arguments(call.generators()))
        return Observation(numbers_of(result))
    except Failure as failure:
        return Observation(error=str(failure))
    except Exception as error:
        problem = f"{type(error).__name__}: {str(error)[:300]}"
        return Observation(error=f"returned something that cannot be used ({problem}).")


def drive_here(driver: Callable[..., Any], solution: Callable[..., Any], call: Call) -> Observation:
    seed_global_generators(call.seed)
    return drive(driver, Host(solution).invoke, call)
