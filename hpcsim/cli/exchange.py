"""`hpcsim import` and `hpcsim export`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hpcsim.cli.arguments import (
    BoxOption,
    ColumnsOption,
    DimOption,
    JoinOption,
    OriginOption,
    OverwriteOption,
    column_names,
    number_list,
)

_Frames = Annotated[str, typer.Option(metavar="A:B:STEP", help="The frames to keep, such as 100: or ::10.")]
_LISTED_RUNS = 12
_BOXES = {"periodic": "periodic box", "open": "open window", "walls": "box between walls"}


def import_files(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="GSD, LAMMPS dump, XYZ, CSV, .npy or .npz files.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="A new or an imported data set.")
    ],
    pattern: Annotated[
        str | None, typer.Option(help="Take parameters from each path, as in 'f{f}/gamma{gamma}_*.dump'.")
    ] = None,
    param: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A parameter of all these files.")
    ] = None,
    dt: Annotated[
        float | None, typer.Option(help="Time per step, or per frame if no steps are counted.")
    ] = None,
    frames: _Frames = ":",
    box: BoxOption = None,
    origin: OriginOption = None,
    is_open: Annotated[bool, typer.Option("--open", help="An open window: not periodic.")] = False,
    walls: Annotated[str, typer.Option(metavar="AXES", help="Where the box ends in walls: y or xz.")] = "",
    dim: DimOption = None,
    unwrap: Annotated[
        bool,
        typer.Option("--unwrap", help="Without image flags: no particle moves a quarter of the box a frame."),
    ] = False,
    active: Annotated[
        str | None,
        typer.Option(metavar="SPECIES", help="Active species: 2, or 3=1,4=2 with their passive forms."),
    ] = None,
    columns: ColumnsOption = None,
    join: JoinOption = None,
) -> None:
    """Copy other programs' trajectories into a data set, to learn from or to score.

    Pieces of one run are joined, and other files with the same parameters become replicas.
    If one file is refused, nothing is added.
    """
    from hpcsim import parallel
    from hpcsim.formats import importing
    from hpcsim.study import label

    if not parallel.world().is_root:
        return
    done = importing.import_files(
        files,
        output,
        pattern=pattern,
        params=importing.parse_labels(param or []),
        join=join,
        columns=column_names(columns),
        dt=dt,
        frames=frames,
        box=number_list(box, "--box"),
        origin=number_list(origin, "--origin"),
        periodic=False if is_open else None,
        walls=walls.replace(",", ""),
        dim=dim,
        unwrap=unwrap,
        active=active.split(",") if active else (),
    )
    for run in done.added[:_LISTED_RUNS]:
        edges = " x ".join(f"{edge:.6g}" for edge in run.box)
        labels = label({**run.params, "replica": run.replica}, [*run.params, "replica"])
        kind = _BOXES.get(run.boundaries, f"box ({run.boundaries})")
        print(f"{run.name}: {run.frames:,} frames, N = {run.n:,}, {kind} {edges}; {labels}")
    if len(done.added) > _LISTED_RUNS:
        print(f"... and {len(done.added) - _LISTED_RUNS} more")
    for note in done.notes:
        print(f"Note: {note}")
    print(
        f"Added {len(done.added)} of the {len(done.dataset)} runs in {output}. Next: hpcsim learn "
        f"{shlex.quote(str(output))}"
    )


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A data set.")],
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE,...", help="Only these runs: gamma=350,f=4,replica=0."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A folder, or one run's .gsd or .xyz file. Default: DIR/export."),
    ] = None,
    format: Annotated[str | None, typer.Option(help="gsd (the default) or xyz.")] = None,
    frames: _Frames = ":",
    values: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...", help="Per-particle values, or none. Default: psi6,volume,neighbors."
        ),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write runs as GSD or extended XYZ, with images, headings and per-particle values."""
    from hpcsim import parallel
    from hpcsim.formats import exporting, importing

    if not parallel.world().is_root:
        return
    paths = exporting.export(
        folder,
        output,
        where=importing.parse_labels(where or []),
        format=format,
        frames=frames,
        values=None if values is None else [name.strip() for name in values.split(",") if name != "none"],
        overwrite=overwrite,
    )
    print("\n".join(map(str, paths)))
