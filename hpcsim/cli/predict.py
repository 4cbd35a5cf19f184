"""`hpcsim predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hpcsim import parallel
from hpcsim.cli.arguments import (
    ColumnsOption,
    DeviceOption,
    DimOption,
    JoinOption,
    OriginOption,
    OverwriteOption,
    column_names,
    number_list,
)


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder under a data set's models/.")],
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="A table of tracks, trajectory files or a data set."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.csv", help="The table to write; OUT.png is its picture."),
    ] = None,
    frames: Annotated[
        str | None,
        typer.Option(
            metavar="A:B:STEP", help="Default: all; a mixture model gets the end of each run of a data set."
        ),
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE,...", help="Only these runs of a data set.")
    ] = None,
    active_fraction: Annotated[
        float | None, typer.Option(help="The share of active particles to expect. Default: the estimate.")
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(metavar="LX,LY[,LZ]", help="A camera's window, or a box that the file lacks."),
    ] = None,
    origin: OriginOption = None,
    is_open: Annotated[bool, typer.Option("--open", help="An open window or walls: not periodic.")] = False,
    active: Annotated[
        str | None, typer.Option(metavar="3=1,4=2", help="Species that are the active forms of others.")
    ] = None,
    particles: Annotated[
        bool, typer.Option("--particles", help="From a melting criterion, a row for each particle.")
    ] = False,
    columns: ColumnsOption = None,
    dim: DimOption = None,
    join: JoinOption = None,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
) -> None:
    """Apply a saved model: is each particle active, or which phase is each frame in?

    A table of tracks keeps its rows and gains the columns probability, edge and out_of_domain. Data unlike
    the training data gets no probability.
    """
    import mlrun
    from hpcsim.formats.importing import parse_labels

    if not parallel.world().is_root:
        return
    options = {
        "box": number_list(box, "--box"),
        "origin": number_list(origin, "--origin"),
        "periodic": False if is_open else None,
        "active": active.split(",") if active else None,
        "columns": column_names(columns) or None,
        "dim": dim,
    }
    prediction = mlrun.predict(
        model,
        sources[0] if len(sources) == 1 else sources,
        output,
        frames=frames,
        where=parse_labels(where or []),
        active_fraction=active_fraction,
        particles=particles,
        join=join,
        overwrite=overwrite,
        device=device,
        **{name: value for name, value in options.items() if value is not None},
    )
    print("\n".join(prediction.summary))
    print(
        f"Wrote {output} and {output.with_suffix('.png')}"
        if output
        else "Add -o OUT.csv to keep the answers."
    )
