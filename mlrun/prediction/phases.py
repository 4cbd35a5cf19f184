"""A melting criterion's probability for each frame, or for each particle."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np

from hpcsim.errors import InputError
from hpcsim.trajectory import Run
from mlrun.phases import criterion
from mlrun.prediction.answer import Prediction
from mlrun.prediction.inputs import PredictionInput

Columns = dict[str, np.ndarray]


def load(folder: Path, device: str, by_particle: bool) -> criterion.SavedCriterion:
    model = criterion.load(folder, device)
    if by_particle and model.card.image is not None:
        raise InputError(
            "A criterion on images answers only for whole frames. Learn with the default network."
        )
    return model


def predict(
    folder: Path, request: PredictionInput, paths: tuple[Path, Path] | None, by_particle: bool, device: str
) -> Prediction:
    model = load(folder, device, by_particle)
    phase, runs = model.card.phases[1], request.runs
    tables, lines = [], [f"Mean probability that a frame is {phase}:"]
    for run in runs:
        parts, probability, problems = [], [], []
        frames = request.chosen(run.frames)
        for answers in model.answer(run, frames):
            these, frames = np.split(frames, [len(answers.frames)])
            parts.append((_particle_rows if by_particle else _frame_rows)(run, these, answers))
            probability += answers.frames.tolist()
            problems += answers.problems
        tables.append(_joined(parts))
        lines.append(f"  {run.name}: {_outcome(np.array(probability), problems)}")

    names = np.repeat(np.array([run.name for run in runs], object), [len(table["frame"]) for table in tables])
    prediction = Prediction({"run": names, **_joined(tables)}, tuple(lines))
    if paths:
        from mlrun.prediction import pictures  # Matplotlib is slow to load.

        prediction.write(paths[0])
        if by_particle:
            pictures.frame(paths[1], runs[0].name, tables[0], phase)
        else:
            series = [
                (run.name, table["frame"], table["probability"])
                for run, table in zip(runs, tables, strict=True)
            ]
            pictures.series(paths[1], phase, series)
    return prediction


def _frame_rows(run: Run, frames: np.ndarray, answers: criterion.Answers) -> Columns:
    numbers = frames if run.steps is None else run.steps[frames]
    return {"frame": numbers, "probability": answers.frames, "out_of_domain": np.isnan(answers.frames)}


def _particle_rows(run: Run, frames: np.ndarray, answers: criterion.Answers) -> Columns:
    assert answers.particles is not None and answers.edge is not None
    positions = run.positions[frames]
    frame, row = np.nonzero(np.isfinite(positions).all(axis=2))
    probability, edge = answers.particles[frame, row], answers.edge[frame, row]
    return {
        "frame": _frame_rows(run, frames, answers)["frame"][frame],
        "particle": row if run.ids is None else run.ids[row],
        **dict(zip("xyz", (positions[frame, row] + getattr(run, "origin", 0.0)).T, strict=False)),
        "probability": probability,
        "edge": edge,
        "out_of_domain": np.isnan(probability) & ~edge,
        "frame_probability": answers.frames[frame],
    }


def _joined(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _outcome(probability: np.ndarray, problems: list[str | None]) -> str:
    known = probability[~np.isnan(probability)]
    text = f"{known.mean():.3f}" if len(known) else "none"
    for problem, _ in Counter(filter(None, problems)).most_common(1):
        text += (
            f". Out of domain: {len(probability) - len(known)} of {len(probability)} frames, as {problem}."
        )
    return text
