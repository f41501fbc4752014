import json
import sys
from pathlib import Path

import nbformat
import pytest

from support import ROOT, cli

ASSIGNMENT = Path("assignments/08-ppo/08-ppo.ipynb")


def test_a_student_gets_chapters_and_assignments_without_solutions():
    assert cli("course", "init", "mon cours é").exit_code == 0
    folder = Path("mon cours é")
    assert {p.relative_to(folder) for p in folder.rglob("*.*")} == {
        Path("08-ppo.ipynb"),
        ASSIGNMENT,
    }
    nbformat.validate(nbformat.read(folder / ASSIGNMENT, 4))
    text = (folder / ASSIGNMENT).read_text("utf-8")
    assert "SOLUTION" not in text and "clipped_ratio" not in text and "-49" not in text
    assert f"]({ASSIGNMENT.as_posix()})" in (folder / "08-ppo.ipynb").read_text("utf-8")


def test_running_it_again_adds_what_is_missing_and_overwrites_nothing():
    cli("course", "init", ".")
    ASSIGNMENT.write_text("my work")
    Path("08-ppo.ipynb").unlink()
    assert cli("course", "init", ".").stdout == "added 08-ppo.ipynb\n"
    assert ASSIGNMENT.read_text() == "my work"


@pytest.mark.parametrize(
    "path",
    [*ROOT.glob("course/*.ipynb"), *ROOT.glob("assignments/source/*/*")],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_notebooks_are_stored_without_outputs(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_bytes())["cells"])


def test_lab_names_the_packages_that_it_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    assert "pip install jupyterlab" in cli("lab").stderr


@pytest.mark.parametrize("name", ["my idea", "1st", "torch", "ppo", "rl-mind", "class", "a$b"])
def test_new_plugin_refuses_names_that_cannot_work(name):
    done = cli("new-plugin", name)
    assert done.exit_code == 1 and repr(name) in done.stderr and not list(Path().iterdir())


def test_new_plugin_never_writes_over_a_folder():
    assert cli("new-plugin", "mine").exit_code == 0
    assert "already exists" in cli("new-plugin", "mine").stderr
