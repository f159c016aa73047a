"""The parts of a report. Each is a function from a `Scope` to a `Section`."""
