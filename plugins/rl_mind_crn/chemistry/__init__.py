"""Reactions, networks, the library of possible reactions, and templates."""
