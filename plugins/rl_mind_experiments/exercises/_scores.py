"""Scores for the cases of the exercises on statistics."""

import numpy as np


def distinct_scores(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Whole numbers of either sign, all different and in no order."""
    return rng.choice(np.arange(-20.0, 60.0), shape, replace=False)
