"""nbgrader's settings for this course. Run nbgrader from the folder that holds this file."""

import secrets

c = get_config()  # noqa: F821 (nbgrader provides it)

c.CourseDirectory.course_id = "rl-mind"

# A cell tagged "skip-execution" has no output, and a test cell with no output gets full marks.
c.Execute.skip_cells_with_tag = secrets.token_hex()
# A deleted test cell is put back, instead of counting as zero.
c.OverwriteCells.add_missing_cells = True
# Importing torch on a busy machine can outlast the default of 30 seconds.
c.Execute.timeout = 120
