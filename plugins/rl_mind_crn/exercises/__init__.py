"""Exercises on the functions that the designer trains with."""
