"""Draw an action from each row of probabilities."""

from collections.abc import Iterator

import numpy as np

from rl_mind.exercises import Case, Exercise, RandomSource, mistakes_by_name
from rl_mind_tabular.tables import draw_actions


def _case(rows: list[list[float]] | np.ndarray) -> Case:
    return {"probabilities": np.array(rows), "rng": RandomSource("numpy")}


def _one_row(rng: np.random.Generator) -> Iterator[Case]:
    yield _case([[1.0]])
    yield _case([np.insert([0.4, 0.6], rng.integers(3), 0).tolist()])
    # One action against many shows a draw that favours the likeliest a little too much.
    yield _case([[0.1] * 6 + [0.4]])


def _several_rows(rng: np.random.Generator) -> Iterator[Case]:
    yield _case([[0.5, 0.5], [0.5, 0.5]])
    yield _case(rng.permutation([[0.0, 0.0, 0.0, 1.0], [0.25] * 4, [0.1, 0.8, 0.0, 0.1]]))


HINTS = {
    "always-the-likeliest": "You always return the likeliest action, so the others are never "
    "tried. Each should come up as often as its probability says.",
    "probabilities-ignored": "Every action comes up equally often, even an impossible one.",
    "one-draw-for-all-rows": "Each row alone is right, but the rows move together. Each needs a "
    "random number of its own.",
    "first-row-for-all": "Every action is drawn from the first row's probabilities.",
    "probabilities-not-accumulated": "You compare the random number with each probability alone. "
    "Picture the probabilities laid end to end between 0 and 1.",
    "scaled-noise-compared": "The likeliest action comes up too often. The largest of several "
    "scaled random numbers is not a fair draw: one random number per row is enough.",
    "one-draw-for-each-action": "The first actions come up too often. You draw afresh for each "
    "action, but all the actions of a row must face the same random number.",
    "off-by-one": "Your actions are one too high. They are numbered from 0.",
}


def _wrong(mistake: str, probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n_rows, n_actions = probabilities.shape
    match mistake:
        case "always-the-likeliest":
            return probabilities.argmax(-1)
        case "probabilities-ignored":
            return rng.integers(n_actions, size=(n_rows,))
        case "one-draw-for-all-rows":
            return (probabilities.cumsum(-1) > rng.random()).argmax(-1)
        case "first-row-for-all":
            return draw_actions(probabilities[[0] * n_rows], rng)
        case "probabilities-not-accumulated":
            return (probabilities > rng.random((n_rows, 1))).argmax(-1)
        case "scaled-noise-compared":
            return (probabilities * rng.random((n_rows, n_actions))).argmax(-1)
        case "one-draw-for-each-action":
            return (probabilities.cumsum(-1) > rng.random((n_rows, n_actions))).argmax(-1)
    return draw_actions(probabilities, rng) + 1


EXERCISE = Exercise(
    reference=draw_actions,
    topics={"one row": _one_row, "several rows, each with its own draw": _several_rows},
    mistakes=mistakes_by_name(_wrong, HINTS),
    draws=1_000,
    strict_types=True,
)
