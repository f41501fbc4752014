"""An nbgrader course folder: its settings, where things go in it, and its secret."""

import contextlib
import functools
import hmac
import os
import secrets
from pathlib import Path

from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config, PyFileConfigLoader

from rl_mind.checks import suggest

SECRET_FILE = ".rl-mind-secret"


class Course:
    def __init__(self, folder: Path):
        folder = folder.resolve()
        if not folder.is_dir():
            raise FileNotFoundError(f"there is no course folder {folder}")
        self.config = Config()
        with contextlib.chdir(folder):  # where nbgrader itself would be run
            if Path("nbgrader_config.py").is_file():
                self.config = PyFileConfigLoader("nbgrader_config.py", str(folder)).load_config()
            self.layout = CourseDirectory(config=self.config)
            self.root = Path(self.layout.root).resolve()

    def folder(self, step: str, student: str, assignment: str) -> Path:
        """`step` is "source", "submitted", "autograded" or "feedback"."""
        directory = getattr(self.layout, f"{step}_directory")
        return Path(os.path.normpath(self.layout.format_path(directory, student, assignment)))

    def submitted(self, assignment: str) -> Path:
        """The folder that holds a folder for each student."""
        path = self.folder("submitted", "*", assignment)
        return Path(*path.parts[: path.parts.index("*")])

    def results(self, assignment: str) -> Path:
        return self.root / "grades" / assignment

    def assignments(self) -> list[str]:
        source = self.folder("source", ".", "*").parent
        folders = source.iterdir() if source.is_dir() else ()
        return sorted(folder.name for folder in folders if any(folder.glob("*.ipynb")))

    def source(self, assignment: str) -> Path:
        folder = self.folder("source", ".", assignment)
        if Path(assignment).name == assignment and any(folder.glob("*.ipynb")):
            return folder
        if not self.assignments():
            raise FileNotFoundError(
                f"{self.root} is not an instructor's course: it has no assignment in source/. "
                "Make one with `rl-mind course init DIR --instructor`."
            )
        raise ValueError(
            f"unknown assignment {assignment!r}. {suggest(assignment, self.assignments())}"
        )

    def hidden_seed(self, assignment: str, exercise: str) -> int:
        """The same for the whole class, and for every regrading."""
        digest = hmac.digest(self._secret, f"{assignment}/{exercise}".encode(), "sha256")
        return int.from_bytes(digest[:16])

    @functools.cached_property
    def _secret(self) -> bytes:
        path = self.root / SECRET_FILE
        if not path.exists():
            path.touch(mode=0o600)
        if not path.read_bytes().strip():
            path.write_text(secrets.token_hex(32) + "\n", encoding="utf-8")
        return path.read_bytes().strip()
