"""The PPO assignment, through stock nbgrader."""

import copy
import csv
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT, cli, run

pytestmark = pytest.mark.slow

NOTEBOOK = Path("08-ppo/08-ppo.ipynb")


def sources(notebook):
    return {cell.id: cell.source for cell in notebook.cells}


def test_marks():
    cli("course", "init", ".", "--instructor")
    run("nbgrader", "generate_assignment", "08-ppo")
    released = nbformat.read("release" / NOTEBOOK, 4)
    assert sources(released) == sources(nbformat.read("assignments" / NOTEBOOK, 4))

    solutions = sources(nbformat.read("source" / NOTEBOOK, 4))
    correct = {name: solutions[name] for name in ("gae", "ppo-clip-loss")}
    warns = correct["gae"].replace(
        "    td_error =", "    __import__('warnings').warn('!')\n    td_error ="
    )
    submissions = {
        "correct": (correct, 10),
        "blank": ({}, 0),
        "half": ({"gae": correct["gae"]}, 5),
        "warns": ({**correct, "gae": warns}, 10),
        "one-bug": ({**correct, "gae": correct["gae"].replace("~terminated *", "")}, 7.5),
        "skips-tests": ({}, 0),
    }
    for student, (answers, _) in submissions.items():
        notebook = copy.deepcopy(released)
        for cell in notebook.cells:
            cell.source = answers.get(cell.id, cell.source)
            cell.metadata.tags = ["skip-execution"] if student == "skips-tests" else []
        path = Path("submitted", student) / NOTEBOOK
        path.parent.mkdir(parents=True)
        nbformat.write(notebook, path)

    run("nbgrader", "autograde", "08-ppo")
    run("nbgrader", "export")
    with Path("grades.csv").open() as file:
        marks = {
            row["student_id"]: (float(row["score"]), float(row["max_score"]))
            for row in csv.DictReader(file)
        }
    assert marks == {student: (score, 10) for student, (_, score) in submissions.items()}

    validations = {
        s: run("nbgrader", "validate", Path("submitted", s) / NOTEBOOK).stdout
        for s in ("correct", "one-bug")
    }
    assert "Success!" in validations["correct"] and "Success!" not in validations["one-bug"]


@pytest.mark.parametrize(
    "path",
    [*ROOT.glob("course/*.ipynb"), *ROOT.glob("assignments/source/*/*")],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_notebooks_run_without_warnings_and_leave_still_pictures(path, monkeypatch):
    monkeypatch.setenv("NOTEBOOK_PROFILE", "fast-test")
    notebook = NotebookClient(nbformat.read(path, 4), timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
