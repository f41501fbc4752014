"""Figures to play with. Each is computed by the function that the algorithms train with."""
