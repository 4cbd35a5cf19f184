"""The runs that a user means by a data set, files, arrays or runs."""

import os
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.formats.reading import names_files, paths_of, read, read_options, read_runs
from hpcsim.store.dataset import Dataset, label_of
from hpcsim.trajectory import Run

AnyRuns = Any  # a data set or its folder; what `hpcsim.read` takes; a run, or a list of runs
_MOST_LISTED = 30  # values of a parameter


def is_dataset(source: AnyRuns) -> bool:
    return (
        user_path(source).is_dir() if isinstance(source, str | os.PathLike) else isinstance(source, Dataset)
    )


def runs_of(
    source: AnyRuns, where: Mapping[str, Any], options: Mapping[str, Any], join: bool | None = None
) -> list[Run]:
    """At least one run. `where` selects among those of a data set, and `options` are for reading files."""
    if not is_dataset(source):
        if where:
            raise InputError("where selects among the runs of a data set, and this input is not one.")
        if names_files(source):
            return [*read_runs(paths_of(source), read_options(options), join)]
        if isinstance(source, np.ndarray | dict):
            return [read(source, **options)]
    if options:
        raise InputError(f"{', '.join(options)}: these options are for files, not for runs or data sets.")
    if is_dataset(source):
        return matching(source if isinstance(source, Dataset) else Dataset(source), where)
    runs = [source] if isinstance(source, Run) else list(source)
    if not runs:
        raise InputError("There is no run with frames.")
    return runs


def matching(dataset: Dataset, where: Mapping[str, Any]) -> list[Run]:
    """The runs with these values. If there is none, the error says which values there are."""
    if not dataset:
        raise InputError(f"No run in {dataset.path} has frames yet.")
    for name, wanted in where.items():
        if not (narrower := dataset.select(**{name: wanted})):
            values = {label_of(run, name) for run in dataset}
            rising = sorted(
                values, key=lambda value: (0, value) if isinstance(value, Real) else (1, str(value))
            )
            listed = [f"{value:.12g}" if isinstance(value, float) else str(value) for value in rising]
            choices = ", ".join(listed[:_MOST_LISTED]) + (", ..." if len(listed) > _MOST_LISTED else "")
            raise InputError(f"No run in {dataset.path} matches. {name} is one of {choices}.")
        dataset = narrower
    return list(dataset)
