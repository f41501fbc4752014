"""Putting a student's cells back into the shape of the instructor's notebook."""

import re
from collections import defaultdict
from dataclasses import dataclass

from rl_mind_grader.classroom.master import Master, MasterCell, check_in
from rl_mind_grader.classroom.notebooks import Cell


@dataclass(frozen=True)
class Restored:
    """The master's cells in the master's order, and between them those that the student added.

    Args:
        cells: each with the master's cell whose place it takes, or None if it was added.
        found: the answer cells that the student's notebook has.
        worked: those of them that differ from the release.
        notes: what had to be repaired.
    """

    master: Master
    cells: list[tuple[MasterCell | None, Cell]]
    found: set[MasterCell]
    worked: set[MasterCell]
    notes: list[str]


def restore(master: Master, cells: list[Cell]) -> Restored:
    copies = _identify(master, cells)
    chosen = {place: _choose(place, candidates) for place, candidates in copies.items()}
    place_of = {cell: place for place, cell in chosen.items()}
    repeats = {cell for place in copies for cell in copies[place] if _is_as_released(place, cell)}

    # An added cell stays in front of the cell that it was in front of.
    added_before: dict[MasterCell | None, list[Cell]] = defaultdict(list)
    following = None
    for cell in reversed(cells):
        following = place_of.get(cell, following)
        is_edited = cell in place_of and place_of[cell].is_fixed and not place_of[cell].is_test
        if cell not in repeats and (cell not in place_of or (is_edited and cell.is_code)):
            added_before[following].insert(0, cell)

    restored: list[tuple[MasterCell | None, Cell]] = []
    for place in master.cells:
        restored += [(None, cell) for cell in added_before[place]]
        if place.is_fixed or (place.is_answer and place not in chosen):
            restored.append((place, place.released))
        elif place in chosen:
            restored.append((place, chosen[place]))
    restored += [(None, cell) for cell in added_before[None]]

    answers = [place for place in master.cells if place.is_answer]
    found = {place for place in answers if place in chosen}
    worked = {place for place in found if not _is_as_released(place, chosen[place])}
    notes = [f"The answer cell {p.name!r} was not found." for p in answers if p not in found]
    for place, candidates in copies.items():
        if len(candidates) > 1 and (place.is_answer or place.is_test):
            used = "the last worked copy" if place.is_answer else "the instructor's copy"
            notes.append(f"The cell {place.name!r} is duplicated; {used} was used.")
    return Restored(master, restored, found, worked, notes)


def _identify(master: Master, cells: list[Cell]) -> dict[MasterCell, list[Cell]]:
    """By id where the editor kept it, and otherwise by content."""
    by_name = {name: place for place in master.cells for name in place.original.names}
    copies: dict[MasterCell, list[Cell]] = defaultdict(list)
    strays: list[Cell] = []
    for cell in cells:
        name = next((name for name in cell.names if name in by_name), None)
        (strays if name is None else copies[by_name[name]]).append(cell)

    def adopt(place: MasterCell, candidates: list[Cell]) -> None:
        if candidates and place not in copies:
            copies[place] = [_choose(place, candidates)]
            strays.remove(copies[place][0])

    for place in master.cells:
        if not place.is_answer:
            adopt(place, [cell for cell in strays if _stands_for(place, cell)])
    for number, place in enumerate(master.cells):
        if place.functions:
            # As with ids, a version further down is an experiment, and not the answer.
            tests = [c for p in master.cells[number:] if p.is_test for c in copies.get(p, [])]
            end = cells.index(tests[0]) if tests else len(cells)
            mentions = [cell for cell in strays if _mentions(place, cell)]
            adopt(place, [cell for cell in mentions if cells.index(cell) < end] or mentions)
        elif place.is_answer and number and master.cells[number - 1] in copies:
            after = cells.index(copies[master.cells[number - 1]][-1]) + 1
            kind = place.original.is_code
            adopt(place, [c for c in cells[after : after + 1] if c in strays and c.is_code == kind])
    return dict(copies)


def _stands_for(place: MasterCell, cell: Cell) -> bool:
    is_its_check = place.check is not None and check_in(cell.code) == place.check
    return is_its_check or _is_as_released(place, cell)


def _mentions(place: MasterCell, cell: Cell) -> bool:
    """By the text, since a cell with a syntax error defines nothing."""
    names = "|".join(place.functions)
    return cell.is_code and bool(re.search(rf"^(def|class) +({names})\b", cell.source, re.M))


def _choose(place: MasterCell, copies: list[Cell]) -> Cell:
    """The last copy that defines what was asked; failing that, the last one that was changed."""

    def merit(cell: Cell) -> tuple[bool, int]:
        return not _is_as_released(place, cell), sum(map(cell.code.defines, place.functions))

    return max(reversed(copies), key=merit)


def _is_as_released(place: MasterCell, cell: Cell) -> bool:
    is_empty_answer = place.is_answer and not cell.source.strip() and not cell.pictures
    return is_empty_answer or cell.source.split() == place.released.source.split()
