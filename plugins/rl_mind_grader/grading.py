"""Checking a function: generate calls, run them, compare, and name the mistake."""

import math
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

from rl_mind.exercises import Exercise, Mistake
from rl_mind.plugins import registry
from rl_mind_grader.cases import Call, generate_calls
from rl_mind_grader.comparing import Difference, compare, compare_values, show
from rl_mind_grader.guard import observe_guarded
from rl_mind_grader.report import Report
from rl_mind_grader.running import Observation, observe


def check(name: str, fn: Callable[..., Any], *, points: float = 1) -> Report:
    """Show whether `fn` solves the exercise `name`, and if not, why not.

    Whatever `fn` does, this neither raises nor writes to stderr. Make it the last line of an
    nbgrader test cell: the report's `repr` is the score.
    """
    report = diagnose(name, fn, points=points)
    report.show()
    return report


def diagnose(name: str, fn: Callable[..., Any], *, points: float = 1, seed: int = 0) -> Report:
    """`check` without showing anything. `seed` chooses the cases."""
    if not 0 <= points < math.inf:
        raise ValueError(f"points must be 0 or more, got {points!r}")
    exercise: Exercise = registry().load("exercise", name)
    calls = generate_calls(exercise, seed)
    actual, output = observe_guarded(fn, calls)
    expected = [observe(exercise.reference, call) for call in calls]
    for observation in expected:
        if observation.error is not None:
            raise RuntimeError(
                f"the exercise {name!r} is broken: its reference {observation.error}"
            )

    differences = zip(calls, map(compare, expected, actual), strict=True)
    failures = [(call, difference) for call, difference in differences if difference is not None]
    failed_topics = {call.topic for call, _ in failures}
    topics = {topic: topic not in failed_topics for topic in exercise.topics}
    if not failures:
        return Report(name, points, topics, output=output)
    # Wrong values alone decide what is shown and named: wrong gradients come with them.
    wrong_values = [
        c for c, e, a in zip(calls, expected, actual, strict=True) if compare_values(e, a)
    ]
    shown = next(f for f in failures if not wrong_values or f[0] is wrong_values[0])
    mistake = _recognise(exercise, calls, actual, compare_values if wrong_values else compare)
    return Report(
        name,
        points,
        topics,
        mistake.name if mistake else None,
        _explain(*shown, mistake),
        output,
    )


def _recognise(
    exercise: Exercise, calls: list[Call], actual: list[Observation], differ: Callable[..., Any]
) -> Mistake | None:
    """The known mistake that behaves like the student's function on *every* call."""
    with warnings.catch_warnings(action="ignore"):  # a mistake may warn, as the student's did
        for mistake in exercise.mistakes:
            theirs = (observe(mistake.function, call) for call in calls)
            if not any(map(differ, theirs, actual)):
                return mistake
    return None


def _explain(call: Call, difference: Difference, mistake: Mistake | None) -> str:
    verdict = f"Your function {difference.summary}"
    if "NotImplementedError" in difference.summary:
        return verdict
    expected, actual = difference.expected, difference.actual
    width = max(map(len, call.arguments), default=0)
    inputs = [f"  {name:{width}} = {show(value)}" for name, value in call.arguments.items()]
    parts = ["\n".join([f"The smallest input that fails ({call.topic}):", *inputs]), verdict]
    if any(array is not None and array.size > 1 for array in (expected, actual)):
        parts[-1] += f"\n  expected {show(expected)}\n  yours    {show(actual)}"
    if mistake is not None:
        parts.append(f"Known mistake: {mistake.name}\n{textwrap.fill(mistake.hint, 88)}")
    return "\n\n".join(parts)
