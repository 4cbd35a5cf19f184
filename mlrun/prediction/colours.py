"""A saved model's probability for each particle, as colours for `hpcsim.show`."""

from __future__ import annotations

import logging
import os
from pathlib import Path

import numpy as np

from hpcsim.trajectory import Run
from hpcsim.views.colours import Colouring, probability
from mlrun.prediction.inputs import find_model


def colouring(model: str | os.PathLike[str], device: str = "auto") -> Colouring:
    """For the `color` of `hpcsim.show` and `draw_frame`. `model` is a folder under a data set's models/.

    A mixture model gives the probability of being active, and a melting criterion that of its second phase.
    Particles that `predict` leaves without an answer stay white.
    """
    folder, kind = find_model(model)
    return _activity(folder, device) if kind == "trees" else _phase(folder, device)


def _phase(folder: Path, device: str) -> Colouring:
    from mlrun.prediction import phases

    model, told = phases.load(folder, device, by_particle=True), set[str]()

    def values(run: Run, frame: int) -> np.ndarray:
        (answers,) = model.answer(run, np.array([frame]))
        assert answers.particles is not None
        _explain(told, run, frame, answers.problems[0])
        return answers.particles[0]

    return probability(model.card.phases[1], values)


def _activity(folder: Path, device: str) -> Colouring:
    from mlrun.activity.model import Classifier
    from mlrun.activity.movie import detections_in
    from mlrun.prediction import particles

    model, told = Classifier.load(folder), set[str]()
    fractions: dict[str, float | None] = {}  # Estimated once a run, or a movie's colours would flicker.

    def values(run: Run, frame: int) -> np.ndarray:
        particles.need_tracks(model, run)
        first = max(0, frame + 1 - model.features.frames)
        window = [detections_in(run, k) for k in range(first, min(first + model.features.frames, run.frames))]
        found = particles.answers_for(model, fractions.get(run.name), device, run.name, window, run.periodic)
        _explain(told, run, frame, found.objections.get(frame))
        if found.sample:
            fractions[run.name] = found.sample.assumed
        start, rows = sum(len(each.track) for each in window[: frame - first]), window[frame - first].track
        answer = np.full(run.n, np.nan)
        answer[rows] = found.probability[start : start + len(rows)]
        return answer

    return probability("active", values)


def _explain(told: set[str], run: Run, frame: int, objection: str | None) -> None:
    """Say why a frame has no colours, once for each run."""
    if objection and run.name not in told:
        told.add(run.name)
        logging.getLogger("hpcsim").warning(
            "Frame %d of %s is left white, as %s.", frame, run.name, objection
        )
