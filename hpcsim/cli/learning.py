"""The commands `run`, `learn` and `score`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from hpcsim import parallel
from hpcsim.cli.arguments import DeviceOption, FolderArgument, StudyArgument
from hpcsim.errors import InputError

Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Replace a setting of [melting] or [mixture], as in --set network=alexnet. May be repeated.",
    ),
]


def run(
    study: StudyArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    device: DeviceOption = "auto",
    changes: Changes = None,
) -> None:
    """Simulate a study, then learn from it. Running it again resumes."""
    import mlrun

    _show(mlrun.run(study, output, device, _settings(changes)), output)


def learn(
    folder: FolderArgument,
    device: DeviceOption = "auto",
    changes: Changes = None,
    method: Annotated[
        str | None,
        typer.Option(help="melting or mixture. Default: as the study says, or as the data suggests."),
    ] = None,
) -> None:
    """Learn from a data set: write results.json, report.html, models/ and figures/ into it."""
    import mlrun

    _show(mlrun.learn(folder, device, _settings(changes), method), folder)


def score(
    folder: FolderArgument,
    criteria: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Observables, or your own FILE.py:FUNCTION from a run to a number."
        ),
    ] = None,
) -> None:
    """Rank criteria for the transition against the stored confusion curves, with no training."""
    from mlrun import scoring
    from mlrun.phases import wording

    ranking = scoring.rank(folder, criteria or ())
    if parallel.world().is_root:
        print("Confusion's mean accuracy at each criterion's transitions, best first:")
        print("\n".join(wording.ranking(ranking)))


def _settings(changes: list[str] | None) -> dict[str, Any]:
    settings = {}
    for change in changes or ():
        key, equals, text = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {change!r}.")
        settings[key.strip()] = _value(text.strip())
    return settings


def _value(text: str) -> Any:
    """TOML, or else a word or a list of words: they need no quotes, which a shell would take away."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text.startswith("[") and text.endswith("]"):
            return [_value(item.strip()) for item in text[1:-1].split(",")]
        return text


def _show(found: dict[str, Any], folder: Path) -> None:
    from mlrun import pipeline

    if parallel.world().is_root:
        print("\n".join(pipeline.summary(found)))
        print(f"Report: {folder / 'report.html'}")
