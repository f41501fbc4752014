"""Grading a class. Threads wait on the sandboxes; the main one alone reads code and writes."""

import contextlib
import dataclasses
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbgrader.utils import parse_utc
from tqdm import tqdm

from rl_mind.checks import suggest
from rl_mind.files import atomic_write, locked
from rl_mind_grader.classroom import submissions
from rl_mind_grader.classroom.assignment import Assignment, Job
from rl_mind_grader.classroom.autograded import autograded_notebook
from rl_mind_grader.classroom.gradebook import Gradebook, open_gradebook
from rl_mind_grader.classroom.pages import ClassSummary, feedback_page
from rl_mind_grader.classroom.results import Result, Results, Status
from rl_mind_grader.classroom.roster import identify, read_roster
from rl_mind_grader.classroom.uploads import Upload, open_uploads
from rl_mind_grader.isolation import bubblewrap_problem
from rl_mind_grader.sandbox.launching import (
    Sandbox,
    SandboxError,
    Settings,
    new_sandbox,
    plugin_packages,
)


@dataclass(frozen=True)
class Request:
    """`students` restricts grading to these, and regrades them as `force` does everyone."""

    submissions: Path | None = None
    roster: Path | None = None
    students: Sequence[str] = ()
    force: bool = False
    jobs: int = 1


class Batch:
    def __init__(self, assignment: Assignment, request: Request, tell: Callable[[str], None]):
        self.assignment, self.course, self.request = assignment, assignment.course, request
        self.folder = self.course.results(assignment.name)
        self.results = Results(self.folder / "results")
        self.source = request.submissions or self.course.submitted(assignment.name)
        self.tell = tell
        self.notices: list[str] = []
        self.fresh: set[str] = set()  # the students graded in this run

    def run(self) -> ClassSummary:
        """Grade what has changed, then write the feedback, `grades.csv` and `report.html`."""
        roster_file = self.request.roster or self.course.root / "roster.csv"
        roster = read_roster(roster_file) if self.request.roster or roster_file.exists() else []
        with contextlib.ExitStack() as stack:
            stack.enter_context(locked(self.folder, "grading"))
            uploads = stack.enter_context(self._uploads())
            sandboxes = stack.enter_context(self._sandboxes(len(uploads)))
            self.digest = self.assignment.draw_cases()
            self.gradebook: Gradebook = stack.enter_context(open_gradebook(self.assignment))
            self.gradebook.enrol(roster)
            numbers = {result.number: result.student for result in self.results if result.number}
            by_student = identify(uploads, self.gradebook.students(), numbers)
            self._warn()
            self._grade(self._select(by_student), sandboxes)
            return self._publish(by_student, {student.id for student in roster})

    def _uploads(self) -> contextlib.AbstractContextManager[list[Upload]]:
        if self.request.submissions is None and not self.source.exists() and any(self.results):
            return contextlib.nullcontext([])  # only to publish what was graded from elsewhere
        others = set(self.course.assignments()) - {self.assignment.name}
        return open_uploads(self.source, others)

    @contextlib.contextmanager
    def _sandboxes(self, n_uploads: int) -> Iterator[list[Sandbox]]:
        modules = self.assignment.imported_modules()
        hidden = plugin_packages()
        preload = [module for module in modules if module.partition(".")[0] not in hidden]
        folders = [self.course.root, self.source]
        settings = Settings(self.assignment.limits.memory_bytes, folders, preload)
        count = min(self.request.jobs, len(self.request.students) or n_uploads)
        with contextlib.ExitStack() as stack:
            sandboxes = [new_sandbox(settings) for _ in range(count)]
            for sandbox in sandboxes:
                stack.callback(sandbox.close)
                if not any(self.results):  # or else there may be nothing to grade
                    sandbox.start()
            yield sandboxes

    def _warn(self) -> None:
        if problem := bubblewrap_problem():
            self.notices.append(
                f"Students' code is not isolated, because {problem}. It runs under limits, but can "
                "read and change your files and use the network."
            )
        if plain := [c.name for _, c in self.assignment.questions if c.is_test and not c.check]:
            self.notices.append(
                f"These cells are ordinary tests, and not a `check`: {', '.join(plain)}. They run "
                "in the student's process, where a determined student could fake a pass."
            )
        for notice in self.notices:
            self.tell(notice)

    def _select(self, by_student: dict[str, Upload]) -> dict[str, Upload]:
        excluded = self.course.layout.student_id_exclude.split(",")
        handed_in = {s: up for s, up in by_student.items() if up.files and s not in excluded}
        for student in self.request.students:
            if student not in handed_in:
                hint = suggest(student, list(handed_in)) if handed_in else "Give --submissions."
                raise ValueError(f"{self.source} has no submission from {student!r}. {hint}")
        return {student: handed_in[student] for student in self.request.students} or handed_in

    def _grade(self, uploads: dict[str, Upload], sandboxes: list[Sandbox]) -> None:
        waiting: queue.Queue[Job | None] = queue.Queue()
        finished: queue.Queue[Job | SandboxError] = queue.Queue()
        for sandbox in sandboxes:
            arguments = sandbox, waiting, finished
            threading.Thread(target=self._work, args=arguments, daemon=True).start()
        n_under_way = 0
        with tqdm(total=len(uploads), unit=" students", disable=not uploads, leave=False) as bar:

            def collect(n_left: int) -> None:
                nonlocal n_under_way
                while n_under_way > n_left or not finished.empty():
                    if isinstance(job := finished.get(), SandboxError):
                        raise job
                    self._store(job)
                    n_under_way -= 1
                    bar.update()

            try:
                for student, upload in uploads.items():
                    if (job := self._job_for(student, upload)) is None:
                        bar.update()
                        continue
                    waiting.put(job)
                    n_under_way += 1
                    collect(2 * len(sandboxes))  # so that memory does not grow with the class
                collect(0)
            finally:
                for _ in sandboxes:
                    waiting.put(None)

    def _job_for(self, student: str, upload: Upload) -> Job | None:
        """None if the stored result still stands."""
        result = Result(student=student, status=Status.NOT_GRADED, number=upload.number)
        try:
            reader = submissions.read_upload(upload)
            result.digest = f"{self.digest}:{submissions.digest_of(reader)}"
            if not (self.request.force or self.request.students) and self._is_current(result):
                return None
            submission = submissions.understand(reader, self.assignment.masters)
            _read_timestamp(result, submission)
            return self.assignment.prepare(result, submission)
        except Exception as error:
            return Job(_failed(result, error), submissions.Submission(), {})

    def _is_current(self, new: Result) -> bool:
        stored = self.results.load(new.student)
        folder = self.course.folder("autograded", new.student, self.assignment.name)
        return stored is not None and stored.digest == new.digest and folder.is_dir()

    def _work(
        self,
        sandbox: Sandbox,
        waiting: queue.Queue[Job | None],
        finished: queue.Queue[Job | SandboxError],
    ) -> None:
        while (job := waiting.get()) is not None:
            try:
                self.assignment.grade(job, sandbox)
                sandbox.forget_student()
            except SandboxError as error:  # it would be the same for everyone
                return finished.put(error)
            except Exception as error:
                job = dataclasses.replace(job, result=_failed(job.result, error))
            finished.put(job)

    def _store(self, job: Job) -> None:
        """The result comes last: until it is there, a new run grades this student again."""
        result, name = job.result, self.assignment.name
        folder = self.course.folder("autograded", result.student, name)
        for master in self.assignment.masters:
            notebook = job.submission.notebooks.get(master.name)
            _write(folder / f"{master.name}.ipynb", autograded_notebook(master, notebook, result))
        for file, content in job.submission.exchange_files.items():
            _write(folder / file, content)
            _write(self.course.folder("feedback", result.student, name) / file, content)
        self.gradebook.record(result, self.results.load(result.student))
        self.results.save(result)
        self.fresh.add(result.student)

    def _publish(self, uploads: dict[str, Upload], roster: set[str]) -> ClassSummary:
        summary = ClassSummary(self.assignment)
        students = {student.id for student in self.gradebook.students()}.union(uploads)
        students.update(result.student for result in self.results)
        for student in sorted(
            students.difference(self.course.layout.student_id_exclude.split(","))
        ):
            has_files = student in uploads and bool(uploads[student].files)
            remarks = ["Not on the roster."] if roster and student not in roster else []
            if (result := self.results.load(student)) is None:
                status = Status.NOT_GRADED if has_files else Status.NOT_HANDED_IN
                summary.add(Result(student=student, status=status), None, remarks)
                continue
            if student not in self.fresh:
                self.gradebook.record(result, result)  # in case `nbgrader autograde` has been run
            if result.digest and not result.digest.startswith(self.digest):
                remarks.append("Graded before the assignment or the limits changed.")
            standing = self.gradebook.standing(student)
            summary.add(result, standing, remarks)
            folder = self.course.folder("feedback", student, self.assignment.name)
            for master in self.assignment.masters:
                page = feedback_page(self.assignment, master, result, standing)
                _write(folder / f"{master.name}.html", page)
        _write(self.folder / "grades.csv", summary.csv())
        _write(self.folder / "report.html", summary.page(self.notices))
        return summary


def _read_timestamp(result: Result, submission: submissions.Submission) -> None:
    if text := submission.exchange_files.get("timestamp.txt", b"").strip():
        try:
            result.timestamp = parse_utc(text.decode("utf-8-sig")).isoformat()
        except (ValueError, OverflowError):
            result.notes.append("timestamp.txt does not hold a date.")
            del submission.exchange_files["timestamp.txt"]


def _failed(result: Result, error: Exception) -> Result:
    """With no digest, so that the next run tries again."""
    return Result(
        student=result.student,
        number=result.number,
        status=Status.NOT_GRADED,
        flags=[f"The grader failed on this submission: {error!a:.300}"],
    )


def _write(path: Path, content: bytes) -> None:
    if not path.is_file() or path.read_bytes() != content:
        with atomic_write(path) as file:
            file.write(content)
