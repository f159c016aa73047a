"""Checks a command line against the real one without running it."""

import typer.main

from jobs.cli import app


def parse(arguments):
    """The name of the command. Raises if it, or any of its options, doesn't exist."""
    command, context, names = typer.main.get_command(app), None, []
    while arguments and arguments[0] in getattr(command, "commands", ()):
        context = typer.Context(command, parent=context)
        command, names, arguments = command.commands[arguments[0]], [*names, arguments[0]], arguments[1:]
    parsed = command.make_context("sentibank", list(arguments), parent=context)
    assert names, arguments
    if names == ["submit"]:
        parse(parsed.params["command"])
    return " ".join(names)
