"""A mixture model's probability for each particle."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.formats import Tracks
from hpcsim.formats.track_run import TrackRun
from hpcsim.trajectory import Run
from mlrun.activity import scoring
from mlrun.activity.model import Classifier
from mlrun.activity.movie import Detections, detections_in
from mlrun.prediction.answer import Prediction
from mlrun.prediction.inputs import PredictionInput
from mlrun.prediction.particle_summary import summary
from mlrun.results.mixture import Sample

_ADDED = ("probability", "edge", "out_of_domain")


@dataclass(frozen=True)
class _Scored:
    """One run's or table's frames, and the columns of all their particles in that order."""

    name: str
    frames: list[Detections]
    columns: dict[str, np.ndarray]
    objections: dict[int, str]
    sample: Sample | None


def predict(
    folder: Path,
    request: PredictionInput,
    paths: tuple[Path, Path] | None,
    active_fraction: float | None,
    device: str,
) -> Prediction:
    model, table = Classifier.load(folder), request.table()
    score = functools.partial(_score, model, active_fraction, device)
    if table is not None:
        rows = [table.rows[number] for number in request.chosen(table.frames)]
        scored = [score(table.name, [_frame_of_table(table, some) for some in rows], table.origin, False)]
        columns = _in_table_order(table.tracks, np.concatenate(rows), scored[0].columns)
    else:
        default = f"-{model.features.frames}:" if request.is_dataset else ":"
        scored = []
        for run in request.runs:
            need_tracks(model, run)
            frames = [_frame_of_run(run, number) for number in request.chosen(run.frames, default)]
            scored.append(score(run.name, frames, getattr(run, "origin", 0.0), run.periodic))
        columns = {
            name: np.concatenate([part.columns[name] for part in scored]) for name in scored[0].columns
        }
        if request.is_dataset or len(scored) > 1:
            sizes = [len(part.columns["frame"]) for part in scored]
            columns = {"run": np.repeat(np.array([part.name for part in scored], object), sizes), **columns}

    prediction = _prediction(model, scored, columns)
    if paths:
        from mlrun.prediction import pictures  # Matplotlib is slow to load.

        if table is not None:
            table.tracks.write(paths[0], {name: columns[name] for name in _ADDED})
        else:
            prediction.write(paths[0])
        pictures.frame(paths[1], scored[0].name, scored[0].columns)
    return prediction


def _frame_of_run(run: Run, index: int) -> Detections:
    """Under the source's own step and ids."""
    frame = detections_in(run, index)
    number = index if run.steps is None else int(run.steps[index])
    return replace(frame, number=number, track=frame.track if run.ids is None else run.ids[frame.track])


def _frame_of_table(table: TrackRun, rows: np.ndarray) -> Detections:
    tracks, columns = table.tracks, table.column_of_row[rows]
    types = table.types[columns] if len(table.type_names) > 1 else None
    positions = tracks.positions[rows] - table.origin
    return Detections(int(tracks.frame[rows[0]]), positions, table.box, types, table.ids[columns])


def need_tracks(model: Classifier, run: Run) -> None:
    if model.features.frames > 1 and not run.tracked:
        raise InputError(f"A pseudo-static model follows particles, and those of {run.name} have no ids.")


def answers_for(
    model: Classifier,
    active_fraction: float | None,
    device: str,
    name: str,
    frames: list[Detections],
    periodic: bool | tuple[bool, ...],
) -> scoring.ParticleAnswers:
    if len(frames) < model.features.frames:
        raise InputError(
            f"This pseudo-static model needs {model.features.frames} frames, and {name} gives {len(frames)}. "
            "Use a model with a shorter window, or one for single snapshots."
        )
    try:
        return scoring.score(model, name, frames, periodic, device, active_fraction, parallel.world().threads)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _score(
    model: Classifier,
    active_fraction: float | None,
    device: str,
    name: str,
    frames: list[Detections],
    origin: np.ndarray | float,
    periodic: bool | tuple[bool, ...],
) -> _Scored:
    found = answers_for(model, active_fraction, device, name, frames, periodic)
    positions = np.concatenate([frame.positions for frame in frames]) + origin
    columns = {
        "frame": np.repeat([frame.number for frame in frames], [len(frame.track) for frame in frames]),
        "particle": np.concatenate([frame.track for frame in frames]),
        **dict(zip("xyz", positions.T, strict=False)),
        **dict(zip(_ADDED, (found.probability, found.edge, found.out_of_domain), strict=True)),
    }
    return _Scored(name, frames, columns, found.objections, found.sample)


def _in_table_order(tracks: Tracks, rows: np.ndarray, found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One entry for every row of the user's table; those of frames not chosen have no answer and no flag."""
    columns = {
        "frame": tracks.frame,
        "particle": tracks.track,
        **dict(zip("xyz", tracks.positions.T, strict=False)),
    }
    for name in _ADDED:
        columns[name] = np.full(len(tracks), np.nan if name == "probability" else False, found[name].dtype)
        columns[name][rows] = found[name]
    return columns


def _prediction(model: Classifier, scored: list[_Scored], columns: dict[str, np.ndarray]) -> Prediction:
    answers = {name: np.concatenate([part.columns[name] for part in scored]) for name in _ADDED}
    frames, samples = sum(len(part.frames) for part in scored), tuple(p.sample for p in scored if p.sample)
    objections = [(part.name, number, why) for part in scored for number, why in part.objections.items()]
    return Prediction(columns, summary(model, answers, frames, samples, objections), samples)
