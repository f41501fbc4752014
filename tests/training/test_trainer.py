import errno
import json
import signal
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rl_mind.training import (
    CheckpointError,
    Session,
    Trainer,
    TrainingDiverged,
    TrainingInterrupted,
)
from training.toy import Descent


def start(algorithm=Descent, folder="run", **overrides):
    return Trainer(Session(algorithm, overrides=overrides), folder, save=folder is not None)


def reopen():
    return Trainer.load("run", algorithm=Descent)


def outcome(trainer):
    result = trainer.result()
    return result.steps, result.eval_return, result.weights_sha256, trainer.history


@pytest.fixture
def unbroken():
    return outcome(start(folder=None).run())


def doing_at(step, action):
    class Eventful(Descent):
        def step(self):
            metrics = super().step()
            return (action(self) if self.steps == step else None) or metrics

    return Eventful


def checkpoints():
    return sorted(Path("run/checkpoints").iterdir())


def test_it_trains_an_algorithm_that_has_no_environment(capsys):
    trainer = start().run()
    scores = {row["step"]: row["eval_return"] for row in trainer.history if "eval_return" in row}
    assert list(scores) == list(range(0, 101, 5)) and scores[0] < -2 < -0.1 < scores[100]
    assert [entry.score for entry in trainer.hall_of_fame] == sorted(scores.values())[:-4:-1]
    assert -(trainer.hall_of_fame.best.payload["point"] - 3).norm() == max(scores.values())
    assert "100%" in capsys.readouterr().err

    assert json.loads(Path("run/config.json").read_text())["config"]["rate"] == 0.1
    assert (
        list(map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())) == trainer.history
    )
    board = EventAccumulator("run/tensorboard").Reload()
    assert {e.step: e.value for e in board.Scalars("eval/reward")} == pytest.approx(scores)
    assert len(board.Scalars("train/loss")) == 100


def test_chunks_and_resuming_change_nothing(unbroken):
    trainer = start().run(33)
    torch.rand(5), trainer.result()
    assert trainer.run(11).algorithm.steps == 44
    assert outcome(reopen().run()) == unbroken == outcome(reopen().run())
    assert [path.stem[-3:] for path in checkpoints()] == ["044", "100"]


def test_the_callers_random_stream_and_threads_are_left_alone():
    torch.set_num_threads(2)
    state = torch.get_rng_state()
    start().run().result()
    assert torch.get_num_threads() == 2 and state.equal(torch.get_rng_state())


def test_ctrl_c_ends_on_an_iteration_boundary_with_a_checkpoint(unbroken):
    handler = signal.getsignal(signal.SIGINT)
    trainer = start(doing_at(37, lambda _: signal.raise_signal(signal.SIGINT)))
    with pytest.raises(TrainingInterrupted, match="step 37; checkpoint saved"):
        trainer.run()
    assert signal.getsignal(signal.SIGINT) is handler
    assert reopen().algorithm.steps == 37
    assert outcome(reopen().run()) == unbroken == outcome(trainer.run())


def test_a_second_ctrl_c_stops_at_once_and_saves_no_half_iteration(unbroken):
    trainer = start(doing_at(37, lambda _: [signal.raise_signal(signal.SIGINT) for _ in "12"])).run(
        20
    )
    with pytest.raises(KeyboardInterrupt):
        trainer.run()
    with pytest.raises(RuntimeError, match="middle of an iteration"):
        trainer.run()
    assert outcome(reopen().run()) == unbroken
    assert len(Path("run/metrics.jsonl").read_text().splitlines()) == 101  # none logged twice


def poison_weights(algorithm):
    algorithm.point.data[0] = torch.nan


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [(lambda _: {"loss": torch.tensor(torch.nan)}, "loss is nan"), (poison_weights, "point")],
)
def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(fault, symptom, unbroken):
    with pytest.raises(TrainingDiverged, match=f"step 37: .*{symptom}"):
        start(doing_at(37, fault), train={"checkpoint_seconds": 0}).run()
    assert reopen().algorithm.steps == 36
    assert outcome(reopen().run()) == unbroken


def test_a_damaged_checkpoint_is_reported_and_the_previous_one_opens(unbroken):
    start().run(20).run(20)
    checkpoints()[-1].write_bytes(checkpoints()[-1].read_bytes()[:-99])
    with pytest.warns(RuntimeWarning, match="40.ckpt is damaged.*Using step-0+20"):
        trainer = reopen()
    assert outcome(trainer.run()) == unbroken
    for path in checkpoints():
        path.write_bytes(b"")
    with pytest.raises(CheckpointError, match="no checkpoint can be opened"):
        reopen()


def test_a_full_disk_loses_nothing_that_was_saved(monkeypatch, unbroken):
    def disk_is_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    trainer = start().run(20)
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("zipfile.ZipFile.writestr", disk_is_full)
        trainer.run(20)
    assert reopen().algorithm.steps == 20 and len(checkpoints()) == 2
    assert outcome(reopen().run()) == unbroken


def test_a_run_killed_before_its_first_checkpoint_starts_again(unbroken):
    start()
    assert outcome(reopen().run()) == unbroken


def test_a_folder_holds_one_run_and_has_one_writer():
    def interfere(algorithm):
        with pytest.raises(RuntimeError, match="another process"):
            reopen().run()

    start(doing_at(5, interfere)).run(9)
    with pytest.raises(FileExistsError, match="already holds a run"):
        start()
    with pytest.raises(ValueError, match="algorithm=..."):
        Trainer.load("run")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "not valid JSON"),
        ("[]", "does not describe"),
        ('{"format": "rl-mind run", "version": 2}', "upgrade"),
        (" " * 2_000_000, "limit"),
    ],
    ids=range(4),
)
def test_a_strange_config_file_is_explained(text, complaint):
    Path("config.json").write_text(text)
    with pytest.raises(ValueError, match=complaint):
        Trainer.load(".")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_run_is_extended_by_editing_its_budget_in_any_editor(encoding):
    start().run()
    file = Path("run/config.json")
    file.write_text(
        file.read_text().replace('"steps": 100', '"steps": 150'), encoding, newline="\r\n"
    )
    assert reopen().run().algorithm.steps == 150


def test_an_iteration_that_costs_nothing_is_an_error_not_a_hang():
    with pytest.raises(RuntimeError, match="self.steps"):
        start(doing_at(1, lambda algorithm: setattr(algorithm, "steps", 0))).run()
