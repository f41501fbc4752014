"""A conformance test for a plugin's exercise, to inherit from.

class TestMyExercise(ExerciseConformance):
    exercise = "my_exercise"
    solutions = [written_with_a_loop, written_another_way]
"""

from collections.abc import Callable, Sequence
from typing import Any

from rl_mind.exercises import Exercise
from rl_mind.plugins import registry
from rl_mind_grader.grading import diagnose


class ExerciseConformance:
    exercise: str
    solutions: Sequence[Callable[..., Any]] = ()
    """Right answers that are written differently from the reference."""
    seeds: Sequence[int] = range(3)

    def definition(self) -> Exercise:
        return registry().load("exercise", self.exercise)

    def test_right_answers_pass(self) -> None:
        for seed in self.seeds:
            for solution in (self.definition().reference, *self.solutions):
                report = diagnose(self.exercise, solution, seed=seed)
                assert report.passed, report.message

    def test_each_mistake_fails_and_is_named(self) -> None:
        for seed in self.seeds:
            for mistake in self.definition().mistakes:
                report = diagnose(self.exercise, mistake.function, seed=seed)
                assert report.mistake == mistake.name, f"{mistake.name} got:\n{report.message}"

    def test_a_blank_earns_nothing(self) -> None:
        def blank(*args: Any, **kwargs: Any) -> None:
            raise NotImplementedError

        assert diagnose(self.exercise, blank).score == 0
