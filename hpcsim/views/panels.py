"""A pair of axes that keeps the numbers it draws, so that a figure's CSV cannot disagree with its picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection

from hpcsim.views.discs import draw_discs
from hpcsim.views.labels import between_decades, power_of_ten
from hpcsim.views.names import plain
from hpcsim.views.sizes import contact_distance
from hpcsim.views.style import GREY

_MOST_CELLS_TICKED = 8


def floats(values: Any) -> np.ndarray:
    """An array in which JSON's nulls are NaN."""
    return np.array(values, dtype=np.float64)


def is_geometric(values: Any) -> bool:
    """Whether values span more than a decade, and are spread more evenly over a logarithmic axis."""
    distinct = np.unique(floats(values))
    if len(distinct) < 3 or not distinct[0] > 0 or not distinct[-1] > 10 * distinct[0]:
        return False
    gaps, ratios = np.diff(distinct), np.diff(np.log(distinct))
    return bool(ratios.max() / ratios.sum() < 0.8 * gaps.max() / gaps.sum())


def _cell_edges(centres: np.ndarray, log: bool, alone: float) -> np.ndarray:
    """Halfway between rising values. The cell of a single value is `alone` wide, on the axis's scale."""
    at = np.log(centres) if log else centres
    gaps = np.diff(at) if len(at) > 1 else np.array([alone])
    edges = np.array([at[0] - gaps[0] / 2, *(at[1:] + at[:-1]) / 2, at[-1] + gaps[-1] / 2])
    return np.exp(edges) if log else edges


class Panel:
    """One pair of axes. What is drawn through its methods is also recorded."""

    def __init__(self, axes: Axes, name: str, x: str, y: str, rows: list[tuple[Any, ...]]) -> None:
        self.axes, self._rows = axes, rows
        self._name, self._x, self._y = map(plain, (name, x, y))

    def record(self, series: str, x: Any, y: Any, error: Any = None, value: Any = None) -> None:
        columns = np.broadcast_arrays(*(np.asarray(c, dtype=object) for c in (x, y, error, value)))
        series = plain(series)
        for a, b, c, d in zip(*(column.ravel() for column in columns), strict=True):
            self._rows.append((self._name, series, self._x, a, self._y, b, c, d))

    def line(self, series: str, x: Any, y: Any, error: Any = None, **style: Any) -> None:
        """A curve, or markers with ``ls=""``; ``series`` is its legend entry unless ``label`` is given.

        Errors are bars, or with ``band=True`` a shaded band.
        """
        self.record(series, x, y, error)
        x, y, band = floats(x), floats(y), style.pop("band", False)
        (line,) = self.axes.plot(x, y, **{"label": series, **style})
        if error is None:
            return
        ends = y - floats(error), y + floats(error)
        if band:
            self.axes.fill_between(x, *ends, color=line.get_color(), alpha=0.2, lw=0)
        else:
            self.axes.vlines(x, *ends, color=line.get_color(), lw=0.8)

    def level(self, series: str, y: float, **style: Any) -> None:
        self.record(series, None, y)
        self.axes.axhline(y, **{"label": series, "lw": 0.8, "color": GREY, "ls": "--", "zorder": 1, **style})

    def mark(
        self,
        series: str,
        x: float | None,
        error: float | None = None,
        band: tuple[float, float] | None = None,
        **style: Any,
    ) -> None:
        """A vertical line in a `band`, by default as wide as its error; nothing if ``x`` is None."""
        if x is None:
            return
        self.record(series, x, None, error)
        line = self.axes.axvline(x, **{"label": series, "lw": 0.9, "zorder": 1, **style})
        if error:
            self.axes.axvspan(*(band or (x - error, x + error)), color=line.get_color(), alpha=0.13, lw=0)

    def particles(
        self, series: str, x: Any, y: Any, value: Any, box: Sequence[float], scale: ScalarMappable
    ) -> None:
        """A picture of particles whose size is not known, as a bitmap to keep the files small."""
        self.record(series, x, y, value=value)
        centres, colours = floats([x, y]).T, scale.to_rgba(np.ma.masked_invalid(floats(value)), bytes=True)
        draw_discs(self.axes, centres, contact_distance(centres, min(box)), colours).set_rasterized(True)
        self.picture(*box)

    def cells(
        self, series: str, x: Any, y: Any, value: Any, error: Any = None, **style: Any
    ) -> ScalarMappable:
        """A map. Each point colours the rectangle that reaches halfway to its neighbours, and no further.

        Columns may hold different values of y, as where each was refined near its own transition.
        """
        self.record(series, x, y, error, value)
        x, y, value = floats(x), floats(y), floats(value)
        log_x, log_y = is_geometric(x), is_geometric(y)
        columns, typical = np.unique(x), np.ptp(np.log(y) if log_y else y) / len(np.unique(y)) or 1.0
        sides, rectangles = _cell_edges(columns, log_x, 1.0), np.empty((len(x), 4, 2))
        for column, left, right in zip(columns, sides, sides[1:], strict=False):
            heights, level = np.unique(y[x == column], return_inverse=True)
            edges = _cell_edges(heights, log_y, typical)
            rectangles[x == column, :, 0] = left, right, right, left
            rectangles[x == column, :, 1] = np.stack([edges[level]] * 2 + [edges[level + 1]] * 2, axis=1)
        drawn = PolyCollection(rectangles, array=np.ma.masked_invalid(value), ec="face", lw=0.2, **style)
        self.axes.add_collection(drawn)
        low, high = rectangles.min(axis=(0, 1)), rectangles.max(axis=(0, 1))
        self.log(("x" if log_x else "") + ("y" if log_y else ""))
        self.axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        for axis, values in ((self.axes.xaxis, columns), (self.axes.yaxis, np.unique(y))):
            places = axis.get_transform().transform(values)
            if 1 < len(values) <= _MOST_CELLS_TICKED and np.diff(places).min() > np.ptp(places) / 11:
                axis.set_ticks(values, [f"{tick:g}" for tick in values])
        self.axes.spines[:].set_visible(True)
        return drawn

    def take_in(self, other: "Panel") -> None:
        """Count another panel's range of values as this one's, for `log`."""
        for points in (other.axes.dataLim.get_points(), [other.axes.dataLim.minpos]):
            self.axes.update_datalim(points)

    def log(
        self, which: str, ticks: Sequence[float] | None = None, linear_below: float | None = None
    ) -> None:
        """Logarithmic axes ("x", "y" or "xy"); call it after drawing.

        If some values are not positive, the axis is linear near zero, so that they are still there.
        """
        for name in which:
            axis, scale = getattr(self.axes, f"{name}axis"), getattr(self.axes, f"set_{name}scale")
            least, (low, high) = axis.get_minpos(), axis.get_data_interval()
            if not 0 < least <= high < math.inf:
                continue
            if low <= 0:
                decade = math.ceil(math.log10(linear_below or max(least, -low)))
                if 10.0**decade < high:
                    scale("symlog", linthresh=10.0**decade, linscale=0.7)
                    axis.get_major_locator().set_params(numticks=8)
                    axis.set_major_formatter(power_of_ten)
                continue
            scale("log")
            finer = ticker.FixedLocator(ticks) if ticks else between_decades(low, high)
            if finer:
                axis.set_major_locator(finer)
            in_full = ticks or (finer and low >= 1e-3 and high < 1e5)
            axis.set_major_formatter("{x:g}" if in_full else power_of_ten)
            axis.set_minor_locator(ticker.NullLocator())
        self.axes.autoscale_view()

    def picture(self, width: float, height: float) -> None:
        """True to scale, with a frame and no axes."""
        self.axes.set(xlim=(0, width), ylim=(0, height), aspect="equal", xticks=[], yticks=[])
        self.axes.spines[:].set(visible=True, color=GREY)
