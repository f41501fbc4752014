"""The command `rl-mind grade`."""

import importlib.util
from pathlib import Path

import click

from rl_mind.files import atomic_write
from rl_mind.processes import usable_cores
from rl_mind_grader.classroom.full_disk import explaining_a_full_disk

EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("assignment")
@click.option("--course", metavar="DIR", type=EXISTING, default=".", help="The nbgrader course.")
@click.option(
    "--submissions",
    metavar="FOLDER_OR_ZIP",
    type=EXISTING,
    help="A folder per student, or a Moodle or Canvas export.  [default: the course's submitted/]",
)
@click.option(
    "--csv",
    "csv_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the marks here too.",
)
@click.option(
    "--roster",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A CSV of the class.  [default: the course's roster.csv]",
)
@click.option("--student", "students", metavar="ID", multiple=True, help="Regrade only this one.")
@click.option("--force", is_flag=True, help="Regrade what has not changed too.")
@click.option("--jobs", type=click.IntRange(1, 256), help="Sandboxes.  [default: one per core]")
@click.option(
    "--timeout",
    type=click.FloatRange(0.1, 3600),
    default=10.0,
    show_default=True,
    help="Seconds for one call of a student's function.",
)
@click.option(
    "--memory",
    type=click.FloatRange(0.25, 1024),
    default=2.0,
    show_default=True,
    help="GiB for a student's code, on Linux.",
)
def grade(
    assignment: str,
    course: Path,
    submissions: Path | None,
    csv_file: Path | None,
    roster: Path | None,
    students: tuple[str, ...],
    force: bool,
    jobs: int | None,
    timeout: float,
    memory: float,
) -> None:
    """Grade a class's submissions to ASSIGNMENT, and write marks, feedback and a report.

    Run it again at any time: it regrades only what has changed, and keeps the marks given by
    hand in formgrader.
    """
    if importlib.util.find_spec("nbgrader") is None:
        raise click.ClickException('nbgrader is missing: pip install "nbgrader>=0.9.6,<0.10"')
    with explaining_a_full_disk(course, *([csv_file.parent] if csv_file else [])):
        import torch

        from rl_mind_grader.classroom.assignment import Assignment, GradingLimits
        from rl_mind_grader.classroom.batch import Batch, Request
        from rl_mind_grader.classroom.course import Course

        torch.set_num_threads(1)  # the cores are for the sandboxes
        limits = GradingLimits(timeout, int(memory * 2**30))
        request = Request(submissions, roster, students, force, jobs or usable_cores())
        batch = Batch(
            Assignment(Course(course), assignment.rstrip("/\\"), limits),
            request,
            tell=lambda notice: click.echo(f"Warning: {notice}", err=True),
        )
        summary = batch.run()
        if csv_file is not None:
            with atomic_write(csv_file) as file:
                file.write(summary.csv())

    counts = ", ".join(f"{n} {status}" for status, n in summary.statuses.most_common())
    click.echo(f"{counts or 'No submissions'}. New or changed in this run: {len(batch.fresh)}.")
    if summary.n_to_mark:
        click.echo(f"Answers to mark in formgrader: {summary.n_to_mark}. Then run this again.")
    click.echo(f"Marks:    {csv_file or batch.folder / 'grades.csv'}")
    click.echo(f"Report:   {batch.folder / 'report.html'} ({len(summary.attention)} to look at)")
    click.echo(f"Feedback: {batch.course.folder('feedback', 'STUDENT', batch.assignment.name)}")
