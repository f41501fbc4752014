"""Mazes drawn as text."""

from typing import Any


def layout(drawing: str) -> dict[str, Any]:
    """The description of a maze, for `gym.make("MazeMDP-v0", **layout(...))`.

    Rows are separated by white space. `#` is a wall, `.` a free cell, `G` a goal and `S` a
    start. Without an `S`, an episode starts anywhere.
    """
    rows = drawing.split()
    if len({len(row) for row in rows}) != 1:
        lengths = [len(row) for row in rows]
        raise ValueError(f"a maze needs rows of one length, got lengths {lengths}")
    cells = [cell for column in zip(*rows, strict=True) for cell in column]
    if unknown := set(cells) - set("#.GS"):
        raise ValueError(f"a maze is drawn with #, ., G and S, got {min(unknown)!r}")
    states = [cell for cell in cells if cell != "#"]
    return {
        "width": len(rows[0]),
        "height": len(rows),
        "walls": [number for number, cell in enumerate(cells) if cell == "#"],
        "terminal_states": [state for state, cell in enumerate(states) if cell == "G"],
        "start_states": [state for state, cell in enumerate(states) if cell == "S"] or None,
    }
