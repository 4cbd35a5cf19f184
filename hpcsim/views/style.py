"""The look that all figures share: a journal's widths and type size, and colours."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import colormaps, cycler
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure

COLUMN, PAGE = 3.375, 7.0  # inches: one and two columns of the Physical Review

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
PALETTE = (BLUE, RED, GREEN, ORANGE, PINK, SKY)
PALE, GREY, INK = "#d4d4d4", "#8a8a8a", "#1a1a1a"
NO_VALUE = "#ffffff"
PROBABILITY = "coolwarm"
# For angles: once round the hues, with no white and no black, which would stand out or vanish.
WHEEL = ListedColormap(
    0.55 + 0.38 * np.cos(2 * np.pi * (np.linspace(0, 1, 256)[:, None] - [3 / 6, 5 / 6, 1 / 6]))
)

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # A fixed position spares Matplotlib from measuring every label, several times.
    "axes.titlepad": 4,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-4, 6),
    "axes.prop_cycle": cycler(color=PALETTE),
    **{f"{axis}tick.{key}": v for axis in "xy" for key, v in (("major.width", 0.6), ("major.size", 2.8))},
    **{f"{axis}tick.labelsize": 7 for axis in "xy"},
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "pdf.fonttype": 42,
    "svg.hashsalt": "hpcsim",
    "savefig.dpi": 300,
}


@contextmanager
def styled() -> Iterator[None]:
    """What is drawn within this context, or by a function that it decorates, has the house style."""
    with matplotlib.style.context(["default", STYLE]):
        yield


class StyledFigure(Figure):
    """Keeps the house style when it is saved, and shows itself in a notebook without pyplot."""

    @styled()
    def savefig(self, *arguments: Any, **options: Any) -> None:
        super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=240)
        return picture.getvalue(), {"width": round(120 * self.get_figwidth())}


@styled()
def figure(
    rows: int = 1, columns: int = 1, *, width: float | None = None, height: float | None = None, **shared: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, as from `pyplot.subplots`, in the house style.

    It is one journal column wide for one column of axes, and two for more. Sizes are in inches.
    """
    width = width or (COLUMN if columns == 1 else PAGE)
    made = StyledFigure((width, height or rows * 0.75 * width / columns), layout="constrained")
    return made, made.subplots(rows, columns, **shared)


def colour_scale(limits: tuple[float, float], cmap: str | Colormap = "viridis") -> ScalarMappable:
    return ScalarMappable(Normalize(*limits), colormaps.get_cmap(cmap).with_extremes(bad=NO_VALUE))


def ramp(count: int, cmap: str = "viridis") -> list[Any]:
    """Colours for series that have an order."""
    return [BLUE] if count == 1 else list(colormaps[cmap](np.linspace(0, 0.85, count)))
