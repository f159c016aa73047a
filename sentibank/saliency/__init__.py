"""Salient objects, and the study of whether they carry the sentiment of their image."""
