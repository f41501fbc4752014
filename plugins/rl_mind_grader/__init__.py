"""Checks a student's function against the reference, and names the mistake."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind_grader.grading import check, diagnose
    from rl_mind_grader.report import Report

__all__ = ["Report", "check", "diagnose"]

__getattr__ = lazy_exports(
    __name__,
    {
        "grading": "check diagnose",
        "report": "Report",
    },
)
