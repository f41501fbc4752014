"""Runs stored in format 1 must always open. Add to `tests/stored/`; never rewrite it."""

import json
import shutil

import pytest

from rl_mind.training import Trainer
from rl_mind_experiments import compare
from support import ROOT

RUNS = sorted(path.parent for path in (ROOT / "tests/stored").rglob("config.json"))


@pytest.mark.parametrize("stored", RUNS, ids=lambda path: path.parent.name)
def test_a_stored_run_opens_whole_and_finishes(stored):
    shutil.copytree(stored, "run")
    expected = json.loads((stored / "result.json").read_text())
    trainer = Trainer.load("run")
    result = trainer.result()
    assert (result.steps, result.weights_sha256) == (expected["steps"], expected["weights_sha256"])
    assert result.eval_return == pytest.approx(expected["eval_return"], rel=1e-3)
    assert trainer.history == list(
        map(json.loads, (stored / "metrics.jsonl").read_text().splitlines())
    )
    assert not trainer.is_finished and trainer.run().is_finished
    assert len(compare("run").groups) == 1
