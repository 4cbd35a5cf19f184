"""The picture that `predict` writes beside its table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hpcsim.files import replacing
from hpcsim.views.discs import draw_discs
from hpcsim.views.plots import Plot
from hpcsim.views.sizes import contact_distance
from hpcsim.views.style import GREY, INK, PROBABILITY, colour_scale, ramp, styled

_MOST_NAMED = 16  # runs in a legend


@styled()
def frame(path: Path, name: str, columns: Mapping[str, np.ndarray], state: str = "active") -> None:
    """The last frame, coloured by probability. In 3D it is seen from above, the likeliest on top."""
    number = columns["frame"].max(initial=0)
    x, y, probability, edge, strange = (
        columns[key][columns["frame"] == number] for key in ("x", "y", "probability", "edge", "out_of_domain")
    )
    plot = Plot("", "", "", pictures=True, wide=True, height=5.5)
    panel, shades = plot.panel(f"{name[-70:]}, frame {number}", "x", "y"), colour_scale((0, 1), PROBABILITY)
    centres, silent = np.stack([x, y], axis=1), np.isnan(probability)
    likeliest = np.argsort(-probability)
    colours = shades.to_rgba(np.ma.masked_invalid(probability[likeliest]), bytes=True)
    draw_discs(panel.axes, centres[likeliest], contact_distance(centres, 1.0), colours)
    for label, chosen, style in (
        ("at the edge", edge & ~strange, {"marker": ".", "c": GREY}),
        ("out of domain", strange, {"marker": "x", "c": INK}),
        ("track too short", silent & ~edge & ~strange, {"marker": "+", "c": GREY}),
    ):
        if chosen.any():
            panel.axes.plot(x[chosen], y[chosen], ls="", mew=0.5, label=label, **style)
    plot.legend_title = "no answer"
    panel.axes.update_datalim(centres)
    panel.axes.margins(0.03)
    panel.axes.set(aspect="equal", xlabel="x", ylabel="y")
    plot.colour_bar(shades, f"probability of being {state}")
    _save(plot, path)


@styled()
def series(path: Path, phase: str, runs: Sequence[tuple[str, np.ndarray, np.ndarray]]) -> None:
    """Each run's probability against its frame numbers."""
    plot = Plot("", "", "", wide=True, height=3.0)
    axes = plot.panel("", "frame", f"probability of being {phase}").axes
    for (name, frames, probability), colour in zip(runs, ramp(len(runs)), strict=True):
        label = name[-40:] if len(runs) <= _MOST_NAMED else ""
        axes.plot(frames, probability, ".-", color=colour, lw=0.6, ms=2, label=label)
    axes.set_ylim(-0.03, 1.03)
    _save(plot, path)


def _save(plot: Plot, path: Path) -> None:
    with replacing(path) as draft:
        plot.arrange().savefig(draft, format="png", dpi=170)
