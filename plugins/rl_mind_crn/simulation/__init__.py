"""Compiled simulators: many networks, in many scenarios, per call."""
