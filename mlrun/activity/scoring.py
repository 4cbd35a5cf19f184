"""A saved classifier's answer for every particle of a sample, and for the sample as a whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from hpcsim.errors import InputError
from mlrun.activity.assessment import ConditionsFit, assess
from mlrun.activity.domain import too_few
from mlrun.activity.model import Classifier
from mlrun.activity.movie import Detections, Footage
from mlrun.activity.rates import adding_up_to, expected_rates
from mlrun.results.mixture import Sample

_RAREST = 1e-4  # the least share of either kind that is ever assumed


@dataclass(frozen=True)
class ParticleAnswers:
    """Arrays have an entry for each particle of each frame, in their order."""

    probability: np.ndarray  # that it is active; NaN for no answer
    edge: np.ndarray  # its features depend on what lies beyond the field
    out_of_domain: np.ndarray  # it, or its whole frame, is unlike the training data
    objections: dict[int, str]  # the frames that are unlike the training data, and why
    sample: Sample | None  # None if no particle is answered


def score(
    model: Classifier,
    name: str,
    frames: Sequence[Detections],
    periodic: bool | tuple[bool, ...],
    device: str,
    active_fraction: float | None = None,
    threads: int = 1,
) -> ParticleAnswers:
    """Probabilities assume `active_fraction`; by default the sample's own, or failing that the training's."""
    if len(frames[0].box) != model.dim:
        raise InputError(f"The model was trained in {model.dim}D, and this data is {len(frames[0].box)}D.")
    features, calibration = model.features, model.calibration
    species = features.species and all(frame.types is not None for frame in frames)
    movie = Footage(frames, periodic, device, threads)
    objections, estimate = _judge(model, movie, species)
    if len(objections) < len(frames) and features.species and not species and model.domain.has_species:
        raise InputError(
            "The model needs each particle's species, and this data has none. Use the voronoi-no-species "
            "model that was saved beside it, or learn with `--set species=false`."
        )
    domain = (
        replace(model.domain, low=calibration.low, high=calibration.high) if calibration else model.domain
    )
    strange = domain.outliers(movie.cells, species)
    for index in objections:
        strange[movie.rows[index]] = True
    usable = movie.inner & ~strange

    (ratio,) = movie.log_odds([model.trees], features, usable)
    edge = ~movie.inner | (usable & np.isnan(ratio) & (features.frames == 1))
    reasons = {frames[index].number: why for index, why in objections.items()}
    answered = ~np.isnan(ratio)
    if not answered.any():
        return ParticleAnswers(ratio, edge, strange, reasons, None)
    if calibration and estimate:
        ratio = calibration.log_ratio(ratio, movie, features.frames, usable, estimate.point)

    interval = estimate.interval if estimate else None
    share = estimate.values["fraction"] if estimate and interval else None
    guess = share if share is not None else active_fraction or model.trained_on.base_rate
    likeliest = float(np.clip(guess, _RAREST, 1 - _RAREST))
    assumed = active_fraction or likeliest
    probability = special.expit(ratio + special.logit(assumed)).astype(np.float32)
    odds = ratio[answered] + special.logit(likeliest)
    rates = expected_rates(odds if interval else adding_up_to(likeliest, odds), probability[answered] > 0.5)
    faults = estimate.values if estimate else {}
    sample = Sample(
        name=name,
        active_fraction=share,
        interval=interval,
        assumed=assumed,
        noise=faults.get("noise"),
        missed=faults.get("missed"),
        strays=faults.get("strays"),
        **dict(rates),
    )
    return ParticleAnswers(probability, edge, strange, reasons, sample)


def _judge(model: Classifier, movie: Footage, species: bool) -> tuple[dict[int, str], ConditionsFit | None]:
    """Objections by each frame's place in the movie, and the conditions of the other frames."""
    objections = {}
    for index, rows in enumerate(movie.rows):
        cells = movie.cells[rows][movie.inner[rows]]
        why = too_few(cells) or model.domain.objection(cells, species, shapes=model.calibration is None)
        if why:
            objections[index] = why
    if model.calibration is None:
        return objections, None
    others = [index for index in range(len(movie.frames)) if index not in objections]
    more, estimate = assess(model.calibration.conditions, model.calibration.knots, movie, others)
    return dict(sorted((objections | more).items())), estimate
