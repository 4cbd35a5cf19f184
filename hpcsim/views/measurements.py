"""The page that `hpcsim measure` writes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import hpcsim
from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.views.names import heading, spelled, symbol, unit, values_of, words
from hpcsim.views.page import ABSENT, Chapter, Page, Section, Table, measured
from hpcsim.views.plots import Plot
from hpcsim.views.style import styled
from hpcsim.views.tables import PlottedTable, curves_of, default_axes, map_of

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_OPEN, _MOST_LISTED = 16, 500  # rows of the table


@styled()
def write_measurements(
    path: str | os.PathLike[str],
    tables: Sequence[DataFrame],
    *,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> Path:
    """Write a page of tables from `hpcsim.measure`, with each figure also in figures/ beside it."""
    path, sweeps = user_path(path), [PlottedTable(table) for table in tables if len(table)]
    numbers = Section("Values", [_values(sweep) for sweep in sweeps if not sweep.abscissa])
    figures = [_section(sweep, name) for sweep in sweeps for name in sweep.measured]
    chapter = Chapter("", _scope(sweeps[0]) if sweeps else [], warnings, [numbers, *figures], notes)
    about = (
        f"Measured by hpcsim {hpcsim.__version__}. Every number here is in the CSV files beside this page."
    )
    page = Page(f"Measurements of {path.resolve().parent.name}", about, [chapter])
    return page.write(path, f".written-{path.stem}")


def _scope(sweep: PlottedTable) -> list[str]:
    """The range of each parameter that varies."""
    return [
        f"{heading(name)}: {values_of(sweep.table[name].unique().tolist())}." for name in sweep.parameters
    ]


def _section(sweep: PlottedTable, name: str) -> Section:
    """A map hides the errors, so the curves through it follow."""
    axes, parts = default_axes(sweep), list[Plot | Table | str]()
    try:
        if not np.isfinite(sweep.table[name].to_numpy(float)).any():
            parts.append("It has no value at any state point.")
        elif axes:
            if len(axes) == 2:
                parts.append(map_of(sweep, name, *axes))
            parts.append(curves_of(sweep, name, axes[-1]))
    except InputError as error:  # too many panels
        parts.append(str(error))
    return Section(heading(name), parts)


def _values(sweep: PlottedTable) -> Table:
    def cell(row: dict[str, float], name: str) -> str:
        value, error = row[name], row[f"{name}_error"]
        return measured(value, error if np.isfinite(error) else None) if np.isfinite(value) else ABSENT

    names, rows = sweep.measured, sweep.table.head(_MOST_LISTED).to_dict("records")
    where = [name for name in sweep.table if name in sweep.parameters]
    caption = "Errors are one standard error. "
    for name in names:
        if symbol(name) != words(name):
            in_units = f" ({unit(name)})" if unit(name) else ""
            caption += f"{symbol(name)}: {words(name)}{in_units}. "
    if len(sweep.table) > len(rows):
        caption += f"These are the first {len(rows)} of {len(sweep.table):,} rows."
    cells = [[*(spelled(row[name]) for name in where), *(cell(row, name) for name in names)] for row in rows]
    title = "At each state point" if where else "At the one state point"
    return Table(title, [*map(symbol, (*where, *names))], cells, caption, folded=len(rows) > _MOST_OPEN)
