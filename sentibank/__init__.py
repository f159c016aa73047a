"""Measure what images make people feel."""
