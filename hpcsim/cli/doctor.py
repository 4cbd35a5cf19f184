"""`hpcsim doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from hpcsim import parallel

_NAME_WIDTH = 17


def doctor(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where the data will go.")] = Path("."),
    parts: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="PART", help="Only simulate, melting or mixture. May be repeated."),
    ] = None,
) -> None:
    """Check the GPU, compiler, MPI, parallel HDF5 and file system.

    Under mpiexec or srun it rehearses a job: the ranks write into one file, and train together.
    Exits with 1 if it finds a problem.
    """
    from hpcsim import diagnosis

    healthy = True
    for check in diagnosis.checks(folder, parts or ()):
        healthy &= check.verdict != "problem"
        if parallel.world().is_root:
            print(f"{check.verdict:8} {check.name:{_NAME_WIDTH}}  {check.detail}", flush=True)
    if not healthy:
        raise typer.Exit(1)
