"""Rows as DataFrames and CSV files, and what a reader of them should know."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hpcsim.files import replacing, spreadsheet_cell
from hpcsim.measuring.grouping import label
from hpcsim.measuring.rows import Row
from hpcsim.observables.definition import Observable

_FEW_SAMPLES = 4  # independent ones, below which an error is itself little more than a guess
_NAMED_POINTS = 3


def table_of(rows: Sequence[Row], observables: Sequence[Observable], varied: Sequence[str]) -> pd.DataFrame:
    """A row for each state point, or for each of its points on the one abscissa that the curves share."""
    abscissa = next((observable.abscissa for observable in observables if observable.abscissa), None)
    measured = [name for each in observables for name in (each.name, f"{each.name}_error")]
    own = ["replicas", "frames", *([abscissa] if abscissa else []), *measured]
    names = dict.fromkeys(name for row in rows for name in row.point.where)
    column_of = {name: f"{name}_parameter" if name in own else name for name in names}

    records: list[dict[str, Any]] = []
    for row in rows:
        shared = {column_of[name]: value for name, value in row.point.where.items()}
        shared |= {"replicas": len(row.point.runs), "frames": sum(run.frames for run in row.point.runs)}
        along: dict[float, dict[str, float]] = {}
        for observable in observables:
            if (found := row.estimates.get(observable.name)) is None:
                continue
            name, error = observable.name, f"{observable.name}_error"
            if observable.abscissa is None:
                shared |= {name: float(found.value), error: float(found.error)}
                continue
            for x, value, spread in zip(found.x, found.value, found.error, strict=True):
                along.setdefault(float(f"{x:.12g}"), {}).update({name: value, error: spread})
        records += [{**shared, str(abscissa): x, **along[x]} for x in sorted(along)] or [shared]

    table = pd.DataFrame(records, columns=[*column_of.values(), *own]).astype(dict.fromkeys(measured, float))
    table.attrs = {"parameters": [column_of[name] for name in varied], "abscissa": abscissa}
    return table


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        lines = [table.columns, *table.itertuples(index=False, name=None)]
        csv.writer(file).writerows(map(spreadsheet_cell, line) for line in lines)


def warnings_on(rows: Sequence[Row], varied: Sequence[str]) -> list[str]:
    """About numbers that are there but may mislead."""
    if not (drifting := [row for row in rows if row.drift]):
        return []
    return [
        f"Runs were still changing at {_places(drifting, rows, varied)}, so their averages are not those of "
        f"a steady state. In the first, {drifting[0].drift}."
    ]


def notes_on(rows: Sequence[Row], observables: Sequence[Observable], varied: Sequence[str]) -> list[str]:
    """About gaps in the table, and errors that are themselves uncertain."""
    notes = []
    for name in (observable.name for observable in observables):
        if lacking := [row for row in rows if name in row.problems]:
            notes.append(
                f"Runs give no {name} at {_places(lacking, rows, varied)}: {lacking[0].problems[name]}."
            )
    flaws = {
        "The frames do not determine": lambda found: np.isnan(found.value),
        "There are too few frames or replicas for an error of": lambda found: (
            np.isnan(found.error) and not np.isnan(found.value)
        ),
        f"The error is rough, from under {_FEW_SAMPLES} independent samples, for": lambda found: (
            round(found.freedom + 1.0, 6) < _FEW_SAMPLES
        ),
    }
    scalars = [observable.name for observable in observables if observable.abscissa is None]
    for sentence, test in flaws.items():
        counts = {
            name: sum(bool(test(row.estimates[name])) for row in rows if name in row.estimates)
            for name in scalars
        }
        if listed := ", ".join(f"{name} at {count}" for name, count in counts.items() if count):
            notes.append(f"{sentence} {listed} of {len(rows)} state points.")
    return notes


def _places(some: Sequence[Row], rows: Sequence[Row], varied: Sequence[str]) -> str:
    if len(some) == len(rows):
        return "every state point"
    named = [label({name: row.point.where.get(name) for name in varied}) for row in some[:_NAMED_POINTS]]
    more = "; ..." if len(some) > _NAMED_POINTS else ""
    return f"{len(some)} of {len(rows)} state points ({'; '.join(named)}{more})"
