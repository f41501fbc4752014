"""A run on disk: `config.json`, `metrics.jsonl`, `tensorboard/` and `checkpoints/`."""

import contextlib
import json
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rl_mind import files
from rl_mind.files import atomic_write
from rl_mind.training.checkpoint import DamagedCheckpoint, read_checkpoint, write_checkpoint

FORMAT = "rl-mind run"
VERSION = 1
MAX_CONFIG_BYTES = 1_000_000

Row = dict[str, float]


def locked(folder: Path) -> contextlib.AbstractContextManager[None]:
    return files.locked(folder, "training")


class RunFolder:
    def __init__(self, path: Path | str):
        self.path = Path(path).absolute()  # a notebook may change directory between chunks
        self.config_file = self.path / "config.json"
        self.metrics_file = self.path / "metrics.jsonl"
        self._last_good: Path | None = None

    def create(self, algorithm: str | None, task: str | None, config: dict[str, Any]) -> None:
        if self.config_file.exists() or self.metrics_file.exists() or self.checkpoints():
            raise FileExistsError(
                f"{self.path} already holds a run. Continue it with `rl-mind resume` or "
                "`Trainer.load`, or choose another folder."
            )
        header = {"format": FORMAT, "version": VERSION, "algorithm": algorithm, "task": task}
        with atomic_write(self.config_file) as file:
            file.write(json.dumps({**header, "config": config}, indent=2).encode() + b"\n")

    def read_description(self) -> dict[str, Any]:
        """The "algorithm", "task" and "config" that the run was created with."""
        if not self.config_file.is_file():
            raise FileNotFoundError(
                f"{self.path} is not a run folder: it has no config.json. "
                "To resume a sweep, repeat its command with this folder as --out."
            )
        if self.config_file.stat().st_size > MAX_CONFIG_BYTES:
            raise ValueError(f"{self.config_file} is over the limit of {MAX_CONFIG_BYTES} bytes")
        try:
            description = json.loads(self.config_file.read_bytes())  # detects BOMs and UTF-16
        except ValueError as error:
            raise ValueError(f"{self.config_file} is not valid JSON: {error}") from None
        match description:
            case {"format": name, "version": int(version)} if name == FORMAT and version > VERSION:
                raise ValueError(
                    f"{self.path} has run format {version}, and this rl-mind reads up to "
                    f"{VERSION}: upgrade rl-mind"
                )
            case {"format": name, "algorithm": _, "task": _, "config": dict()} if name == FORMAT:
                return description
        raise ValueError(f"{self.config_file} does not describe an rl-mind run")

    def read_history(self) -> list[Row]:
        """The rows logged so far. Safe while the run goes on, and after a crash mid-line."""
        rows: list[Row] = []
        with contextlib.suppress(FileNotFoundError, ValueError):
            rows.extend(map(json.loads, self.metrics_file.read_bytes().splitlines()))
        return rows

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.path.glob("checkpoints/step-*.ckpt"))

    def save_checkpoint(self, step: int, state: Any) -> None:
        """Write a checkpoint, and keep one older one in case it gets damaged."""
        path = self.path / "checkpoints" / f"step-{step:012}.ckpt"
        write_checkpoint(path, state)
        if path != self._last_good:
            for other in set(self.checkpoints()) - {path, self._last_good}:
                other.unlink()
        self._last_good = path

    def load_checkpoint(self) -> Any:
        """The newest checkpoint that is whole, or None if none was ever written."""
        damage = []
        for path in reversed(self.checkpoints()):
            try:
                state = read_checkpoint(path)
            except DamagedCheckpoint as error:
                damage.append(str(error))
                continue
            for problem in damage:
                warnings.warn(
                    f"{problem}. Using {path.name} instead.", RuntimeWarning, stacklevel=3
                )
            self._last_good = path
            return state
        if damage:
            raise DamagedCheckpoint("no checkpoint can be opened:\n" + "\n".join(damage))
        return None

    @contextlib.contextmanager
    def logging(self, history: list[Row]) -> Iterator[Callable[[Row], None]]:
        """Lock the folder and give a function that logs one row.

        Rows logged after the checkpoint that `history` came from are dropped: they come again.
        """
        from torch.utils.tensorboard import SummaryWriter

        with contextlib.ExitStack() as stack:
            stack.enter_context(locked(self.path))
            with atomic_write(self.metrics_file) as rewritten:
                rewritten.writelines(json.dumps(row).encode() + b"\n" for row in history)
            lines = stack.enter_context(self.metrics_file.open("a", encoding="utf-8"))
            next_step = int(history[-1]["step"]) + 1 if history else 0
            board = stack.enter_context(
                SummaryWriter(self.path / "tensorboard", purge_step=next_step)
            )

            def log(row: Row) -> None:
                print(json.dumps(row), file=lines, flush=True)
                for name in row.keys() - {"step"}:
                    tag = "eval/reward" if name == "eval_return" else f"train/{name}"
                    board.add_scalar(tag, row[name], row["step"])

            yield log
