"""From a student's files to the notebook that is to be graded."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from rl_mind_grader.classroom.master import Master
from rl_mind_grader.classroom.notebooks import Cell, Unreadable, read_cells
from rl_mind_grader.classroom.restoring import Restored, restore
from rl_mind_grader.classroom.results import Status
from rl_mind_grader.classroom.uploads import Reader, Upload

EXCHANGE_FILES = ("timestamp.txt", "submission_secret.txt")  # from `nbgrader submit`
MAX_MODULES, MAX_MODULE_BYTES = 50, 1_000_000
MAX_NOTEBOOKS = 100
SAME_TIME_SECONDS = 60  # files that were copied or uploaded together


@dataclass
class Submission:
    """`notebooks` and `files` are by the master's name. `modules` are the student's own."""

    status: Status = Status.GRADED
    notebooks: dict[str, Restored] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    modules: dict[str, bytes] = field(default_factory=dict)
    exchange_files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_upload(upload: Upload) -> Reader:
    def is_wanted(path: PurePosixPath) -> bool:
        return _is_named_like_a_notebook(path) or path.suffix in (".py", ".json", ".txt", "")

    reader = Reader(is_wanted)
    reader.read(iter(upload.files), PurePosixPath())
    return reader


def digest_of(reader: Reader) -> str:
    digests = {path: hashlib.sha256(data).hexdigest() for path, data in reader.contents.items()}
    listing = sorted((digests | reader.problems).items()), reader.n_files
    return hashlib.sha256(repr(listing).encode()).hexdigest()


def understand(reader: Reader, masters: list[Master]) -> Submission:
    problems = dict(reader.problems)
    notebooks: dict[PurePosixPath, list[Cell]] = {}
    for path, content in reader.contents.items():
        if _is_named_like_a_notebook(path) or (path.suffix != ".py" and b'"cells"' in content):
            try:
                if len(notebooks) == MAX_NOTEBOOKS:
                    raise Unreadable(f"there are over {MAX_NOTEBOOKS} notebooks")
                notebooks[path] = read_cells(content)
            except Unreadable as problem:
                problems[path] = str(problem)
    notes = [f"{path} cannot be read: {why}." for path, why in list(problems.items())[:10]]
    submission = Submission(notes=notes)
    for path in sorted(reader.contents, key=lambda path: -len(path.parts)):
        if path.name in EXCHANGE_FILES:
            submission.exchange_files[path.name] = reader.contents[path][:1000]

    for master in masters:
        copies = {path: restore(master, cells) for path, cells in notebooks.items()}
        copies = {path: copy for path, copy in copies.items() if _is_a_copy(copy)}
        if not copies:
            submission.notes.append(f"No file is a copy of {master.name}.ipynb.")
            continue
        path, remarks = _choose(copies, reader.saved)
        submission.notebooks[master.name], submission.files[master.name] = copies[path], str(path)
        submission.notes += remarks + copies[path].notes
        submission.modules |= _modules_beside(path, reader.contents)

    has_work = any(copy.worked for copy in submission.notebooks.values())
    if not has_work and any(path.suffix not in (".py", ".json", ".txt") for path in problems):
        submission.status = Status.UNREADABLE  # the work may be in the file that cannot be read
    elif not submission.notebooks:
        submission.status = Status.NOT_GRADED
    return submission


def _is_named_like_a_notebook(path: PurePosixPath) -> bool:
    return path.name.lower().endswith((".ipynb", ".ipynb.txt", ".ipynb.json"))


def _is_a_copy(copy: Restored) -> bool:
    """Another assignment may happen to give a written answer the same id."""
    asking = [place for place in copy.master.cells if place.functions]
    return any(place in copy.found for place in asking) if asking else bool(copy.found)


def _choose(
    copies: dict[PurePosixPath, Restored], saved: dict[PurePosixPath, float]
) -> tuple[PurePosixPath, list[str]]:
    """The copy with most answers worked, and of several the newest; and notes that say so."""
    work = {path: (len(copy.worked), len(copy.found)) for path, copy in copies.items()}
    fullest = [path for path in copies if work[path] == max(work.values())]
    latest = max(saved[path] for path in fullest)
    newest = [path for path in fullest if saved[path] >= latest - SAME_TIME_SECONDS]
    chosen = max(newest, key=lambda path: _merit_of_name(path, copies[path].master))

    def answers(path: PurePosixPath) -> list[str]:
        return [cell.source for _, cell in copies[path].cells]

    passed_over: dict[str, list[str]] = {}
    for path in copies:
        if path not in fullest:
            reason = "the most worked copy"
        elif answers(path) == answers(chosen):
            continue
        else:
            reason = "going by its name" if path in newest else "the newest copy"
        passed_over.setdefault(reason, []).append(str(path))
    return chosen, [
        f"Graded {chosen}, {reason}, and not {', '.join(others)}."
        for reason, others in passed_over.items()
    ]


def _merit_of_name(path: PurePosixPath, master: Master) -> tuple[object, ...]:
    """The released name; then the outermost; then "x (10)" before "x (9)"."""
    numbers = [int(number) for number in re.findall(r"\d{1,9}", path.name)]
    return path.name == f"{master.name}.ipynb", -len(path.parts), numbers, str(path)


def _modules_beside(notebook: PurePosixPath, files: dict[PurePosixPath, bytes]) -> dict[str, bytes]:
    modules = [
        (str(path.relative_to(notebook.parent)), content)
        for path, content in files.items()
        if path.suffix == ".py" and path.is_relative_to(notebook.parent)
        if len(content) <= MAX_MODULE_BYTES
        if all(map(str.isidentifier, path.relative_to(notebook.parent).with_suffix("").parts))
    ]
    return dict(modules[:MAX_MODULES])
