"""Figures of a table of measurements: curves over one parameter, and maps over two."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, LogNorm, Normalize, SymLogNorm
from matplotlib.figure import Figure

from hpcsim.errors import InputError
from hpcsim.observables.registry import ABSCISSAE, OBSERVABLES
from hpcsim.schema import suggest
from hpcsim.views.names import abscissa_label, heading, plain, quantity, spelled, state, symbol, unit
from hpcsim.views.panels import Panel, floats, is_geometric
from hpcsim.views.plots import Plot, file_stem
from hpcsim.views.style import INK, ramp, styled

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_PANELS = 24
_MOST_NAMED = 8  # curves in a legend; more get a colour bar
_MOST_MARKED = 60  # points on a curve
_MARKERS = "os^vD<>p"
_COUNTS = ("replicas", "frames")  # columns that are neither parameters nor measured
_LABELS = ("stage", "start", "replica")  # parameters that are no axis


@dataclass(frozen=True, eq=False)
class PlottedTable:
    """A table, and the part that each of its columns plays. A table read back from its CSV file will do."""

    table: DataFrame

    @property
    def measured(self) -> list[str]:
        return [name for name in self.table if f"{name}_error" in self.table]

    @property
    def abscissa(self) -> str | None:
        """The column that a curve such as g(r) runs over."""
        of_curves = (OBSERVABLES[name].abscissa for name in self.measured if name in OBSERVABLES)
        name = self.table.attrs.get("abscissa") or next(filter(None, of_curves), None)
        return name if name in self.table else None

    @property
    def parameters(self) -> list[str]:
        """Those that vary, the one with most values first, less those that go in step with another."""
        taken = {*self.measured, *(f"{name}_error" for name in self.measured), *_COUNTS, self.abscissa}
        names = self.table.attrs.get("parameters") or [name for name in self.table if name not in taken]
        counts = {name: self.table[name].nunique(dropna=False) for name in names if name in self.table}
        kept: list[str] = []
        for name in sorted(counts, key=lambda name: (not self.is_axis(name), -counts[name])):
            follows = any(counts[name] == counts[k] == self._combinations([k, name]) for k in kept)
            if counts[name] > 1 and not follows:
                kept.append(name)
        return kept

    @property
    def axes(self) -> list[str]:
        return [name for name in self.parameters if self.is_axis(name)]

    def is_axis(self, name: str) -> bool:
        return name not in _LABELS and self.table[name].dtype.kind in "iuf" and self.table[name].notna().all()

    def _combinations(self, names: list[str]) -> int:
        return len(self.table[names].drop_duplicates())

    def split(self, names: Sequence[str]) -> list[tuple[dict[str, Any], PlottedTable]]:
        """The rows at each combination of these parameters, in rising order."""
        if not names:
            return [({}, self)]
        groups = self.table.groupby(list(names), dropna=False)
        return [(dict(zip(names, values, strict=True)), PlottedTable(rows)) for values, rows in groups]

    def errors(self, name: str) -> np.ndarray | None:
        return floats(self.table[f"{name}_error"]) if f"{name}_error" in self.table else None


@styled()
def plot(table: DataFrame, name: str, along: str | Sequence[str] | None = None) -> Figure:
    """A figure of one column of a table from `hpcsim.measure`, as wide as a journal's column or page.

    It is a curve where one parameter varies, and a map where two do. Further parameters get a panel for each
    value. `along` names the axes: one parameter for curves, or two, x and y, for a map.
    """
    sweep, names = PlottedTable(table), [along] if isinstance(along, str) else list(along or ())
    for column in (name, *names):
        if column not in table:
            raise InputError(f"The table has no column {column!r}: {suggest(column, map(str, table))}")
    if table.empty or table[name].dtype.kind not in "iuf":
        raise InputError(f"The table has no numbers in its column {name!r}.")
    if len(names) > 2 or (len(names) == 2 and not all(map(sweep.is_axis, names))):
        raise InputError(f"along is one parameter, or two with numbers for values, not {along!r}.")
    names = names or default_axes(sweep)
    if not names:
        raise InputError(f"No parameter varies in this table, so there is nothing to draw {name} against.")
    return (map_of(sweep, name, *names) if len(names) == 2 else curves_of(sweep, name, *names)).arrange()


def default_axes(sweep: PlottedTable) -> list[str]:
    """One name for curves, and two for a map: x, then y, which has more values."""
    if sweep.abscissa:
        return [sweep.abscissa]
    if len(sweep.axes) >= 2 and "stage" not in sweep.parameters:
        return [sweep.axes[1], sweep.axes[0]]
    return sweep.parameters[:1]


def _grid(
    stem: str, name: str, how: str, caption: str, panels: int, split_by: Sequence[str], shared: bool = False
) -> Plot:
    if panels > MOST_PANELS:
        raise InputError(
            f"{name} would need {panels} panels, one for each value of {' and '.join(split_by)}, and a "
            f"figure has at most {MOST_PANELS}. Choose some of the rows first."
        )
    units = f" The unit of {symbol(name)} is {unit(name)}." if unit(name) else ""
    columns = 2 if panels in (2, 4) else 3
    return Plot(stem, f"{heading(name)} {how}", caption + units, panels, columns, shared=shared)


def _spans_decades(name: str, values: np.ndarray) -> bool:
    positive = values[values > 0]
    wanted = name in OBSERVABLES and OBSERVABLES[name].log
    return bool(wanted and len(positive) and positive.max() > 10 * positive.min())


def _noise(values: np.ndarray, errors: np.ndarray | None) -> float | None:
    """How far below zero the values or their errors usually reach, where they do."""
    lowest = values - np.nan_to_num(0 if errors is None else errors)
    return float(np.median(-lowest[lowest < 0])) if (lowest < 0).any() else None


def map_of(sweep: PlottedTable, name: str, x: str, y: str) -> Plot:
    rest = [each for each in (*sweep.parameters, sweep.abscissa) if each and each not in (x, y)]
    parts = sweep.split(rest)
    caption = "Each dot is a state point, and colours the cell around it."
    how = f"over {symbol(x)} and {symbol(y)}"
    made = _grid(f"measure-{file_stem(name)}-map", name, how, caption, len(parts), rest)
    style = _map_colours(name, floats(sweep.table[name]))
    for where, part in parts:
        panel, rows = made.panel(state(where, math=True), quantity(x), quantity(y)), part.table
        cells = panel.cells(symbol(name), rows[x], rows[y], rows[name], part.errors(name), **style)
        if len(rows) <= _MOST_MARKED**2 / 4:
            panel.axes.plot(rows[x], rows[y], "o", ms=1.8, mfc="white", mec=INK, mew=0.3)
    made.colour_bar(cells, quantity(name))
    return made


def _map_colours(name: str, values: np.ndarray) -> dict[str, Any]:
    known = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    low, high = known.min(), known.max()
    if _spans_decades(name, known) and high > -10 * low:
        least = max(known[known > 0].min(), -low)
        return {"norm": LogNorm(low, high) if low > 0 else SymLogNorm(least, vmin=low, vmax=high)}
    if min(-low, high) > 0.1 * (high - low):  # both signs matter
        return {"norm": CenteredNorm(halfrange=max(-low, high)), "cmap": "RdBu_r"}
    return {"norm": Normalize(low, high)}


def curves_of(sweep: PlottedTable, name: str, x: str) -> Plot:
    others = [each for each in sweep.parameters if each != x]
    others.sort(key=lambda each: each != "stage")  # The ways up and down belong in one panel.
    series, rest = others[:1], others[1:]
    parts, is_curve = sweep.split(rest), x == sweep.abscissa
    x_label = abscissa_label(x) if is_curve else quantity(x)
    caption = f"{'Bands' if is_curve else 'Bars'} are one standard error."
    made = _grid(
        f"measure-{file_stem(name)}",
        name,
        f"against {plain(x_label)}",
        caption,
        len(parts),
        rest,
        shared=True,
    )
    styles, scale = _series_styles(sweep, series)
    drawn = []
    for where, part in parts:
        panel = made.panel(state(where, math=True), x_label, quantity(name))
        for which, curve in part.split(series):
            label = state(which, math=True)
            _draw_curve(
                panel, label, PlottedTable(curve.table.sort_values(x)), name, x, is_curve, styles[label]
            )
        drawn.append(panel)
    _scale_axes(drawn, sweep, name, x, is_curve)
    if scale:
        made.colour_bar(scale, quantity(series[0]))
    return made


def _series_styles(sweep: PlottedTable, names: list[str]) -> tuple[dict[str, Any], ScalarMappable | None]:
    """The style of each curve by its label, the same in all panels; and a colour scale if they are many."""
    points = [where for where, _ in sweep.split(names)]
    labels = [state(where, math=True) for where in points]
    if len(points) <= _MOST_NAMED or not sweep.is_axis(names[0]):
        styles = enumerate(zip(labels, ramp(len(points)), strict=True))
        return {label: {"color": c, "marker": _MARKERS[k % len(_MARKERS)]} for k, (label, c) in styles}, None
    values = [where[names[0]] for where in points]
    scale = ScalarMappable((LogNorm if is_geometric(values) else Normalize)(values[0], values[-1]))
    shades = zip(labels, scale.to_rgba(floats(values)), strict=True)
    return {label: {"color": colour, "marker": "o", "label": ""} for label, colour in shades}, scale


def _draw_curve(
    panel: Panel, label: str, curve: PlottedTable, name: str, x: str, is_curve: bool, style: dict[str, Any]
) -> None:
    rows, errors = curve.table, curve.errors(name)
    if not is_curve and not curve.is_axis(x):  # words, such as starts, in a row
        places = panel.axes.xaxis.convert_units(_as_categories(panel, rows[x]))
        panel.line(label, places, rows[name], errors, **style, ls="")
        panel.axes.margins(x=0.2)
        return
    known = np.isfinite(floats(rows[name]))  # A finite box leaves some bins of k empty.
    plain_line = {"marker": "", "lw": 0.9, "band": True} if is_curve or len(rows) > _MOST_MARKED else {}
    shown = known if is_curve else slice(None)
    errors = None if errors is None else errors[shown]
    panel.line(label, rows[x][shown], rows[name][shown], errors, **(style | plain_line))


def _as_categories(panel: Panel, values: Any) -> list[str]:
    names = [spelled(value).replace("$", r"\$") for value in values]  # A user's dollars are no formula.
    panel.axes.xaxis.update_units(names)
    return names


def _scale_axes(panels: list[Panel], sweep: PlottedTable, name: str, x: str, is_curve: bool) -> None:
    """The panels share their axes, so the first takes in what all of them hold and sets the scales."""
    first, values = panels[0], floats(sweep.table[name])
    for panel in panels[1:]:
        first.take_in(panel)
    decades = _spans_decades(name, values)
    if is_curve and x in ABSCISSAE:
        log_x = ABSCISSAE[x].log or decades
    else:
        log_x = sweep.is_axis(x) and is_geometric(sweep.table[x])
    if log_x:
        first.log("x")
    if decades:
        first.log("y", linear_below=_noise(values, sweep.errors(name)))
