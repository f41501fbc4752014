"""Figures and controls for the chapter on environments."""
