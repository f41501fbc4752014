"""What to train on: built-in tasks, and files of questions."""
