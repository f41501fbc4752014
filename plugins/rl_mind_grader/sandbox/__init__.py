"""Running a student's function in another process, which never learns the right answers."""
