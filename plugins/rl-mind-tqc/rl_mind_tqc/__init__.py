"""Truncated quantile critics, as a plugin for rl-mind."""
