"""nbgrader's gradebook. Automatic scores are ours to write; manual ones are only ever read."""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import nbformat
from nbgrader import api, preprocessors
from nbgrader.utils import parse_utc
from sqlalchemy import event, exc

from rl_mind.processes import environment_with_scripts
from rl_mind_grader.classroom.assignment import Assignment
from rl_mind_grader.classroom.master import Master
from rl_mind_grader.classroom.results import Result, Status
from rl_mind_grader.classroom.roster import Student

LOCK_SECONDS = 120


@dataclass(frozen=True)
class Entry:
    """One question in the gradebook. `score` counts a manual mark before an automatic one."""

    score: float | None
    is_manual: bool
    needs_review: bool
    comment: str


@dataclass(frozen=True)
class Standing:
    """`entries` are by (notebook, question); `comments` are on answer cells without points."""

    entries: dict[tuple[str, str], Entry]
    comments: dict[tuple[str, str], str]
    late_penalty: float

    @property
    def score(self) -> float:
        total = sum(entry.score or 0 for entry in self.entries.values())
        return round(max(0.0, total - self.late_penalty), 4)

    @property
    def n_unmarked(self) -> int:
        return sum(entry.score is None for entry in self.entries.values())

    @property
    def is_all_marked_by_hand(self) -> bool:
        return all(entry.is_manual and not entry.needs_review for entry in self.entries.values())


@contextlib.contextmanager
def open_gradebook(assignment: Assignment) -> Iterator["Gradebook"]:
    layout = assignment.course.layout
    # A new gradebook runs the program `alembic`, and this environment may not be activated.
    os.environ["PATH"] = environment_with_scripts()["PATH"]
    # On a failed write nbgrader logs a long traceback here, and then raises InvalidEntry.
    log = logging.getLogger("tornado.application")
    was_disabled, log.disabled = log.disabled, True
    try:
        with warnings.catch_warnings(action="ignore", category=exc.SAWarning):
            book = api.Gradebook(layout.db_url, layout.course_id)
            with book:
                yield Gradebook(book, assignment)
    except (exc.DatabaseError, api.InvalidEntry) as error:
        cause = getattr(error, "orig", error)
        raise RuntimeError(f"the gradebook {layout.db_url} cannot be used: {cause}") from error
    finally:
        log.disabled = was_disabled


class Gradebook:
    def __init__(self, book: api.Gradebook, assignment: Assignment):
        self.book, self.assignment = book, assignment
        if book.engine.name == "sqlite":  # formgrader may be writing too
            patience = f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}"
            event.listen(book.engine, "checkout", lambda sqlite, *_: sqlite.execute(patience))
        self.assignment_id = book.update_or_create_assignment(assignment.name).id
        for master in assignment.masters:
            self._register(master)
        notebooks = book.find_assignment(assignment.name).notebooks
        self.cell_names = {
            cell.id: (notebook.name, cell.name)
            for notebook in notebooks
            for cell in (*notebook.grade_cells, *notebook.task_cells, *notebook.solution_cells)
        }

    def _register(self, master: Master) -> None:
        """As `nbgrader generate_assignment` would, if that has not been run or was cut short."""
        notebook = self._notebook(master)
        saved = {cell.name for cell in notebook.source_cells} if notebook else set()
        wanted = {cell.name for cell in master.cells if cell.is_answer or cell.is_fixed}
        if (notebook is None or wanted - saved) and not self._submissions().first():
            copy = nbformat.reads(master.content.decode(), 4)
            resources = self._resources(master)
            for step in ("LockCells", "ClearSolutions", "ComputeChecksums", "SaveCells"):
                step_class = getattr(preprocessors, step)
                step_class(config=self.assignment.course.config).preprocess(copy, resources)
            self.book.db.expire_all()  # those steps have a connection of their own
            return
        with_points = (*notebook.grade_cells, *notebook.task_cells) if notebook else ()
        cells = {cell.name: cell for cell in with_points}
        for question in master.questions:
            if question.name not in cells:
                raise ValueError(
                    f"the question {question.name!r} of {master.name} is new, and nbgrader allows "
                    "no new question once anyone has been graded. Take it out, or put it in an "
                    "assignment of its own."
                )
            cells[question.name].max_score = question.points
        self.book.db.commit()

    def _notebook(self, master: Master) -> Any:
        with contextlib.suppress(api.MissingEntry):
            return self.book.find_notebook(master.name, self.assignment.name)
        return None

    def _resources(self, master: Master, student: str = ".") -> Any:
        names = {"notebook": master.name, "assignment": self.assignment.name, "student": student}
        return {"nbgrader": {**names, "db_url": self.assignment.course.layout.db_url}}

    def students(self) -> list[Student]:
        columns = [getattr(api.Student, name) for name in Student.__dataclass_fields__]
        return [Student(*row) for row in self.book.db.query(*columns)]

    def enrol(self, students: list[Student]) -> None:
        known = {student.id: student for student in self.students()}
        for student in students:
            details = {name: value for name, value in vars(student).items() if value}
            if student.id not in known:
                self.book.db.add(api.Student(**details))
            elif details.items() - vars(known[student.id]).items():
                self.book.db.query(api.Student).filter_by(id=student.id).update(details)
        self.book.db.commit()

    def rename(self, old: str, new: str) -> None:
        """Give `old`'s submission, manual marks and all, to the enrolled student `new`."""
        if self._submission(new) is None:
            self._of(api.SubmittedAssignment, self._submission(old)).update({"student_id": new})
        if not self.book.db.query(api.SubmittedAssignment.id).filter_by(student_id=old).first():
            self._of(api.Student, old).delete()
        self.book.db.commit()

    def record(self, result: Result, earlier: Result | None) -> None:
        """Write the automatic scores. A manual mark stays, for review if its answer changed."""
        if (submission := self._submission(result.student)) is None:
            if not self.book.db.query(api.Student.id).filter_by(id=result.student).first():
                self.book.db.add(api.Student(id=result.student))
            self.book.add_submission(self.assignment.name, result.student)
            submission = self._submission(result.student)
        timestamp = parse_utc(result.timestamp)
        self._of(api.SubmittedAssignment, submission).update({"timestamp": timestamp})
        for grade in self._rows(api.Grade, submission):
            question = self.cell_names[grade.cell_id]
            mark = result.mark(*question)
            if grade.manual_score is None:
                needs_review = mark.score is None
            else:
                has_changed = earlier is not None and earlier.mark(*question).answer != mark.answer
                needs_review = grade.needs_manual_grade or has_changed
            if (grade.auto_score, grade.needs_manual_grade) != (mark.score, needs_review):
                values = {"auto_score": mark.score, "needs_manual_grade": needs_review}
                self._of(api.Grade, grade.id).update(values)
        notebooks = self.book.db.query(api.SubmittedNotebook).filter_by(assignment_id=submission)
        if result is not earlier and (result.flags or result.notes):
            notebooks.update({"flagged": True})
        notebooks.update({"late_submission_penalty": None})
        self.book.db.commit()
        if timestamp is not None and result.status == Status.GRADED:
            self._apply_late_penalty(result.student)

    def _apply_late_penalty(self, student: str) -> None:
        if self.book.find_submission(self.assignment.name, student).total_seconds_late > 0:
            penalties = preprocessors.AssignLatePenalties(config=self.assignment.course.config)
            penalties.log.disabled = True
            for master in self.assignment.masters:
                penalties.preprocess(nbformat.v4.new_notebook(), self._resources(master, student))

    def standing(self, student: str) -> Standing:
        submission = self._submission(student)
        comments = {
            self.cell_names[comment.cell_id]: comment.manual_comment
            for comment in self._rows(api.Comment, submission)
            if comment.manual_comment
        }
        entries = {}
        for grade in self._rows(api.Grade, submission):
            question = self.cell_names[grade.cell_id]
            is_manual = grade.manual_score is not None
            score = grade.manual_score if is_manual else grade.auto_score
            score = None if score is None else score + (grade.extra_credit or 0)
            comment = comments.pop(question, "")
            entries[question] = Entry(score, is_manual, grade.needs_manual_grade, comment)
        penalties = self.book.db.query(api.SubmittedNotebook.late_submission_penalty)
        late = sum(float(p or 0) for (p,) in penalties.filter_by(assignment_id=submission))
        return Standing(entries, comments, late)

    # These ask for columns and not for nbgrader's objects, which add up every score as they load.

    def _submissions(self) -> Any:
        ids = self.book.db.query(api.SubmittedAssignment.id)
        return ids.filter_by(assignment_id=self.assignment_id)

    def _submission(self, student: str) -> Any:
        return self._submissions().filter_by(student_id=student).scalar()

    def _rows(self, table: Any, submission: str) -> list[Any]:
        rows = self.book.db.query(*table.__table__.columns).select_from(table)
        rows = rows.join(api.SubmittedNotebook, api.SubmittedNotebook.id == table.notebook_id)
        return list(rows.filter(api.SubmittedNotebook.assignment_id == submission))

    def _of(self, table: Any, row_id: str) -> Any:
        return self.book.db.query(table).filter_by(id=row_id)
