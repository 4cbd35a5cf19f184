"""`score`: rank the built-in criteria and a user's own against the stored confusion curves."""

from __future__ import annotations

import runpy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
from hpcsim.errors import DataError, InputError
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun.phases import evaluation
from mlrun.phases.sweeps import Sweep, sweeps_along
from mlrun.results.melting import Evaluation, Melting
from mlrun.results.whole import Results

Function = Callable[[Run], float]


def score(
    folder: str | Path, criteria: Iterable[str | Function] | str | Function = ()
) -> list[dict[str, Any]]:
    """The entries of `melting.evaluation` and one for each of `criteria`, best first. Nothing is trained.

    A criterion is a function from a run to a number, or "file.py:function", which runs that file.
    """
    return [entry.model_dump() for entry in rank(folder, criteria)]


def rank(folder: str | Path, criteria: Iterable[str | Function] | str | Function) -> list[Evaluation]:
    melting = Results.read(folder).melting
    if melting is None:
        raise DataError(
            f"The results in {folder} have no confusion curves. They come from a [melting] study."
        )
    confusion = melting.confusion
    if evaluation.ceiling(confusion) is None:
        raise DataError(f"Confusion found no transition in {folder}, so there is nothing to score against.")

    ranking = list(melting.evaluation)
    wanted = [criteria] if isinstance(criteria, str) or callable(criteria) else list(criteria)
    functions = [
        (c, _load(c)) if isinstance(c, str) else (getattr(c, "__name__", repr(c)), c) for c in wanted
    ]
    sweeps = _sweeps(folder, melting) if functions else []
    for name, function in functions:
        curves = [
            sweep.curve(np.array([_call(name, function, run) for run in sweep.runs])) for sweep in sweeps
        ]
        ranking.append(evaluation.evaluate(name, name, confusion, curves))
    return evaluation.ranked(ranking)


def _sweeps(folder: str | Path, melting: Melting) -> list[Sweep]:
    """The data's sweeps, in the order of the stored curves."""
    dataset = hpcsim.Dataset(folder).without_failed()
    if melting.refinement and dataset.study:
        from mlrun.refinement import replay

        refined = replay(dataset.study, dataset.path, MeltingSettings(**melting.settings), "auto")
        found = [survey.sweep for survey in refined.surveys]
    else:
        found = sweeps_along(dataset, melting.along)
    by_data = {(sweep.label, int(sweep.frames.sum()), *sweep.points.tolist()): sweep for sweep in found}
    try:
        return [by_data[entry.label, entry.test_frames, *entry.points] for entry in melting.confusion]
    except KeyError:
        raise DataError(
            f"The data has changed since it was learnt. Run `hpcsim learn {folder}` again."
        ) from None


def _load(text: str) -> Function:
    path, _, name = text.rpartition(":")
    if not path or not name:
        raise InputError(f"A criterion is given as file.py:function, not as {text!r}.")
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        function = runpy.run_path(path).get(name)
    except Exception as error:
        raise InputError(f"{path} does not run: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{path} defines no function {name!r}.")
    return function


def _call(name: str, function: Function, run: Run) -> float:
    try:
        return float(function(run))
    except Exception as error:
        raise InputError(
            f"{name} must return one number for a run. On {run.name}: {type(error).__name__}: {error}"
        ) from error
