"""`rl-mind grade`: from a folder or a zip of submissions to marks, feedback and a report."""
