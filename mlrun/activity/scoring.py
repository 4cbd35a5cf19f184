"""A saved classifier's answer for every particle of some frames."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hpcsim.errors import InputError
from hpcsim.trajectory import Run
from mlrun.activity import sampling
from mlrun.activity.model import Classifier
from mlrun.representations.surroundings import pseudo_static
from mlrun.representations.surroundings.snapshots import Describer, numbered

_WINDOWS_AT_ONCE = 2000


@dataclass(frozen=True)
class Detections:
    number: int
    positions: np.ndarray  # (particles, dim), from the corner of the box
    types: np.ndarray | None  # None if the data has no species
    track: np.ndarray  # (particles,) ids; -1 for a detection that was not linked


@dataclass(frozen=True)
class Scores:
    """One entry for each particle of each frame, in their order."""

    probability: np.ndarray  # that it is active, at even odds beforehand; NaN for no answer
    edge: np.ndarray  # its features depend on what lies beyond an open edge
    out_of_domain: np.ndarray  # it, or its whole frame, is unlike the training data
    objections: dict[int, str]  # the frames that are unlike the training data, and why


def detections_in(run: Run, number: int) -> Detections:
    """The particles that are present. A run of a single species counts as having none."""
    positions = run.positions[number]
    present = np.flatnonzero(sampling.present(run, number))
    return Detections(number, positions[present], run.types[present] if run.types.any() else None, present)


def score(
    model: Classifier,
    frames: list[Detections],
    box: np.ndarray,
    periodic: bool | tuple[bool, ...],
    device: str,
    threads: int = 1,
) -> Scores:
    if len(box) != model.dim:
        raise InputError(f"The model was trained in {model.dim}D, and this data is {len(box)}D.")
    describer = Describer.on([frame.positions for frame in frames], box, periodic, device)
    answers, edges, strangers, tracks, objections = [], [], [], [], {}
    for frame in frames:
        with numbered([frame.number]):
            x, edge, strange, objection = _describe(model, frame, describer)
        if objection:
            objections[frame.number] = objection
        usable = ~edge & ~strange
        if model.features.frames == 1:
            answers.append(np.full(len(usable), np.nan, np.float32))
            answers[-1][usable] = model.trees.probability(x[usable], threads)
        else:
            answers.append(x)
            tracks.append(np.where(usable, frame.track, -1))
        edges.append(edge)
        strangers.append(strange)
    probability = np.concatenate(answers)
    if tracks:
        probability = _over_windows(model, probability, np.concatenate(tracks), threads)
    return Scores(probability, np.concatenate(edges), np.concatenate(strangers), objections)


def _describe(
    model: Classifier, frame: Detections, describer: Describer
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str | None]:
    """A frame's features (for a pseudo-static model, its cells), both flags, and any objection to it."""
    n, features, domain = len(frame.positions), model.features, model.domain
    if n == 0:
        return np.empty((0, len(domain.low)), np.float32), np.empty(0, bool), np.empty(0, bool), None
    species = features.species and frame.types is not None
    types = frame.types if species and frame.types is not None else np.zeros(n, np.int32)
    snapshot = frame.positions[None], types, np.ones((1, n), bool)
    cells = describer.describe("voronoi", *snapshot)
    edge = np.isnan(cells).any(axis=1)
    if objection := domain.objection(cells[~edge], species):
        return cells, edge, np.ones(n, bool), objection
    if features.species and not species and domain.high[-1] > 0:
        raise InputError(
            "The model needs each particle's species, and this data has none. Use the voronoi-no-species "
            "model that was saved beside it, or learn with `--set species=false`."
        )
    x = cells
    if features.frames == 1:
        x = features.join(
            [cells if part == "voronoi" else describer.describe(part, *snapshot) for part in features.parts]
        )
    return x, np.isnan(x).any(axis=1), domain.outliers(cells, species), None


def _over_windows(model: Classifier, cells: np.ndarray, track: np.ndarray, threads: int) -> np.ndarray:
    """Cut each track's usable frames into windows; a last, short one reaches back into the one before."""
    length = model.features.frames
    order = np.argsort(track, kind="stable")
    order = order[track[order] >= 0]
    _, first, which, count = np.unique(
        track[order], return_index=True, return_inverse=True, return_counts=True
    )
    long = count[which] >= length
    within = np.arange(len(order)) - first[which]
    start = first[which] + np.minimum(within // length * length, count[which] - length)
    starts, window = np.unique(start[long], return_inverse=True)
    answers = np.empty(len(starts))
    for at in range(0, len(starts), _WINDOWS_AT_ONCE):
        batch = slice(at, at + _WINDOWS_AT_ONCE)
        x = pseudo_static.statistics(cells[order[starts[batch, None] + np.arange(length)]])
        answers[batch] = model.trees.probability(model.features.join([x]), threads)
    probability = np.full(len(track), np.nan, np.float32)
    probability[order[long]] = answers[window]
    return probability
