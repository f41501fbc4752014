"""What grading found for one student, kept as a file so that it need not be found again."""

import enum
import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from rl_mind.files import atomic_write
from rl_mind_grader.report import Report

FORMAT = "rl-mind grading result"
VERSION = 1


class Status(enum.StrEnum):
    GRADED = "graded"
    NOT_HANDED_IN = "not handed in"
    UNREADABLE = "unreadable"
    NOT_GRADED = "could not be graded"


class Mark(BaseModel):
    """One question. `score` is None where a person must decide; `answer` is a digest."""

    score: float | None = None
    report: Report | None = None
    answer: str = ""


class Result(BaseModel):
    """Marks are by notebook, then by question.

    Args:
        digest: of the files, the assignment and the limits. If any changes, this is out of date.
        number: the student's, in a learning platform's export.
        files: for each notebook, the file that was graded.
        notes: for the student and the instructor. `flags` are for the instructor alone.
    """

    format: str = FORMAT
    version: int = VERSION
    student: str
    status: Status
    digest: str = ""
    number: str = ""
    timestamp: str | None = None
    files: dict[str, str] = {}
    marks: dict[str, dict[str, Mark]] = {}
    notes: list[str] = []
    flags: list[str] = []

    def mark(self, notebook: str, question: str) -> Mark:
        return self.marks.get(notebook, {}).get(question, Mark())


class Results:
    def __init__(self, folder: Path):
        self.folder = folder

    def save(self, result: Result) -> None:
        with atomic_write(self.folder / f"{result.student}.json") as file:
            file.write(result.model_dump_json(indent=1).encode() + b"\n")

    def load(self, student: str) -> Result | None:
        """None if there is none, or it is damaged: the student is then graded again."""
        path = self.folder / f"{student}.json"
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] > VERSION:
                raise RuntimeError(f"{path} was written by a newer rl-mind. Upgrade yours.")
            return Result.model_validate(stored)
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return None

    def __iter__(self) -> Iterator[Result]:
        paths = sorted(self.folder.glob("*.json"))
        return filter(None, (self.load(path.stem) for path in paths))
