"""The lake: its tables, its one writer and SQL over it."""
