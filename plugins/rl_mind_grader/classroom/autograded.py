"""The notebook that nbgrader's formgrader shows to whoever marks by hand."""

import json
import re
from typing import Any

from rl_mind_grader.classroom.master import Master, MasterCell
from rl_mind_grader.classroom.notebooks import Cell
from rl_mind_grader.classroom.restoring import Restored, restore
from rl_mind_grader.classroom.results import Result, Status


def autograded_notebook(master: Master, notebook: Restored | None, result: Result) -> bytes:
    """Of the student's outputs only pictures are kept: any other could hold a script."""
    notes = result.notes if result.status == Status.GRADED else [f"{result.status}.", *result.notes]
    cells = [_cell(None, Cell(False, "**Grader:** " + " ".join(notes)))] if notes else []
    for place, cell in (notebook or restore(master, [])).cells:
        cells.append(_cell(place, cell))
        if (report := result.mark(master.name, place.name if place else "").report) is not None:
            shown = {"text/html": report.to_html(), "text/plain": report.message}
            score = _display({"text/plain": repr(report)})
            score |= {"output_type": "execute_result", "execution_count": None}
            cells[-1]["outputs"] = [_display(shown), score]
    for number, made in enumerate(cells):
        made["id"] = f"graded-{number}"
    content = {"cells": cells, "metadata": master.metadata, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(content, indent=1).encode() + b"\n"


def _cell(place: MasterCell | None, cell: Cell) -> dict[str, Any]:
    made: dict[str, Any] = {"metadata": {"nbgrader": place.role} if place and place.role else {}}
    pictures = {
        name: {kind: "".join(data.split())}
        for name, (kind, data) in cell.pictures.items()
        if re.fullmatch(r"[\w. -]+", name) and re.fullmatch(r"[A-Za-z0-9+/=\s]+", data)
    }
    if place.original.is_code if place and place.is_answer else cell.is_code:
        outputs = list(map(_display, pictures.values()))
        code = {"cell_type": "code", "execution_count": None, "outputs": outputs}
        return {**made, **code, "source": cell.source}
    is_instructors = place is not None and cell.source == place.released.source
    source = cell.source if is_instructors else _as_text(cell.source, pictures)
    attachments = {"attachments": pictures} if pictures else {}
    return {**made, **attachments, "cell_type": "markdown", "source": source}


def _display(data: dict[str, str]) -> dict[str, Any]:
    return {"output_type": "display_data", "metadata": {}, "data": data}


def _as_text(markdown: str, attachments: dict[str, Any]) -> str:
    """Formgrader runs the HTML in a cell. A space breaks a tag or a link, and spares the maths."""
    markdown = re.sub(r"<(?=[A-Za-z/!?])", "< ", markdown)
    markdown = re.sub(r"(?<=\]):|(?<=\\)(?=href|require|style|unicode)", r" \g<0>", markdown)

    def link(match: re.Match[str]) -> str:
        return match[0] if match[1] in attachments else f"] {match[0][1:]}"

    return re.sub(r"\]\((?:attachment:([\w. -]+)\))?", link, markdown)
