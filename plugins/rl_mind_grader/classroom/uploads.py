"""Finding each student's files in a folder or a zip. Archives are read, never unpacked."""

import contextlib
import functools
import gzip
import io
import itertools
import os
import re
import stat
import tarfile
import time
import unicodedata
import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO

from rl_mind_grader.classroom.notebooks import Unreadable

MAX_FILE_BYTES = 100_000_000
MAX_SUBMISSION_BYTES = 300_000_000
MAX_FILES_PER_SUBMISSION = 5_000
MAX_FILES_PER_EXPORT = 500_000
MAX_ARCHIVE_DEPTH = 3

CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "node_modules", "Thumbs.db", "desktop.ini"}
ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz")
MOODLE = re.compile(
    r"(?P<name>.+?)_(?P<number>\d+)_assignsubmission_(file|onlinetext)_?(?P<rest>.*)"
)
CANVAS = re.compile(r"(?P<name>[^_]+)_((?i:late)_)?(?P<number>\d+)_(\d+|text|link)_?(?P<rest>.*)")


@dataclass(frozen=True, slots=True)
class File:
    """`path` is within the student's own folder. `saved` is in seconds since 1970."""

    path: PurePosixPath
    open: Callable[[], IO[bytes]]
    saved: float = 0.0


@dataclass
class Upload:
    """`name` is the folder's, or the one in an export, where `number` is the platform's own id."""

    name: str
    number: str = ""
    files: list[File] = field(default_factory=list)


@contextlib.contextmanager
def open_uploads(source: Path, others: Collection[str]) -> Iterator[list[Upload]]:
    """`others` names the course's other assignments, whose folders are left out."""
    if source.is_dir():
        yield _by_student(_files_of_class(source), others)
        return
    if not source.is_file():
        raise FileNotFoundError(f"there are no submissions at {source}")
    try:
        archive = zipfile.ZipFile(source)
    except (zipfile.BadZipFile, ValueError) as error:
        raise ValueError(f"{source} is neither a folder nor a whole zip file ({error})") from None
    with archive:
        if len(archive.infolist()) > MAX_FILES_PER_EXPORT:
            raise ValueError(f"{source} has over {MAX_FILES_PER_EXPORT:,} files")
        yield _by_student(iter(_unwrapped(list(_files_of_zip(archive)), source.stem)), others)


def _by_student(files: Iterator[File], others: Collection[str]) -> list[Upload]:
    uploads: dict[tuple[str, str], Upload] = {}
    for file in files:
        first, *rest = file.path.parts
        if export := MOODLE.fullmatch(first) or (not rest and CANVAS.fullmatch(first)):
            name, number, rest = export["name"], export["number"], [export["rest"], *rest]
        elif rest:
            name, number = first, ""
        elif loose := re.fullmatch(r"(.+?)(\.ipynb|\.zip|\.tar|\.tgz|\.tar\.gz)", first, re.I):
            name, number, rest = loose[1], "", [first]
        else:
            continue
        upload = uploads.setdefault((name, number), Upload(name, number))
        path = PurePosixPath(*rest)
        if path.parts and path.name != "?" and path.parts[0] not in others:
            upload.files.append(replace(file, path=path))
    return sorted(uploads.values(), key=lambda upload: (upload.name, upload.number))


def _files_of_class(source: Path) -> Iterator[File]:
    for entry in sorted(source.iterdir()):
        if _is_clutter(entry.name):
            continue
        if entry.is_dir():  # the instructor made it, so it may be a link
            yield File(PurePosixPath(_tidy(entry.name), "?"), io.BytesIO)  # it may be empty
        files = _files_within(entry) if entry.is_dir() else iter([entry])
        for path in itertools.islice(files, MAX_FILES_PER_SUBMISSION + 1):
            relative = PurePosixPath(_tidy(path.relative_to(source).as_posix()))
            yield File(relative, functools.partial(_open_plain_file, str(path)), _saved_at(path))


def _files_within(folder: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        yield from (Path(parent, name) for name in sorted(names) if not _is_clutter(name))
    yield from (Path(error.filename, "?.ipynb") for error in unreadable)  # reading it says why


def _saved_at(path: Path) -> float:
    try:
        return path.lstat().st_mtime
    except OSError:  # reading it says why
        return 0.0


def _open_plain_file(path: str) -> IO[bytes]:
    if not stat.S_ISREG(os.lstat(path).st_mode):  # a link could lead to the solutions
        raise Unreadable("it is a link or a special file")
    return Path(path).open("rb")


def _files_of_zip(archive: zipfile.ZipFile) -> Iterator[File]:
    for member in archive.infolist():
        name = member.filename
        if not member.flag_bits & 0x800:  # macOS writes UTF-8 without saying so
            with contextlib.suppress(UnicodeError):
                name = name.encode("cp437").decode()
        if path := _inner_path(f"{name}?" if member.is_dir() else name):
            saved = time.mktime((*member.date_time, 0, 0, -1))
            yield File(path, functools.partial(archive.open, member), saved)


def _inner_path(name: str) -> PurePosixPath | None:
    parts = [part for part in re.split(r"[/\\]", _tidy(name)) if part not in ("", ".")]
    return PurePosixPath(*parts) if parts and not any(map(_is_clutter, parts)) else None


def _unwrapped(files: list[File], zip_name: str) -> list[File]:
    """Zipping a folder of students puts that folder on top of them."""
    tops = {file.path.parts[0] for file in files}
    if len(tops) != 1 or MOODLE.fullmatch(top := tops.pop()):
        return files
    inner = [file.path.parts[1:] for file in files if file.path.parts[1:] not in ((), ("?",))]
    folders = {parts[0] for parts in inner if len(parts) > 1}
    is_export = any(MOODLE.fullmatch(parts[0]) or CANVAS.fullmatch(parts[0]) for parts in inner)
    if not (is_export or len(folders) > 1 or top in (zip_name, "submitted", "submissions")):
        return files
    return [replace(f, path=f.path.relative_to(top)) for f in files if f.path.parts[1:]]


def _is_clutter(name: str) -> bool:
    """Hidden files, such as Jupyter's checkpoints, and ".." too."""
    return name.startswith(".") or name in CLUTTER


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


class Reader:
    """Reads one submission, archives within it included, and stops at the size limits."""

    def __init__(self, is_wanted: Callable[[PurePosixPath], bool]):
        self.is_wanted = is_wanted
        self.contents: dict[PurePosixPath, bytes] = {}
        self.saved: dict[PurePosixPath, float] = {}
        self.problems: dict[PurePosixPath, str] = {}
        self.n_bytes = self.n_files = 0

    def read(self, files: Iterator[File], within: PurePosixPath, depth: int = 0) -> None:
        for file in files:
            path = within / file.path
            self.n_files += 1
            if self.n_files > MAX_FILES_PER_SUBMISSION:
                self.problems[path] = f"there are over {MAX_FILES_PER_SUBMISSION:,} files"
                return
            is_archive = path.name.lower().endswith(ARCHIVES)
            try:
                if is_archive:
                    self._read_archive(self._content(file.open), path, depth + 1)
                elif self.is_wanted(path):
                    self.contents[path], self.saved[path] = self._content(file.open), file.saved
            except Exception as error:  # each format has its own ways of being damaged
                self.problems[path] = str(error)[:300] or type(error).__name__

    def _content(self, open_file: Callable[[], IO[bytes]]) -> bytes:
        room = max(0, min(MAX_FILE_BYTES, MAX_SUBMISSION_BYTES - self.n_bytes))
        content = bytearray()
        with open_file() as stream:
            # These two unpack a whole block at once, however little is asked for.
            if getattr(stream, "_compress_type", None) in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
                raise Unreadable("it is packed with bzip2 or LZMA; use an ordinary zip")
            while len(content) <= room and (chunk := stream.read(2**20)):
                content += chunk
        self.n_bytes += len(content)
        if len(content) > room:
            raise Unreadable(
                f"it is too large: the limits are {MAX_FILE_BYTES // 10**6} MB for a file and "
                f"{MAX_SUBMISSION_BYTES // 10**6} MB for a submission, unpacked"
            )
        return bytes(content)

    def _read_archive(self, content: bytes, path: PurePosixPath, depth: int) -> None:
        if depth > MAX_ARCHIVE_DEPTH:
            raise Unreadable(f"it is inside more than {MAX_ARCHIVE_DEPTH} archives")
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                return self.read(_files_of_zip(archive), path, depth)
        if content.startswith(b"\x1f\x8b"):
            content = self._content(functools.partial(gzip.open, io.BytesIO(content)))  # type: ignore[arg-type]
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
            files = (
                File(inner, functools.partial(tar.extractfile, member), member.mtime)  # type: ignore[arg-type]
                for member in tar
                if member.isreg() and (inner := _inner_path(member.name))
            )
            return self.read(files, path, depth)
