"""A melting criterion's probability for each frame."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from hpcsim.errors import require
from hpcsim.trajectory import Frames, Run
from mlrun.prediction.answer import Prediction
from mlrun.prediction.inputs import Request


def predict(folder: Path, request: Request, paths: tuple[Path, Path] | None, device: str) -> Prediction:
    require("torch", extra="networks")
    from mlrun.phases import criterion

    runs = request.runs()
    chosen = [request.chosen(run.frames) for run in runs]
    answers = criterion.apply(folder, map(_only, runs, chosen), device)
    probability, phase = np.concatenate([answer.probability for answer in answers]), answers[0].phases[1]
    columns = {
        "run": np.repeat(np.array([run.name for run in runs], object), [len(numbers) for numbers in chosen]),
        "frame": np.concatenate(chosen),
        "probability": probability,
        "out_of_domain": np.isnan(probability),
    }
    lines = [f"Mean probability that a frame is {phase}:"]
    for answer in answers:
        known = answer.probability[~np.isnan(answer.probability)]
        mean = f"{known.mean():.3f}" if len(known) else "none"
        lines.append(
            f"  {answer.name}: {mean}" + (f". Out of domain: {answer.problem}." if answer.problem else "")
        )
    prediction = Prediction(columns, tuple(lines))
    if paths:
        from mlrun.prediction import pictures  # Matplotlib is slow to load.

        prediction.write(paths[0])
        series = [(a.name, numbers, a.probability) for a, numbers in zip(answers, chosen, strict=True)]
        pictures.series(paths[1], phase, series)
    return prediction


def _only(run: Run, numbers: np.ndarray) -> Run:
    """The run's geometry, with only these frames."""
    part = Run()
    part.name, part.params, part.box, part.periodic = run.name, run.params, run.box, run.periodic
    shape = (len(numbers), run.n, run.dim)
    part.positions = Frames(shape, run.positions.dtype, lambda at: run.positions[numbers[at]])
    return part
