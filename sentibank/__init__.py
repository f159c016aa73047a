"""Measure what images make people feel."""

__version__ = "0.1.0"
