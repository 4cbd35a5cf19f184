"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

StudyArgument = Annotated[str, typer.Argument(metavar="STUDY", help="A preset's name or a TOML file.")]
OutputOption = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The data set's folder.")]
DeviceOption = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A data set's folder.")]
BoxOption = Annotated[str | None, typer.Option(metavar="LX,LY[,LZ]", help="For files without a box.")]
OriginOption = Annotated[str | None, typer.Option(metavar="X,Y[,Z]", help="The lower corner of --box.")]
DimOption = Annotated[int | None, typer.Option(help="2 or 3. Default: 2 where z is absent or constant.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]
ColumnsOption = Annotated[
    str | None,
    typer.Option(
        metavar="ROLE=NAME,...", help="A table's columns: x, y, z, frame, time, track, type, active."
    ),
]
JoinOption = Annotated[
    bool | None,
    typer.Option(help="Files with equal parameters are one run, or replicas. Default: as their steps say."),
]


def number_list(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a list of numbers, like 40,34.6", param_hint=option
        ) from None


def column_names(text: str | None) -> dict[str, str]:
    pairs = [item.partition("=") for item in (text.split(",") if text else ())]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter(f"{text!r} should be like frame=Image,track=Spot", param_hint="--columns")
    return {role.strip().lower(): name.strip() for role, _, name in pairs}
