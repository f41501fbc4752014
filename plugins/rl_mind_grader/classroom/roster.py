"""Who is in the class, from a spreadsheet's CSV."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from rl_mind_grader.classroom.notebooks import decode_text

MAX_BYTES = 20_000_000
MAX_ID_BYTES = 128
# Without case, accents, spaces or punctuation, and the likeliest first.
HEADERS = {
    "id": "studentid sisloginid username login id idnumber studentnumber userid student identifier",
    "first_name": "firstname givenname first prenom",
    "last_name": "lastname surname familyname last nom",
    "name": "fullname name studentname student",
    "email": "email emailaddress mail",
    "lms_user_id": "lmsuserid identifier id",
}


@dataclass(frozen=True)
class Student:
    id: str
    first_name: str | None = None
    last_name: str | None = None
    email: str | None = None
    lms_user_id: str | None = None


def read_roster(path: Path) -> list[Student]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over {MAX_BYTES // 10**6} MB, too large for a roster")
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"{path} is a workbook. Save it as CSV.")
    text = unicodedata.normalize("NFC", decode_text(content)).rstrip("\x1a\0")
    try:
        columns, width, rows = _table(text)
    except (csv.Error, LookupError) as error:
        raise ValueError(f"{path}: {error}") from None
    students: dict[str, Student] = {}
    for line, row in rows:
        fields = {name: row[column] for name, column in columns.items() if column < len(row)}
        is_a_header = _columns(row) == columns or fields.get("name") == "Points Possible"  # Canvas
        if not any(row) or is_a_header or row[0].startswith(("#", "```")):
            continue
        if any(row[width:]):
            raise ValueError(f"{path}, line {line}: there are more fields than in the header")
        if not fields.get("id") or fields["id"] != folder_name(fields["id"]):
            problem = f"{fields['id']!r} cannot name a folder" if fields.get("id") else "is missing"
            raise ValueError(f"{path}, line {line}: the id {problem}")
        student = _student(fields)
        if students.setdefault(student.id.casefold(), student) != student:
            raise ValueError(f"{path}, line {line}: two students have the id {student.id!r}")
    return list(students.values())


def _table(text: str) -> tuple[dict[str, int], int, list[tuple[int, list[str]]]]:
    """The columns, the header's width, and the numbered rows under it. A title may come first."""
    readings = []
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        rows = [(reader.line_num, [" ".join(field.split()) for field in row]) for row in reader]
        for number, (_, row) in enumerate(rows[:20]):
            if "id" in (columns := _columns(row)):
                readings.append((columns, len(row), rows[number + 1 :]))
    if not readings:
        raise LookupError('no column is headed "id", "student", "student id" or "username"')
    return max(readings, key=lambda reading: (len(reading[0]), reading[1], len(reading[2])))


def _columns(row: list[str]) -> dict[str, int]:
    headers = [letters(field) for field in row]
    columns: dict[str, int] = {}
    for field, names in HEADERS.items():
        free = [headers.index(name) for name in names.split() if name in headers]
        if free := [column for column in free if column not in columns.values()]:
            columns[field] = free[0]
    return columns


def _student(fields: dict[str, str]) -> Student:
    if (name := fields.pop("name", "")) and not fields.get("last_name"):
        last, comma, first = name.partition(",")
        fields["last_name"] = last
        if comma:
            fields["first_name"] = first.strip()
    return Student(**{name: value for name, value in fields.items() if value})


def folder_name(name: str) -> str:
    """`name`, made safe as a folder on any system."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).strip(". ")
    return safe.encode()[:MAX_ID_BYTES].decode(errors="ignore") or "_"


def letters(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
