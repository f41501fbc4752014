"""Sweeps over seeds and settings, and statistics to compare them."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind_experiments.comparison import Comparison, compare
    from rl_mind_experiments.runs import RunSummary
    from rl_mind_experiments.sweeps import sweep

__all__ = ["Comparison", "RunSummary", "compare", "sweep"]

__getattr__ = lazy_exports(
    __name__,
    {
        "sweeps": "sweep",
        "runs": "RunSummary",
        "comparison": "Comparison compare",
    },
)
