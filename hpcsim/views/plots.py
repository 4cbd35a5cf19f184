"""A grid of panels that fits a journal's column or page, and its files."""

import base64
import csv
import gc
import io
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter
from matplotlib.transforms import Bbox

from hpcsim.files import replacing, spreadsheet_cell
from hpcsim.views.labels import Ticks, fit_label
from hpcsim.views.names import is_safe_mathtext, with_symbols
from hpcsim.views.panels import Panel
from hpcsim.views.style import COLUMN, PAGE, StyledFigure

_HEIGHTS = {1: 2.0, 2: 2.0, 3: 1.4}  # of a panel, in inches, by the number of columns
_BAR, _BAR_GAP = 0.09, 0.07  # inches
_LOWEST = 0.7  # inches: the room of a long, thin picture, which its colour bar needs
_SCREEN_DPI = 200


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A PDF's fonts are parsed into so many objects that collecting meanwhile adds a quarter to the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Plot:
    """Panels over one legend: a column wide if they stand in one column, and else, or if `wide`, a page.

    `name` is the stem of its files. `height` is that of a panel's axes, in inches. `pictures` are true to
    scale and as high as their width makes them, up to `height`. Panels that are `shared` have the
    same axes, labelled at the outside only. Make and arrange it within `styled()`.
    """

    def __init__(
        self,
        name: str,
        title: str,
        caption: str,
        panels: int = 1,
        columns: int = 3,
        *,
        height: float | None = None,
        pictures: bool = False,
        wide: bool = False,
        shared: bool = False,
    ) -> None:
        self.name, self.title, self.caption = name, title, caption
        self.rows: list[tuple[Any, ...]] = []
        self.handles: list[Any] = []  # for the legend, beside those of what is drawn
        self.legend_title: str | None = None
        self._columns = columns = min(columns, panels)
        self.wide = wide or columns > 1
        self._height = height or (PAGE if pictures else _HEIGHTS[min(columns, 3)])
        self.figure = StyledFigure((PAGE if self.wide else COLUMN, 1))
        self._grid = self.figure.add_gridspec(math.ceil(panels / columns), columns)
        self._axes: list[Axes] = []
        self._titles: list[Text] = []
        self._shared = shared
        self._pictures, self._lettered = pictures, panels > 1 and not pictures

    def panel(self, title: str, x: str, y: str) -> Panel:
        count = len(self._axes)
        first = self._axes[0] if self._shared and count else None
        axes = self.figure.add_subplot(self._grid[count], sharex=first, sharey=first)
        letter = f"({chr(ord('a') + count)}) " if self._lettered and count < 26 else ""
        self._titles.append(axes.set_title(letter + with_symbols(title)))
        if not self._pictures:
            axes.set(xlabel=x, ylabel=y)
            axes.locator_params("x", nbins=4 if self._grid.ncols > 2 else 6, steps=[1, 2, 5, 10])
            axes.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
        self._axes.append(axes)
        return Panel(axes, title, x, y, self.rows)

    def colour_bar(self, colours: ScalarMappable, label: str, row: int = 0, **keywords: Any) -> Any:
        """Beside a row of panels, which must be complete."""
        last = self._axes[(row + 1) * self._columns - 1]
        slot = last.inset_axes((1, 0, 1, 1))
        slot.set_axes_locator(_beside(last))
        return self.figure.colorbar(colours, cax=slot, label=label, **keywords)

    def arrange(self) -> Figure:
        """Add the legend, and make the figure as high as its panels and all their labels need."""
        if self._shared:
            self._label_outer()
        for axis in self.figure.findobj(Axis):
            if isinstance(axis.get_major_formatter(), ScalarFormatter):
                axis.set_major_formatter(Ticks())
        for text in self.figure.findobj(Text):
            text.set_parse_math(is_safe_mathtext(text.get_text()))
        self._add_legend()
        gap = 0.01 if self._pictures else 0.07
        layout, rows = ConstrainedLayoutEngine(w_pad=0.04, h_pad=0.04, wspace=gap, hspace=0), self._grid.nrows
        legends = sum(legend.get_window_extent().height for legend in self.figure.legends) / self.figure.dpi
        self.figure.set_figheight(rows * (self._wanted_height() + 1) + legends)  # with room to spare
        layout.execute(self.figure)
        self._wrap_labels()
        self._fit_height()
        layout.execute(self.figure)
        if self._fit_height():
            layout.execute(self.figure)
        return self.figure

    def _label_outer(self) -> None:
        for number, axes in enumerate(self._axes):
            if number % self._columns:
                axes.set_ylabel("")
                axes.tick_params(labelleft=False)
            if number + self._columns < len(self._axes):
                axes.set_xlabel("")
                axes.tick_params(labelbottom=False)

    def _inches(self, axes: Axes) -> Any:
        """The width and height of the room that the layout gives these axes."""
        return axes.get_position(original=True).size * self.figure.get_size_inches()

    def _wanted_height(self) -> float:
        if not self._pictures:
            return self._height
        to_scale = max(self._inches(axes)[0] * axes.get_data_ratio() for axes in self._axes)
        return min(self._height, max(to_scale, _LOWEST))

    def _fit_height(self) -> bool:
        """Whether the figure's height had to change."""
        lacking = self._wanted_height() - self._inches(self._axes[0])[1]
        if changes := abs(lacking) > 0.03:
            self.figure.set_figheight(self.figure.get_figheight() + self._grid.nrows * lacking)
        return changes

    def _add_legend(self) -> None:
        """One for all panels, in as few rows as fit the width."""
        entries = {handle.get_label(): handle for handle in self.handles}
        for axes in self._axes:
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
                entries.setdefault(with_symbols(label), handle)
        for columns in sorted({math.ceil(len(entries) / (k + 1)) for k in range(len(entries))}, reverse=True):
            legend = self.figure.legend(
                entries.values(), entries, loc="outside lower center", ncols=columns, title=self.legend_title
            )
            for text in (*legend.get_texts(), legend.get_title()):
                text.set_parse_math(is_safe_mathtext(text.get_text()))
            if legend.get_window_extent().width < 0.98 * self.figure.bbox.width or columns == 1:
                return
            legend.remove()

    def _wrap_labels(self) -> None:
        for axes, title in zip(self._axes, self._titles, strict=True):
            width, height = self._inches(axes)[0] * self.figure.dpi, self._wanted_height() * self.figure.dpi
            fit_label(title, 1.04 * width)
            fit_label(axes.xaxis.label, width)
            for upright in (axes, *axes.child_axes):  # A colour bar is a child.
                fit_label(upright.yaxis.label, height)

    @_without_collecting()
    def save(self, folder: Path) -> str:
        """Write the PDF and the CSV, and return the picture as a data URL."""
        self.arrange()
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
        self.figure.savefig(picture, format="svg", dpi=_SCREEN_DPI, metadata={"Date": None, "Creator": None})
        return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def _beside(axes: Axes) -> Callable[..., Bbox]:
    """Places a colour bar of a fixed width to the right of these axes, wherever the layout puts them."""

    def place(*_: Any) -> Bbox:
        room, inch = axes.get_position(original=True), 1 / axes.figure.get_figwidth()
        return Bbox.from_bounds(axes.get_position().x1 + _BAR_GAP * inch, room.y0, _BAR * inch, room.height)

    return place


def file_stem(name: str) -> str:
    """A user's name for something, as part of a file's name."""
    return "".join(letter if letter.isalnum() else "-" for letter in name)[:60]
