"""Fetching image bytes over HTTP."""
