"""Copying the course to a folder of one's own."""

import json
from collections.abc import Iterator
from pathlib import Path

from rl_mind.files import atomic_write

# The regions that nbgrader takes out of a code cell, and what it leaves in their place.
SECRET_REGIONS = {
    "SOLUTION": ["# YOUR CODE HERE", "raise NotImplementedError()"],
    "HIDDEN TESTS": [],
}


def material_directory() -> Path:
    """The folder that holds `course/` and `assignments/`: in the package, or the checkout."""
    package = Path(__file__).parent
    return package / "material" if (package / "material").is_dir() else package.parent


def init_course(directory: Path, *, instructor: bool = False) -> list[Path]:
    """Copy whatever `directory` does not have yet, and return those files. Never overwrites.

    A student gets the chapters and the assignments without their solutions. An instructor
    gets the chapters and an nbgrader course.
    """
    added = []
    for relative, content in _course_files(instructor):
        path = directory / relative
        if not path.exists():
            with atomic_write(path) as file:
                file.write(content)
            added.append(path)
    return added


def _course_files(instructor: bool) -> Iterator[tuple[Path, bytes]]:
    material = material_directory()
    for chapter in sorted((material / "course").glob("*.ipynb")):
        yield Path(chapter.name), chapter.read_bytes()
    if instructor:
        config = material / "assignments" / "nbgrader_config.py"
        yield Path(config.name), config.read_bytes()
    for source in sorted((material / "assignments" / "source").glob("*/*.ipynb")):
        relative, content = Path(source.parent.name, source.name), source.read_bytes()
        if instructor:
            yield "source" / relative, content
        yield "assignments" / relative, student_version(content)


def student_version(notebook_file: bytes) -> bytes:
    """An assignment as nbgrader would release it, without needing nbgrader or a gradebook."""
    notebook = json.loads(notebook_file)
    for cell in notebook["cells"]:
        role = cell["metadata"].get("nbgrader", {})
        if cell["cell_type"] == "code":
            cell["source"] = "\n".join(_without_secrets("".join(cell["source"]).split("\n")))
        elif role.get("solution"):
            cell["source"] = "YOUR ANSWER HERE"
        if role.get("solution"):
            cell["metadata"]["deletable"] = False
        elif role.get("grade") or role.get("locked"):
            cell["metadata"].update(deletable=False, editable=False)
    return json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n"


def _without_secrets(lines: list[str]) -> Iterator[str]:
    open_region = None
    for line in lines:
        if open_region is not None:
            open_region = None if f"END {open_region}" in line else open_region
            continue
        open_region = next((name for name in SECRET_REGIONS if f"BEGIN {name}" in line), None)
        indent = line[: len(line) - len(line.lstrip())]
        yield from (
            [indent + stub for stub in SECRET_REGIONS[open_region]] if open_region else [line]
        )
