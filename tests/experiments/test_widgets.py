"""The figures of the chapter on experiments."""

import math

import numpy as np
import pytest

from rl_mind.testing import ProbeResult
from rl_mind_experiments import widgets


def test_scores_are_drawn_with_their_summary():
    scores = {"many": np.array([0.0, 4, 6, 100]), "one": np.array([3.0])}
    dots, interval, middle, lone_dot, lone_middle = widgets.scores_figure(scores).axes[0].lines
    assert list(dots.get_xdata()) == [0, 4, 6, 100]
    assert interval.get_xdata()[0] < middle.get_xdata()[0] == 5 < interval.get_xdata()[1]
    assert lone_dot.get_xdata() == lone_middle.get_xdata() == 3  # one seed has no interval


@pytest.mark.parametrize("n_seeds", [1, 3])
def test_the_share_of_wrong_winners_is_binomial(n_seeds):
    # The better setting loses only when fewer than half of its runs score 3.
    figure = widgets.study_figure(np.array([1.4]), np.array([0.0, 3, 3, 3]), n_seeds)
    few = range(math.ceil(n_seeds / 2))
    expected = sum(math.comb(n_seeds, k) * 0.75**k * 0.25 ** (n_seeds - k) for k in few)
    share = int(figure.axes[1].get_title().splitlines()[1].partition("%")[0]) / 100
    assert share == pytest.approx(expected, abs=0.03)


def test_the_slider_redraws():
    widget = widgets.explore_seeds(np.arange(5.0), np.arange(2.0, 7))
    before = widget.image.value
    widget.sliders["n_seeds"].value = 20
    assert widget.image.value != before


def test_probe_results_are_written_out_as_well_as_coloured():
    def row(*statuses):
        return [ProbeResult(f"probe/{n}-v0", s, "") for n, s in zip("AB", statuses, strict=True)]

    results = {"sound": row("passed", "skipped"), "broken": row("passed", "failed")}
    (axes,) = widgets.probe_figure(results).axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert cells == {(0, 0): "passed", (1, 0): "skipped", (0, 1): "passed", (1, 1): "failed"}
    assert [label.get_text() for label in axes.get_xticklabels()] == ["A", "B"]
