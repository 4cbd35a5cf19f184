"""The picture that `predict` writes beside its table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcsim.files import replacing
from mlrun.report.plots import GREY, INK, STYLE, dot_area, ramp

_SIDE = 6.0  # inches
_MOST_NAMED = 16  # runs in a legend


def frame(path: Path, name: str, columns: Mapping[str, np.ndarray], state: str = "active") -> None:
    """The last frame, coloured by probability. In 3D it is seen from above, the likeliest on top."""
    number = columns["frame"].max(initial=0)
    x, y, probability, edge, strange = (
        columns[key][columns["frame"] == number] for key in ("x", "y", "probability", "edge", "out_of_domain")
    )
    extent = [max(float(np.ptp(values)), 1e-9) if len(values) else 1.0 for values in (x, y)]
    size = float(np.clip(dot_area(extent, len(x), 0.8 * _SIDE, 0.8 * _SIDE), 0.2, 200))
    silent = np.isnan(probability)
    with _axes(path) as axes:
        for label, chosen, style in (
            ("at the edge", edge & ~strange, {"facecolors": "none", "edgecolors": GREY}),
            ("out of domain", strange, {"marker": "x", "c": INK}),
            ("track too short", silent & ~edge & ~strange, {"marker": "+", "c": GREY}),
        ):
            if chosen.any():
                axes.scatter(x[chosen], y[chosen], 0.5 * size, lw=0.6, label=label, **style)
        order = np.argsort(probability)[: np.count_nonzero(~silent)]
        dots = axes.scatter(
            x[order], y[order], size, probability[order], cmap="coolwarm", vmin=0, vmax=1, lw=0
        )
        axes.figure.colorbar(dots, label=f"probability of being {state}", shrink=0.7)
        axes.set(aspect="equal", xlabel="x", ylabel="y", title=f"{name[-70:]}, frame {number}")
        if silent.any():
            axes.figure.legend(loc="outside lower center", ncols=3, title="no answer")


def series(path: Path, phase: str, runs: Sequence[tuple[str, np.ndarray, np.ndarray]]) -> None:
    """Each run's probability against its frame numbers."""
    with _axes(path) as axes:
        for (name, frames, probability), colour in zip(runs, ramp(len(runs)), strict=True):
            axes.plot(frames, probability, ".-", color=colour, lw=0.6, ms=2, label=name[-40:])
        axes.set(xlabel="frame", ylabel=f"probability of {phase}", ylim=(-0.03, 1.03))
        if len(runs) <= _MOST_NAMED:
            axes.figure.legend(loc="outside lower center", ncols=2)


@contextmanager
def _axes(path: Path) -> Iterator[Axes]:
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure((_SIDE * 1.15, _SIDE), layout="constrained")
        yield figure.add_subplot()
        with replacing(path) as draft:
            figure.savefig(draft, format="png")
