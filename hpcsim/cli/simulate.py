"""The commands that make and inspect a data set."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hpcsim import parallel
from hpcsim.cli.arguments import DeviceOption, FolderArgument, OutputOption, StudyArgument


def simulate(study: StudyArgument, output: OutputOption, device: DeviceOption = "auto") -> None:
    """Simulate a study into DIR/data.h5. Running it again resumes.

    A study with a tolerance is simulated in rounds, until its transitions converge. Without one, a study
    that has a [melting] table and names no start also gets the runs that check its transitions.

    Exit status: 0 when complete, 75 when a signal stopped it after a commit, 1 when runs failed.
    """
    from hpcsim import sweep
    from hpcsim.sweep.preparation import study_for

    loaded = study_for(study, output)
    if loaded.melting:
        from mlrun import refinement

        refinement.simulate(loaded, output, device, loaded.melting)
    else:
        sweep.simulate(loaded, output, device)


def init(
    preset: Annotated[
        str, typer.Argument(metavar="[PRESET]", help="The preset to start from.")
    ] = "melting-quick",
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE")] = Path("study.toml"),
    show: Annotated[bool, typer.Option("--list", help="List the presets instead.")] = False,
) -> None:
    """Write a commented study to edit, starting from a preset."""
    from hpcsim import study

    if not parallel.world().is_root:
        return
    if show:
        for name, path in study.presets().items():
            summary = path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
            print(f"{name:22}{summary}")
    else:
        written = shlex.quote(str(study.init(preset, output)))
        print(f"Wrote {written}. Edit it, then: hpcsim plan {written}")


def plan(
    study: StudyArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Count only what this folder lacks.")
    ] = None,
    device: DeviceOption = "auto",
    trial: Annotated[bool, typer.Option(help="Estimate the time from a few seconds of simulation.")] = True,
) -> None:
    """Check a study and show its frames, disk, time and useful ranks."""
    from hpcsim import sweep

    if parallel.world().is_root:
        print(sweep.plan(study, output, device, trial))


def status(folder: FolderArgument) -> None:
    """Show which runs are done, running, failed or not in a steady state."""
    from hpcsim import sweep

    if parallel.world().is_root:
        print(sweep.status(folder))


def verify(folder: FolderArgument) -> None:
    """Check every committed frame. The exit status is 1 if any is damaged."""
    from hpcsim import sweep

    result = sweep.verify(folder)
    if parallel.world().is_root:
        print(result, flush=True)
    raise typer.Exit(0 if result.ok else 1)


def repair(folder: FolderArgument, device: DeviceOption = "auto") -> None:
    """Mend what `verify` finds: remake simulated runs, and set imported ones aside to be imported again."""
    from hpcsim import sweep

    sweep.repair(folder, device)
