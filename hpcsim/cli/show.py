"""`hpcsim show`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hpcsim import parallel
from hpcsim.cli.arguments import BoxOption, ColumnsOption, column_names, number_list


def show(
    sources: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="A data set's folder, or trajectory files.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A snapshot (.png, .pdf, .svg) or a movie (.gif, .mp4)."
        ),
    ],
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE,...", help="Only these runs. Each state point gets a panel."),
    ] = None,
    frames: Annotated[
        str | None,
        typer.Option(
            metavar="A:B:STEP", help="Default: the last; for a movie, up to 300 over the whole run."
        ),
    ] = None,
    color: Annotated[
        str | None,
        typer.Option(
            "--color",
            "--colour",
            metavar="NAME",
            help="species, activity, heading, order, orientation, defects or density.",
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Colour by the probability that this saved model gives."),
    ] = None,
    diameter: Annotated[float | None, typer.Option(help="Draw all particles at this size.")] = None,
    slab: Annotated[
        bool, typer.Option("--slab", help="In 3D, a layer across the middle of the box.")
    ] = False,
    window: Annotated[
        str | None, typer.Option(metavar="X0,X1,Y0,Y1", help="Only this part of the plane.")
    ] = None,
    fps: Annotated[float, typer.Option(help="A movie's frames a second.")] = 20,
    dpi: Annotated[float | None, typer.Option(help="Pixels an inch. A snapshot has 300 or 600.")] = None,
    box: BoxOption = None,
    columns: ColumnsOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")] = False,
) -> None:
    """Draw a snapshot or a movie, with particles to scale."""
    if color and model:
        raise typer.BadParameter("Both choose the colours. Leave one out.", param_hint="--color and --model")
    if not parallel.world().is_root:
        return
    import hpcsim
    import mlrun
    from hpcsim.formats.importing import parse_labels
    from hpcsim.views.movies import Movie

    options: dict[str, Any] = {"box": number_list(box, "--box"), "columns": column_names(columns)}
    shown = hpcsim.show(
        sources[0] if len(sources) == 1 else sources,
        output,
        where=parse_labels(where or []),
        frames=frames,
        color=mlrun.colouring(model) if model else color,
        diameter=diameter,
        slab=slab,
        window=number_list(window, "--window"),
        fps=fps,
        dpi=dpi,
        overwrite=overwrite,
        **{name: value for name, value in options.items() if value},
    )
    print(f"Wrote {output}" + (f": {shown.frames:,} frames" if isinstance(shown, Movie) else ""))
