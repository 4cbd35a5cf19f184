"""`score`: rank the built-in criteria and a user's own against the stored confusion curves."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import hpcsim
from hpcsim.errors import DataError
from hpcsim.measuring import choosing
from hpcsim.measuring.choosing import Wanted
from hpcsim.observables import registry
from hpcsim.study.melting import MeltingSettings
from mlrun.phases import evaluation
from mlrun.phases.empirical import Measure
from mlrun.phases.sweeps import Sweep, sweeps_along
from mlrun.results.melting import Evaluation, Melting
from mlrun.results.whole import Results


def score(folder: str | Path, criteria: Iterable[Wanted] | Wanted = ()) -> list[dict[str, Any]]:
    """The entries of `melting.evaluation` and one for each of `criteria`, best first. Nothing is trained.

    A criterion is the name of an observable, a function from a run to a number, or "file.py:function", which
    runs that file.
    """
    return [entry.model_dump() for entry in rank(folder, criteria)]


def rank(folder: str | Path, criteria: Iterable[Wanted] | Wanted) -> list[Evaluation]:
    melting = Results.read(folder).melting
    if melting is None:
        raise DataError(
            f"The results in {folder} have no confusion curves. They come from a [melting] study."
        )
    confusion = melting.confusion
    if evaluation.ceiling(confusion) is None:
        raise DataError(f"Confusion found no transition in {folder}, so there is nothing to score against.")

    ranking = {entry.name: entry for entry in melting.evaluation}
    wanted = choosing.listed(criteria)
    sweeps = _sweeps(folder, melting) if wanted else []
    observables = choosing.choose(wanted, [run for sweep in sweeps for run in sweep.runs]) if wanted else []
    for observable in observables:
        registry.check_number(observable)
    for each, observable in zip(wanted, observables, strict=True):
        measure = Measure.of(observable, MeltingSettings(**melting.settings), "auto")
        name = each if isinstance(each, str) else measure.name
        curves = [sweep.curve(np.array([measure.value(run) for run in sweep.runs])) for sweep in sweeps]
        label = measure.label if name in registry.OBSERVABLES else name
        ranking[name] = evaluation.evaluate(name, label, confusion, curves, measure.log)
    return evaluation.ranked(list(ranking.values()))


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
