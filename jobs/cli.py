"""The `sentibank` command."""

import logging
import signal
import sys
from io import TextIOWrapper
from typing import Annotated, NoReturn, cast

import typer

from jobs.commands import (
    export,
    fit,
    main_job,
    models,
    ontology,
    operate,
    query,
    report,
    saliency,
    search,
    training,
    upkeep,
)
from sentibank import __version__
from sentibank.errors import SentibankError

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
for commands in (main_job, query, search, report, export, fit, saliency, ontology, training, models, upkeep, operate):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"sentibank {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Measure what images make people feel. Start with: sentibank run FOLDER"""


def main() -> None:
    """Exit with 0 for a finished run, 2 for a wrong call or an unreadable list, and 1 for anything else."""
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="replace")  # Cron's locale may be ASCII.
    handler = logging.StreamHandler()
    for package in ("sentibank", "pipelines", "jobs"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop is as orderly as Ctrl-C.
    try:
        app(prog_name="sentibank")
    except SentibankError as error:
        _fail(str(error), error.exit_code)
    except MemoryError:
        _fail("Memory ran out. Finished work is kept; close other programs or lower --cpus, and run it again.", 1)
    except OSError as error:
        _fail(f"{error.strerror}: {error.filename}" if error.filename else error.strerror or str(error), 1)


def _fail(message: str, exit_code: int) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(exit_code)


if __name__ == "__main__":
    main()
