"""Checking a function: generate calls, run them, compare, and name the mistake."""

import math
from collections.abc import Callable
from typing import Any

from rl_mind_grader.answer_key import PUBLIC_SEED
from rl_mind_grader.guard import observe_guarded, one_thread
from rl_mind_grader.lookup import find_answer_key
from rl_mind_grader.report import Report
from rl_mind_grader.running import global_generators_restored


def check(name: str, fn: Callable[..., Any], *, points: float = 1) -> Report:
    """Show whether `fn` solves the exercise `name`, and if not, why not.

    Whatever `fn` does, this neither raises nor writes to stderr. Make it the last line of an
    nbgrader test cell: the report's `repr` is the score.
    """
    report = diagnose(name, fn, points=points)
    report.show()
    return report


def diagnose(
    name: str, fn: Callable[..., Any], *, points: float = 1, seed: int = PUBLIC_SEED
) -> Report:
    """`check` without showing anything. `seed` chooses the cases."""
    if not 0 <= points < math.inf:
        raise ValueError(f"points must be 0 or more, got {points!r}")
    with global_generators_restored(), one_thread():
        key = find_answer_key(name, seed)
        actual, output = observe_guarded(fn, key)
        return key.judge(name, actual, points, output)
