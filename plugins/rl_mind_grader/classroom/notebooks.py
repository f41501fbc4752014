"""Reading a notebook as students hand it in: by other editors, in other encodings, half broken."""

import json
from dataclasses import dataclass, field
from typing import Any

from rl_mind_grader.classroom.statements import Code, parse

MAX_CELLS = 2_000
MAX_SOURCE_CHARACTERS = 1_000_000
MAX_PICTURES, MAX_PICTURE_CHARACTERS = 20, 2_000_000
PICTURE_TYPES = ("image/png", "image/jpeg")


class Unreadable(ValueError):
    """The text says why."""


@dataclass(frozen=True, eq=False)
class Cell:
    """`names` are what identifies it: nbgrader's grade_id, and the cell's own id.

    `pictures` maps a name to a type and base64: a code cell's plots, or a text's attachments.
    """

    is_code: bool
    source: str
    names: tuple[str, ...] = ()
    pictures: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def code(self) -> Code:
        return parse(self.source) if self.is_code else Code("")


def decode_text(content: bytes) -> str:
    """UTF-8 with or without a mark, UTF-16, or else what Windows editors save."""
    if content[:2] in (b"\xff\xfe", b"\xfe\xff") or b"\0" in content[:2]:
        return content.decode(json.detect_encoding(content[:4]), errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def read_cells(content: bytes) -> list[Cell]:
    if not content.strip():
        raise Unreadable("it is empty")
    try:
        notebook = json.loads(decode_text(content).rstrip("\0\x1a"), strict=False)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is cut short or is not a notebook ({error})") from None
    cells = _get(notebook, "cells", list)
    if not cells:
        raise Unreadable("it has no cells")
    if len(cells) > MAX_CELLS:
        raise Unreadable(f"it has over {MAX_CELLS:,} cells")
    read: list[Cell] = []
    for cell in cells:
        room = MAX_PICTURES - sum(len(earlier.pictures) for earlier in read)
        read.append(_read_cell(cell, room))
    if sum(len(cell.source) for cell in read) > MAX_SOURCE_CHARACTERS:
        raise Unreadable(f"its cells hold over {MAX_SOURCE_CHARACTERS:,} characters")
    return read


def _read_cell(cell: Any, room_for_pictures: int) -> Cell:
    metadata = _get(cell, "metadata", dict)
    grade_id = _get(_get(metadata, "nbgrader", dict), "grade_id", str)
    names = (grade_id, _get(cell, "id", str), _get(metadata, "id", str))
    is_code = _get(cell, "cell_type", str) == "code"
    outputs = {str(n): _get(out, "data", dict) for n, out in enumerate(_get(cell, "outputs", list))}
    bundles = outputs if is_code else _get(cell, "attachments", dict)
    pictures = [
        (name, (kind, data))
        for name, bundle in bundles.items()
        for kind in PICTURE_TYPES
        if 0 < len(data := _joined(bundle, kind)) <= MAX_PICTURE_CHARACTERS
    ]
    source = _joined(cell, "source").replace("\r\n", "\n").encode(errors="replace").decode()
    return Cell(is_code, source, tuple(filter(None, names)), dict(pictures[:room_for_pictures]))


def _get(mapping: Any, key: str, kind: type) -> Any:
    value = mapping.get(key) if isinstance(mapping, dict) else None
    return value if isinstance(value, kind) else kind()


def _joined(mapping: Any, key: str) -> str:
    """Notebooks store a text whole, or as a list of lines."""
    return _get(mapping, key, str) or "".join(map(str, _get(mapping, key, list)))
