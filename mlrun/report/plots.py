"""A figure that keeps the numbers it draws, so that its CSV cannot disagree with its picture."""

import base64
import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from hpcsim.files import replacing, spreadsheet_cell

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, SKY)
GREY, INK = "#8a8a8a", "#1a1a1a"

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Fixed positions spare Matplotlib from measuring every label, several times.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "text.parse_math": False,  # Labels hold users' text.
    "pdf.fonttype": 42,
    "svg.hashsalt": "hpcsim",
    "savefig.dpi": 170,
}

_WIDTH, _ONE_PANEL, _BAR = 9.6, 7.2, 0.8  # inches
_LABELS, _TITLE = 0.5, 0.35  # the height that a row of panels gets for them


def ramp(count: int) -> list[Any]:
    """Colours for series that have an order."""
    return [BLUE] if count == 1 else list(colormaps["viridis"](np.linspace(0, 0.85, count)))


def floats(values: Any) -> np.ndarray:
    """An array in which JSON's nulls are NaN."""
    return np.array(values, dtype=np.float64)


def dot_area(box: Sequence[float], count: int, width: float, height: float) -> float:
    """In square points: `count` dots that nearly touch, when `box` is drawn within these inches."""
    points_per_length = 72 * min(width / box[0], height / box[1])
    return 0.75 * points_per_length**2 * box[0] * box[1] / max(count, 1)


class Panel:
    """One pair of axes. What is drawn through its methods is also recorded."""

    def __init__(self, axes: Axes, name: str, x: str, y: str, rows: list[tuple[Any, ...]]) -> None:
        self.axes, self._name, self._x, self._y, self._rows = axes, name, x, y, rows

    def record(self, series: str, x: Any, y: Any, error: Any = None, value: Any = None) -> None:
        columns = np.broadcast_arrays(*(np.asarray(c, dtype=object) for c in (x, y, error, value)))
        for a, b, c, d in zip(*(column.ravel() for column in columns), strict=True):
            self._rows.append((self._name, series, self._x, a, self._y, b, c, d))

    def line(self, series: str, x: Any, y: Any, error: Any = None, **style: Any) -> None:
        """A curve, or markers with ``ls=""``; ``series`` is its legend entry unless ``label`` is given."""
        self.record(series, x, y, error)
        x, y = floats(x), floats(y)
        (line,) = self.axes.plot(x, y, **{"label": series, **style})
        if error is not None:
            self.axes.vlines(x, y - floats(error), y + floats(error), color=line.get_color(), lw=0.9)

    def level(self, series: str, y: float, **style: Any) -> None:
        self.record(series, None, y)
        self.axes.axhline(y, **{"label": series, "lw": 0.9, "color": GREY, "ls": "--", "zorder": 1, **style})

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
        line = self.axes.axvline(x, **{"label": series, "lw": 1.0, "zorder": 1, **style})
        if error:
            self.axes.axvspan(*(band or (x - error, x + error)), color=line.get_color(), alpha=0.13, lw=0)

    def dots(self, series: str, x: Any, y: Any, value: Any, **style: Any) -> ScalarMappable:
        """Many points coloured by ``value``, drawn as a bitmap to keep the files small."""
        self.record(series, x, y, value=value)
        return self.axes.scatter(
            floats(x), floats(y), c=floats(value), lw=0, rasterized=True, plotnonfinite=True, **style
        )

    def log(self, which: str, ticks: Sequence[float] | None = None) -> None:
        """Logarithmic axes ("x", "y" or "xy") with plain labels; call it after drawing."""
        for name in which:
            axis = getattr(self.axes, f"{name}axis")
            low, high = axis.get_minpos(), axis.get_data_interval()[1]
            if not 0 < low <= high < math.inf:
                continue
            self.axes.set(**{f"{name}scale": "log"})
            subs = (1, 2, 5) if high / low < 150 else (1,)
            axis.set_major_locator(ticker.FixedLocator(ticks) if ticks else ticker.LogLocator(subs=subs))
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
            axis.set_minor_locator(ticker.NullLocator())

    def picture(self, width: float, height: float) -> None:
        """True to scale, with a frame and no axes."""
        self.axes.set(xlim=(0, width), ylim=(0, height), aspect="equal", xticks=[], yticks=[])
        self.axes.spines[:].set(visible=True, color=GREY)

    def colour_bar(self, colours: ScalarMappable, label: str, **keywords: Any) -> None:
        slot = self.axes.inset_axes((1.04, 0, 0.035, 1))
        self.axes.figure.colorbar(colours, cax=slot, label=label, **keywords)


class Plot:
    """A grid of panels of a fixed width over one legend. ``name`` is the stem of its files."""

    def __init__(
        self,
        name: str,
        title: str,
        caption: str,
        panels: int = 1,
        columns: int = 3,
        *,
        height: float = 2.3,
        pictures: bool = False,
        bar: bool = False,
    ) -> None:
        self.name, self.title, self.caption = name, title, caption
        self.rows: list[tuple[Any, ...]] = []
        columns = min(columns, panels)
        rows = math.ceil(panels / columns)
        width = _WIDTH if columns > 1 else _ONE_PANEL + _BAR * bar
        self.figure = Figure((width, rows * (height + _TITLE + (0 if pictures else _LABELS))))
        self._grid = self.figure.add_gridspec(rows, columns)
        self._axes: list[Axes] = []
        self._titles: list[Text] = []
        self._pictures, self._lettered = pictures, panels > 1 and not pictures

    def panel(self, title: str, x: str, y: str) -> Panel:
        count = len(self._axes)
        axes = self.figure.add_subplot(self._grid[count])
        letter = f"({chr(ord('a') + count)}) " if self._lettered and count < 26 else ""
        self._titles.append(axes.set_title(letter + title))
        if not self._pictures:
            axes.set(xlabel=x, ylabel=y)
            axes.locator_params("x", nbins=5 if self._grid.ncols > 2 else 8, steps=[1, 2, 5, 10])
            axes.locator_params("y", nbins=7, steps=[1, 2, 5, 10])
        self._axes.append(axes)
        return Panel(axes, title, x, y, self.rows)

    def _add_legend(self) -> None:
        """One for all panels, in as few rows as fit the width. The figure grows by its height."""
        entries: dict[str, Any] = {}
        for axes in self._axes:
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
                entries.setdefault(label, handle)
        for rows in range(1, len(entries) + 1):
            columns = math.ceil(len(entries) / rows)
            legend = self.figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
            size = legend.get_window_extent()
            if size.width < self.figure.bbox.width or columns == 1:
                self.figure.set_figheight(self.figure.get_figheight() + size.height / self.figure.dpi)
                return
            legend.remove()

    def _arrange(self) -> None:
        """Lay the figure out once for all its files, and shrink titles that are wider than their panel."""
        self._add_legend()
        ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.06).execute(self.figure)
        for axes, title in zip(self._axes, self._titles, strict=True):
            room = axes.get_position(original=True).width * self.figure.bbox.width
            if (width := title.get_window_extent().width) > room:
                title.set_fontsize(max(6, STYLE["axes.titlesize"] * room / width))

    def save(self, folder: Path) -> str:
        """Write the PDF and the CSV, and return the picture as a data URL."""
        self._arrange()
        with replacing(folder / f"{self.name}.pdf") as draft:
            self.figure.savefig(draft, format="pdf", metadata={"Title": self.title, "CreationDate": None})
        with (
            replacing(folder / f"{self.name}.csv") as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(("panel", "series", "x_name", "x", "y_name", "y", "error", "value"))
            writer.writerows(map(spreadsheet_cell, row) for row in self.rows)
        picture = io.BytesIO()
        self.figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
