"""`submit` and `nightly`: running on a cluster, and on a schedule."""

import os
from typing import Annotated, Any

import typer

from jobs.output import print_summary
from sentibank.errors import UsageError

app = typer.Typer()


@app.command()
def submit(
    context: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Any other sentibank command.")],
    address: Annotated[str, typer.Option(envvar="RAY_API_SERVER_ADDRESS", help="The Ray dashboard's URL.")],
    wait: Annotated[bool, typer.Option(help="Stream the logs and exit with the job's status.")] = True,
) -> None:
    """Run a command on a Ray cluster, with this copy of the code. The token comes from RAY_AUTH_TOKEN."""
    from jobs import submit

    arguments = command[1:] if command[0] == "sentibank" else command
    if not arguments or arguments[0] == "submit":
        raise UsageError("Put the command after --, as in: sentibank submit --address URL -- score --lake s3://b/lake")
    root: Any = context.find_root()
    if not arguments[0].startswith("-"):  # A mistake is told now, and not in the job's log.
        name, chosen, rest = root.command.resolve_command(root, list(arguments))
        chosen.make_context(name, rest, root)
    raise typer.Exit(submit.submit(address, arguments, wait))


@app.command()
def nightly(job_file: Annotated[str, typer.Argument(help="A TOML file: sources, lake, stages and limits.")]) -> None:
    """Run a job file. It does only what is new, so a missed night catches up and a replayed one does nothing."""
    from jobs.job_file import for_tonight, read_job
    from jobs.submit import submit
    from pipelines.run import run_job

    job = read_job(job_file)
    if job.address and "RAY_JOB_CONFIG_JSON_ENV_VAR" not in os.environ:  # Ray sets that inside a submitted job.
        raise typer.Exit(submit(job.address, ["nightly", job_file]))
    print_summary(run_job(for_tonight(job), "nightly"), job.lake)
