"""The instructor's copy of an assignment, which alone says what is asked and what it is worth."""

import ast
import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rl_mind.course import student_version
from rl_mind_grader.classroom.notebooks import Cell, Unreadable, decode_text, read_cells
from rl_mind_grader.classroom.statements import Code


@dataclass(frozen=True, eq=False)
class MasterCell:
    """A cell as the instructor wrote it, and as it was released. `role` is nbgrader's metadata."""

    original: Cell
    released: Cell
    role: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.role.get("grade_id", ""))

    @property
    def is_answer(self) -> bool:
        return bool(self.role.get("solution"))

    @property
    def is_question(self) -> bool:
        """Whether it carries points."""
        return bool(self.role.get("grade") or self.role.get("task"))

    @property
    def is_test(self) -> bool:
        return bool(self.role.get("grade")) and not self.is_answer and self.original.is_code

    @property
    def is_fixed(self) -> bool:
        """Whether the instructor's version replaces the student's."""
        return not self.is_answer and (self.is_question or bool(self.role.get("locked")))

    @property
    def points(self) -> float:
        return float(self.role.get("points", 0))

    @functools.cached_property
    def functions(self) -> list[str]:
        """The functions and classes that an answer cell asks for."""
        statements = self.original.code.statements
        released = {ast.dump(statement.node) for statement in self.released.code.statements}
        asked = [s.node for s in statements if self.is_answer and ast.dump(s.node) not in released]
        return [node.name for node in asked if isinstance(node, ast.FunctionDef | ast.ClassDef)]

    @functools.cached_property
    def check(self) -> tuple[str, str] | None:
        """The exercise and the function, if this test cell is just `check("name", function)`."""
        return check_in(self.original.code) if self.is_test else None


def check_in(code: Code) -> tuple[str, str] | None:
    match [statement.node for statement in code.statements if not statement.is_import]:
        case [ast.Expr(value=ast.Call() as call)] if re.search(r"\bcheck$", ast.unparse(call.func)):
            given = dict(zip(("name", "fn"), call.args, strict=False))
            given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
            match given.get("name"), given.get("fn"):
                case ast.Constant(value=str(exercise)), ast.Name(id=function):
                    return exercise, function
    return None


@dataclass(frozen=True, eq=False)
class Master:
    name: str
    content: bytes
    metadata: dict[str, Any]
    cells: list[MasterCell]

    @property
    def questions(self) -> list[MasterCell]:
        return [cell for cell in self.cells if cell.is_question]


def read_master(path: Path) -> Master:
    try:
        originals = read_cells(path.read_bytes())
    except Unreadable as problem:
        raise ValueError(f"{path} cannot be read: {problem}") from None
    content = decode_text(path.read_bytes()).encode()
    notebook = json.loads(content)
    roles = [cell["metadata"].get("nbgrader", {}) for cell in notebook["cells"]]
    released = read_cells(student_version(content))
    cells = list(map(MasterCell, originals, released, roles))
    names = [cell.name for cell in cells if cell.name]
    for cell in cells:
        if cell.name and names.count(cell.name) > 1:
            raise ValueError(f"{path} has two cells with the id {cell.name!r}")
        if cell.is_test and cell.original.code.error:
            raise ValueError(f"{path}, cell {cell.name!r}: {cell.original.code.error}")
        calls_check = cell.is_test and "rl_mind_grader" in cell.original.source
        if calls_check and cell.check is None:
            raise ValueError(
                f"{path}, cell {cell.name!r}: a test cell that uses rl_mind_grader must hold only "
                'imports and one call, such as check("gae", gae, points=5)'
            )
    return Master(path.stem, content, notebook.get("metadata", {}), cells)
