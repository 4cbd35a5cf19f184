"""`score`: rank the built-in criteria and a user's own against the stored confusion curves."""

from __future__ import annotations

import runpy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
from hpcsim.errors import DataError, InputError
from hpcsim.trajectory import Run
from mlrun import results
from mlrun.phases import evaluation, groups, measures

Function = Callable[[Run], float]


def score(
    folder: str | Path, criteria: Iterable[str | Function] | str | Function = ()
) -> list[dict[str, Any]]:
    """The entries of `melting.evaluation` and one for each of `criteria`, best first. Nothing is trained.

    A criterion is a function from a run to a number, or "file.py:function", which runs that file.
    """
    melting = results.read(folder).get("melting")
    if melting is None:
        raise DataError(
            f"The results in {folder} have no confusion curves. They come from a [melting] study."
        )
    confusion = melting["confusion"]
    if evaluation.ceiling(confusion) is None:
        raise DataError(f"Confusion found no transition in {folder}, so there is nothing to score against.")

    ranking = list(melting["evaluation"])
    wanted = [criteria] if isinstance(criteria, str) or callable(criteria) else list(criteria)
    functions = [
        (c, _load(c)) if isinstance(c, str) else (getattr(c, "__name__", repr(c)), c) for c in wanted
    ]
    sweeps = _sweeps(folder, melting) if functions else []
    for name, function in functions:
        curves = [
            measures.curve(group, np.array([_call(name, function, run) for run in group.runs]))
            for group in sweeps
        ]
        ranking.append({"name": name, "label": name, **evaluation.evaluate(confusion, curves)})
    return results.plain(evaluation.ranked(ranking))


def _sweeps(folder: str | Path, melting: dict[str, Any]) -> list[groups.Group]:
    """The data's sweeps, in the order of the stored curves."""
    found = groups.group_runs(list(hpcsim.Dataset(folder).without_failed()), melting["along"])
    by_data = {(group.label, int(group.frames.sum()), *group.points.tolist()): group for group in found}
    try:
        return [by_data[e["label"], e["test_frames"], *e["points"]] for e in melting["confusion"]]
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
