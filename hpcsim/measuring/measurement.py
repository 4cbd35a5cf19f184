"""From a data set to its tables."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from hpcsim import parallel
from hpcsim.errors import DataError, InputError
from hpcsim.measuring import choosing, tables
from hpcsim.measuring.choosing import Wanted
from hpcsim.measuring.points import StatePoint, state_points, varied
from hpcsim.measuring.rows import Progress, Row, measure_rows
from hpcsim.observables import settling
from hpcsim.observables.definition import Observable
from hpcsim.observables.lags import check_run
from hpcsim.observables.options import Options
from hpcsim.store import Dataset
from hpcsim.trajectory import Run

Source = str | os.PathLike[str] | Run | Iterable[Run]


def measure(source: Source, names: Wanted | Iterable[Wanted] | None = None, **options: Any) -> pd.DataFrame:
    """A row for each state point, with a column for each parameter, and NAME and NAME_error for each name.

    `source` is a folder, a `Dataset`, or runs. A name is that of an observable, a function from a run to a
    number or to one for each frame, or "file.py:function". A curve gives a row for each of its points.
    `options` are the fields of `hpcsim.observables.options.Options`. Under MPI, every rank gets the table.
    """
    task = Task.of(source, names, Options(**options))
    if len(abscissae := {each.abscissa: each.name for each in task.observables if each.abscissa}) > 1:
        curves = " and ".join(f"{name} (over {abscissa})" for abscissa, name in abscissae.items())
        raise InputError(f"One table cannot hold {curves}. Measure them in separate calls.")
    found = task.run()
    if parallel.world().is_root:
        for warning in found.warnings:
            warnings.warn(warning, stacklevel=2)
    table = found.table(task.observables)
    table.attrs["notes"] = found.warnings + found.notes
    return table


@dataclass(frozen=True)
class Task:
    """What to measure, checked before any work."""

    points: list[StatePoint]
    observables: list[Observable]
    options: Options
    cache: Path | None
    notes: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, source: Source, names: Wanted | Iterable[Wanted] | None, options: Options) -> Task:
        """Collective."""
        data = Dataset(source) if isinstance(source, str | os.PathLike) else source
        notes: list[str] = []
        left_out: list[str] = []
        settle, cache = False, None
        if isinstance(data, Dataset):
            settle = bool(data.study and data.study.melting and data.study.melting.tolerance)
            cache, runs = data.path / "cache" / "measure", _usable(data, settle, notes, left_out)
        else:
            runs = [check_run(run) for run in (data if isinstance(data, Iterable) else [data])]
        if not runs:
            raise DataError(" ".join(["There are no runs to measure.", *left_out]))
        points = state_points(runs, settle)
        observables = choosing.choose(choosing.listed(names), [run for each in points for run in each.runs])
        return cls(points, observables, options, cache, notes, left_out)

    def run(self, progress: Progress | None = None) -> Measurement:
        """Collective."""
        rows = measure_rows(self.points, self.observables, self.options, self.cache, progress)
        if not any(row.estimates for row in rows):
            name, why = next(iter(rows[0].problems.items()))
            raise InputError(f"{name} cannot be measured: {why}.")
        parameters = varied(self.points)
        notes = self.notes + tables.notes_on(rows, self.observables, parameters)
        return Measurement(
            rows, self.observables, parameters, notes, self.warnings + tables.warnings_on(rows, parameters)
        )


@dataclass(frozen=True)
class Measurement:
    rows: list[Row]
    observables: list[Observable]
    parameters: list[str]  # those that differ between rows
    notes: list[str]
    warnings: list[str]

    def table(self, observables: Sequence[Observable]) -> pd.DataFrame:
        return tables.table_of(self.rows, observables, self.parameters)

    def tables(self) -> dict[str, pd.DataFrame]:
        """By the name of its file: one with all the numbers, and one for each curve."""
        scalars = [each for each in self.observables if each.abscissa is None]
        curves = {
            f"measure-{each.name}.csv": self.table([each]) for each in self.observables if each.abscissa
        }
        return {"measure.csv": self.table(scalars), **curves} if scalars else curves


def _usable(dataset: Dataset, settle: bool, notes: list[str], left_out: list[str]) -> list[Run]:
    """The runs that can be averaged. Says what is left out."""
    runs: list[Run] = list(dataset.without_failed())
    if failed := [run.name for run in dataset if run.name in dataset.failed]:
        left_out.append(f"Runs that failed are left out: {len(failed)}, such as {failed[0]}.")
    if not dataset.finished:
        notes.append("The data set is not finished. These are the frames that it has so far.")
    if settle:
        notes.append(
            "The study has a tolerance, so the frames in which each run was still settling are left out."
        )
        if short := [run.name for run in runs if run.frames < settling.BLOCKS]:
            left_out.append(f"Runs too short to have settled are left out: {len(short)}, such as {short[0]}.")
        runs = [run for run in runs if run.frames >= settling.BLOCKS]
    return runs
