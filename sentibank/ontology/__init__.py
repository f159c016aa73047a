"""Adjective-noun pairs (ANPs): the built-in list, other lists and their discovery."""
