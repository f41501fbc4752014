"""Compiled classic-control environments, and probe environments."""
