"""The commands `run`, `learn` and `score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hpcsim import parallel
from hpcsim.cli.arguments import DeviceOption, FolderArgument, StudyArgument, settings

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

    _show(mlrun.run(study, output, device, settings(changes)), output)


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

    _show(mlrun.learn(folder, device, settings(changes), method), folder)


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


def _show(found: dict[str, Any], folder: Path) -> None:
    from mlrun import pipeline

    if parallel.world().is_root:
        print("\n".join(pipeline.summary(found)))
        print(f"Report: {folder / 'report.html'}")
