"""A mixture model's probability for each particle."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.formats import Tracks
from mlrun.activity import scoring
from mlrun.activity.model import Classifier
from mlrun.prediction.answer import Prediction
from mlrun.prediction.inputs import Request

_ADDED = ("probability", "edge", "out_of_domain")


@dataclass(frozen=True)
class _Scored:
    """One run's or table's frames, and the columns of all their particles in that order."""

    name: str
    frames: list[scoring.Detections]
    columns: dict[str, np.ndarray]
    objections: dict[int, str]


def predict(
    folder: Path,
    request: Request,
    paths: tuple[Path, Path] | None,
    active_fraction: float | None,
    device: str,
) -> Prediction:
    model, tracks = Classifier.load(folder), request.tracks()
    score = functools.partial(_score, model, active_fraction, device)
    if tracks is not None:
        chosen = request.chosen(len(tracks.rows))
        frames = [_frame_of_table(tracks, index) for index in chosen]
        scored = [score(str(request.source), frames, tracks.origin, tracks.box, False)]
        columns = _in_table_order(tracks, np.concatenate([tracks.rows[k] for k in chosen]), scored[0].columns)
    else:
        default = f"-{model.features.frames}:" if request.is_dataset else ":"
        scored = []
        for run in request.runs():
            frames = [scoring.detections_in(run, number) for number in request.chosen(run.frames, default)]
            scored.append(score(run.name, frames, getattr(run, "origin", 0.0), run.box, run.periodic))
        columns = {
            name: np.concatenate([part.columns[name] for part in scored]) for name in scored[0].columns
        }
        if request.is_dataset or len(scored) > 1:
            sizes = [len(part.columns["frame"]) for part in scored]
            columns = {"run": np.repeat(np.array([part.name for part in scored], object), sizes), **columns}

    prediction = Prediction(columns, _summary(model, scored, active_fraction))
    if paths:
        from mlrun.prediction import pictures  # Matplotlib is slow to load.

        if tracks is not None:
            tracks.write(paths[0], {name: columns[name] for name in _ADDED})
        else:
            prediction.write(paths[0])
        pictures.frame(paths[1], scored[0].name, scored[0].columns)
    return prediction


def _frame_of_table(tracks: Tracks, index: int) -> scoring.Detections:
    rows = tracks.rows[index]
    types = tracks.types[rows] if tracks.types is not None and len(tracks.type_names) > 1 else None
    number = int(tracks.frame_numbers[index])
    return scoring.Detections(number, tracks.positions[rows] - tracks.origin, types, tracks.track[rows])


def _score(
    model: Classifier,
    active_fraction: float | None,
    device: str,
    name: str,
    frames: list[scoring.Detections],
    origin: np.ndarray | float,
    box: np.ndarray,
    periodic: bool | tuple[bool, ...],
) -> _Scored:
    if len(frames) < model.features.frames:
        raise InputError(
            f"This pseudo-static model needs {model.features.frames} frames, and {name} gives {len(frames)}. "
            "Use a model with a shorter window, or one for single snapshots."
        )
    try:
        scores = scoring.score(model, frames, box, periodic, device, parallel.world().threads)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    probability = scores.probability
    if active_fraction is not None:  # Bayes' rule, from the even odds of training
        weighted = probability * active_fraction
        probability = weighted / (weighted + (1 - probability) * (1 - active_fraction))
    positions = np.concatenate([frame.positions for frame in frames]) + origin
    columns = {
        "frame": np.repeat([frame.number for frame in frames], [len(frame.track) for frame in frames]),
        "particle": np.concatenate([frame.track for frame in frames]),
        **dict(zip("xyz", positions.T, strict=False)),
        **dict(zip(_ADDED, (probability, scores.edge, scores.out_of_domain), strict=True)),
    }
    return _Scored(name, frames, columns, scores.objections)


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


def _summary(model: Classifier, scored: list[_Scored], active_fraction: float | None) -> tuple[str, ...]:
    probability, edge, strange = (np.concatenate([part.columns[name] for part in scored]) for name in _ADDED)
    frames, answered = sum(len(part.frames) for part in scored), ~np.isnan(probability)
    scores, trained = model.scores, model.trained_on
    lines = [
        f"Model: {model.features.name} features, trained at {trained.label}. On unseen data there: "
        f"balanced accuracy {scores.accuracy:.3f} +- {scores.error:.3f}, and precision "
        f"{scores.precision:.1%} at the true active fraction.",
        f"{len(probability):,} particles in {frames:,} frame{'s' * (frames > 1)}: {answered.sum():,} "
        f"answered, {strange.sum():,} out of domain, {(edge & ~strange).sum():,} at the edge.",
    ]
    if short := np.count_nonzero(~answered & ~edge & ~strange):
        lines.append(f"{short:,} are not on a track with {model.features.frames} usable frames.")
    if answered.any():
        odds = "even odds" if active_fraction is None else f"an active fraction of {active_fraction:g}"
        lines.append(f"{(probability > 0.5).sum():,} have a probability above 0.5, assuming {odds}.")
    objections = [(part.name, number, why) for part in scored for number, why in part.objections.items()]
    if objections:
        name, number, why = objections[0]
        lines.append(
            f"Out of domain: {len(objections):,} of {frames:,} frames are unlike the training data, and get "
            f"no probability. In frame {number} of {name}, {why}."
        )
    return tuple(lines)
