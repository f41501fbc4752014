"""Figures and widgets for the course, computed by the functions that the algorithms use."""
