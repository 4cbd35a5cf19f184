"""`hpcsim submit`."""

import shlex
from typing import Annotated

import typer

from hpcsim.cli.arguments import OutputOption, StudyArgument


def submit(
    study: StudyArgument,
    output: OutputOption,
    site: Annotated[
        str | None,
        typer.Option(
            help="A profile's name, such as cpu or gpu, or its file. Default: $HPCSIM_SITE, or cpu."
        ),
    ] = None,
    nodes: Annotated[int | None, typer.Option(help="Nodes for each job.")] = None,
    time: Annotated[str | None, typer.Option(help="Time limit between requeues, such as 12:00:00.")] = None,
    partition: Annotated[str | None, typer.Option(help="The partition to queue in.")] = None,
    account: Annotated[str | None, typer.Option(help="The account to charge.")] = None,
    only: Annotated[str | None, typer.Option(metavar="STAGE", help="Only simulate, or only learn.")] = None,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Queue only a minute's trial of the jobs' nodes and software.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the scripts and change nothing.")] = False,
) -> None:
    """Queue a study on SLURM: simulate, then learn.

    Before its time limit a job saves its work and requeues itself. Submitting twice does not run twice.
    """
    from hpcsim import slurm

    given = {"nodes": nodes, "time": time, "partition": partition, "account": account}
    settings = {key: value for key, value in given.items() if value is not None}
    jobs = slurm.submit(study, output, site=site, only=only, rehearse=rehearse, dry_run=dry_run, **settings)
    if dry_run:
        print("\n".join(job.script for job in jobs), end="")
        return
    for job in jobs:
        state = "submitted" if job.new else "is in the queue already, and is left as it is"
        print(f"{job.stage}: job {job.id} {state}")
    print(f"Scripts and logs: {output / slurm.submission.FOLDER}")
    if rehearse:
        print("If the rehearsal's log shows no problem, submit again without --rehearse.")
    else:
        print(f"Progress: hpcsim status {shlex.quote(str(output))}")
