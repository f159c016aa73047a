"""Writing query results as files that other programs open."""
