"""Arguments and options that several commands take."""

import contextlib
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from hpcsim.errors import InputError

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


def settings(changes: list[str] | None) -> dict[str, Any]:
    """What each `--set KEY=VALUE` gives. Of two values for one key, the later holds."""
    found = {}
    for change in changes or ():
        key, _, text = (part.strip() for part in change.partition("="))
        if not (key and text):
            raise InputError(f"--set takes KEY=VALUE, not {change!r:.60}.")
        found[key] = value = _value(text)
        if value == text and "," in text:
            raise InputError(
                f"--set takes one setting, not {change!r:.60}. Repeat --set for another, put a list in "
                "brackets, as in [a,b], and write a number with a decimal point."
            )
    return found


def _value(text: str) -> Any:
    """As in a study file, except that words need no quotes, which a shell would take away."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    with contextlib.suppress(ValueError):
        return float(text)  # TOML has no .5 or 5.
    if text.startswith("[") and text.endswith("]"):
        return [_value(item.strip()) for item in text[1:-1].split(",")]
    return text
