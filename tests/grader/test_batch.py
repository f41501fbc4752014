"""`rl-mind grade` over a term: exports, regrading, manual marks, crashes, and what it writes."""

import datetime
import json
import shutil
import subprocess
import sys
import time
import zipfile

import nbformat
import pytest
from nbconvert import HTMLExporter
from nbgrader.api import Gradebook

from classroom import GAE, ONE_MASK, Class, as_bytes, cell, question, starting_with, with_cell
from support import ROOT, cli


@pytest.fixture
def course(tmp_path):
    return Class(tmp_path / "course")


def gradebook(course):
    return Gradebook(f"sqlite:///{course.root}/gradebook.db", "rl-mind")


def mark_by_hand(course, student, question, score, comment=None):
    with gradebook(course) as book:
        grade = book.find_grade(question, "hw", "hw", student)
        grade.manual_score, grade.needs_manual_grade = score, False
        if comment:
            book.find_comment(question, "hw", "hw", student).manual_comment = comment
        book.db.commit()


def scores(rows):
    return {student: row["score"] or row["status"] for student, row in rows.items()}


def test_a_term_of_regrading(course):
    course.hand_in("ann", course.solved(gae=ONE_MASK))
    course.hand_in("bob", course.solved())
    course.hand_in("cy", course.solved())
    course.write("roster.csv", "id\nann\nbob\ncy\ndi\n")
    assert scores(course.grade()) == {"ann": "8", "bob": "10", "cy": "10", "di": "not handed in"}
    for student in ("ann", "bob", "cy"):
        mark_by_hand(course, student, "why", 1.5, "Nearly <there>")

    course.hand_in("ann", course.solved(why="A better answer."))  # with no timestamp.txt
    course.hand_in("bob", b'{"cells": [')
    rows = course.grade("--csv", "out/marks.csv")
    assert "in this run: 2" in course.done.stdout
    assert scores(rows) == {"ann": "11.5", "bob": "unreadable", "cy": "11.5", "di": "not handed in"}
    assert course.report().count("why has changed since it was marked by hand") == 1
    assert "Nearly <there>" in course.feedback("cy")
    assert (course.root.parent / "out/marks.csv").read_text().count("11.5") == 2
    with gradebook(course) as book:
        assert book.find_submission("hw", "ann").score == 11.5
        assert book.find_grade("test-gae", "hw", "hw", "bob").auto_score is None
        assert book.find_grade("why", "hw", "hw", "bob").manual_score == 1.5

    course.hand_in("bob", course.solved())
    course.hand_in("cy", course.blank())
    rows = course.grade("--student", "bob")
    assert (rows["bob"]["score"], rows["cy"]["score"]) == ("11.5", "11.5")

    course.master.cells[2].metadata.nbgrader.points = 8
    course.write("source/hw/hw.ipynb", course.master)
    assert course.grade()["bob"]["score"] == "15.5" and "in this run: 3" in course.done.stdout


def test_a_killed_run_loses_nothing(course):
    for number in range(12):
        course.hand_in(f"s{number:02}", course.solved(gae=ONE_MASK if number % 2 else GAE))
    command = [
        sys.executable,
        "-m",
        "rl_mind",
        "grade",
        "hw",
        "--course",
        course.root,
        "--jobs",
        "1",
    ]
    results = course.root / "grades/hw/results"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(list(results.glob("*.json"))) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        refused = cli("grade", "hw", "--course", course.root)
        process.kill()
    assert "another process is grading" in refused.output
    kept = {path: path.stat().st_mtime_ns for path in results.glob("*.json")}
    assert list(scores(course.grade()).values()) == ["10", "8"] * 6
    assert f"in this run: {12 - len(kept)}" in course.done.stdout
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_exports_of_moodle_and_canvas(course):
    solved, buggy = as_bytes(course.solved()), as_bytes(course.solved(gae=ONE_MASK))
    exports = {
        "moodle.zip": {
            "Zoe\u0301 Roy_101_assignsubmission_file_/hw.ipynb": solved,
            "Al Li_102_assignsubmission_file_hw (2).ipynb": buggy,
            "../evil/hw.ipynb": solved,
        },
        "canvas.zip": {"export/ngbo_LATE_77_9001_hw-1.ipynb": solved},
    }
    for name, files in exports.items():
        with zipfile.ZipFile(name, "w") as archive:
            for path, content in files.items():
                archive.writestr(path, content)
    roster = "\ufeffID;First Name;Last Name\r\n\r\nzr;Zoé;Roy\r\nbn;Bo;Ng\r\n;;\r\nxx;X;X\r\n"
    course.write("class.csv", roster)
    course.grade("--submissions", "moodle.zip", "--roster", course.root / "class.csv")
    course.grade("--submissions", "canvas.zip")
    assert scores(course.grade()) == {"Al Li": "8", "bn": "10", "xx": "not handed in", "zr": "10"}


def test_a_students_text_stays_text(course):
    script = "<script>alert(1)</script><img src=x onerror=alert(2)>[a](javascript:alert(3))"
    notebook = course.solved(gae=starting_with(GAE, f"raise Exception({script!r})"), why=script)
    notebook.cells[1].outputs = [nbformat.v4.new_output("display_data", {"text/html": script})]
    student = "=cmd()" if sys.platform == "win32" else "=cmd()<img src=x>"
    course.hand_in(student, with_cell(notebook, script + " $a<b$", kind="markdown"), "<i>.ipynb")
    (name,) = course.grade()
    assert name.startswith("'=cmd()")
    (autograded,) = course.root.glob("autograded/*/hw/hw.ipynb")
    graded = nbformat.read(autograded, 4)
    nbformat.validate(graded)
    pages = [path.read_text("utf-8") for path in course.root.rglob("*.html")]
    pages.append(HTMLExporter(template_name="basic").from_notebook_node(graded)[0])
    assert len(pages) == 3 and "alert(1)" in pages[-1]
    for page in pages:
        assert not any(tag in page for tag in ("<script>alert", "<img src", "<i>", '"javascript:'))


def test_late_work_is_penalised_by_nbgraders_own_setting(course):
    with (course.root / "nbgrader_config.py").open("a") as config:
        config.write('c.LateSubmissionPlugin.penalty_method = "zero"\n')
    for student, time_in in (("early", "2030-01-01 09:00 UTC"), ("late", "2030-01-03 09:00 UTC")):
        course.hand_in(student, course.solved())
        course.hand_in(student, time_in, "timestamp.txt")
    assert scores(course.grade()) == {"early": "10", "late": "10"}
    with gradebook(course) as book:
        book.update_or_create_assignment("hw", duedate=datetime.datetime(2030, 1, 2))
    assert scores(course.grade()) == {"early": "10", "late": "0"}
    assert "late penalty of 10" in course.feedback("late")
    assert (course.root / "feedback/late/hw/timestamp.txt").exists()


PRIVATE = """
from rl_mind.exercises import Exercise, Lent, Mistake

def play(solution, *, length):
    steps = []
    def step(action):
        steps.append(range(2)[action])
        return len(steps) == length
    agent = solution(1)
    return agent.play(Lent(type("Env", (), {"step": staticmethod(step)}), "step")), steps

class Player:
    def __init__(self, action):
        self.action = action
    def play(self, env):
        return next(n for n in range(1, 99) if env.step(self.action))

EXERCISE = Exercise(
    Player, {"playing": lambda rng: [{"length": int(rng.integers(2, 9))}]}, driver=play
)
"""
PLAYER = """class Player:
    def __init__(self, action): self.action = action
    def play(self, env):
        n = 1
        while not env.step(self.action):
            n += 1
        return n"""


def test_a_private_agent_exercise_and_an_ordinary_test_cell(tmp_path):
    double = "def double(x):\n    return 2 * x"
    ordinary = "assert double(0) == 0\n### BEGIN HIDDEN TESTS\n"
    ordinary += "assert double(37) == 74\n### END HIDDEN TESTS"
    cells = question("Player", PLAYER, 3, "player") + question("double", double, 1)[:1]
    course = Class(tmp_path, [*cells, cell("test-double", ordinary, points=1)])
    course.write("exercises/player.py", PRIVATE)
    answers = {
        "right": (PLAYER, double),
        "bad-action": (PLAYER.replace("(self.action)", "(5)"), double.replace("2 *", "x *")),
        "peeks": (PLAYER.replace("n = 1", "return env.step.__self__"), "double = None"),
        "never-stops": (PLAYER.replace("not env.step(self.action)", "env.step(1) or 1"), double),
    }
    for student, (player, function) in answers.items():
        course.hand_in(student, course.solved(Player=player, double=function))
    rows = course.grade("--timeout", 3)
    assert scores(rows) == {"right": "4", "bad-action": "0", "peeks": "0", "never-stops": "1"}
    assert "IndexError" in course.feedback("bad-action")
    assert "A hidden test failed" in course.feedback("bad-action")
    assert "timed out" in course.feedback("never-stops")
    assert "ordinary tests" in course.done.stderr
    outputs = [*course.root.glob("feedback/*/*/*"), *course.root.glob("autograded/*/*/*")]
    assert not any("double(37)" in path.read_text("utf-8") for path in outputs)


def test_hidden_cases_come_from_the_courses_secret(tmp_path):
    from rl_mind_grader.classroom.course import Course

    one, other = (Class(tmp_path / name).root for name in ("one", "other"))
    seeds = [Course(root).hidden_seed("hw", "gae") for root in (one, one, other)]
    assert seeds[0] == seeds[1] != seeds[2]
    assert sys.platform == "win32" or (one / ".rl-mind-secret").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["wh"], "unknown assignment 'wh'"),
        (["../source/hw"], "unknown assignment"),
        (["hw"], "no submissions at"),
        (["hw", "--submissions", "course/nbgrader_config.py"], "neither a folder nor a whole zip"),
        (["hw", "--roster", "course/nbgrader_config.py"], "no column is headed"),
        (["hw", "--course", "."], "not an instructor's course"),
    ],
)
def test_bad_requests_name_their_cause(course, arguments, message):
    done = cli("grade", "--course", course.root, *arguments)
    assert done.exit_code == 1 and message in done.stderr


def test_a_stored_course_of_format_1_opens_whole(tmp_path):
    shutil.copytree(ROOT / "tests/stored/graded-course-1", tmp_path / "course")
    done = cli("grade", "hw", "--course", tmp_path / "course", "--csv", "marks.csv")
    assert done.exit_code == 0, done.output
    assert (tmp_path / "marks.csv").read_text().splitlines()[1:] == [
        "ann,graded,9.5,12,2,6,1.5",
        "bob,unreadable,,12,,,",
    ]
    feedback = (tmp_path / "course/feedback/ann/hw/hw.html").read_text("utf-8")
    assert "truncation-treated-as-termination" in feedback and "Nearly." in feedback

    result = tmp_path / "course/grades/hw/results/ann.json"
    result.write_text(json.dumps({"version": 2}))
    assert "newer rl-mind" in cli("grade", "hw", "--course", tmp_path / "course").stderr
