"""Figures of why active particles can be told apart: SHAP values, cells, a frame, and motion."""

import numpy as np

from hpcsim.measuring.grouping import label
from hpcsim.views.names import quantity
from hpcsim.views.panels import floats
from hpcsim.views.plots import Plot
from hpcsim.views.style import BLUE, GREY, INK, PROBABILITY, RED, colour_scale
from mlrun.papers import mixture as paper
from mlrun.report.mixture_figures import name_of
from mlrun.results.mixture import Mixture

_FEATURES = {
    "neighbors": "number of neighbours",
    "volume": "cell size",
    "surface": "cell boundary",
    "neighbor_max": "farthest neighbour",
    "neighbor_min": "nearest neighbour",
    "vertex_pair_max": "widest pair of vertices",
    "vertex_pair_min": "closest pair of vertices",
    "vertex_max": "farthest vertex",
    "vertex_min": "nearest vertex",
    "type": "species",
}


def feature_words(name: str) -> str:
    return _FEATURES.get(name, name.replace("_", " "))


def _swarm(values: np.ndarray, span: float) -> np.ndarray:
    """Heights within ±0.4 that stack points of nearly equal value on alternate sides."""
    bins = np.rint(values / span * 120)
    order = np.argsort(bins, kind="stable")
    rank = np.empty(len(values))
    rank[order] = np.arange(len(values)) - np.searchsorted(bins[order], bins[order])
    heights = np.ceil(rank / 2) * (-1) ** rank
    return 0.4 * heights / max(np.abs(heights).max(), 8)


def shap(mixture: Mixture) -> Plot | None:
    entry = mixture.shap
    if not entry:
        return None
    compared = paper.is_its_model(mixture) and mixture.dim == 2
    plot = Plot(
        "mixture-shap",
        "What the model relies on",
        f"SHAP values at {entry.label}: each dot is a particle, and a positive value pushes towards "
        "active. Features are in order of their mean absolute value"
        + (f"; in brackets is the published rank at {label(paper.EXPLAINED)}" if compared else "")
        + f". {paper.counterpart('shap')}",
        height=0.22 * len(entry.features),
        wide=True,
    )
    panel = plot.panel("", "SHAP value (log-odds)", "feature")
    values, labels = floats(entry.values), []
    for k, name in enumerate(entry.features):
        feature = floats(entry.feature_values[k])
        low, high = np.nanpercentile(feature, [5, 95])
        shade = (feature - low) / (high - low) if high > low else np.full(len(feature), 0.5)
        panel.record("particles", values[k], name, value=feature)
        panel.record("mean absolute value", entry.importance[k], name)
        y = k + _swarm(values[k], np.ptp(values) or 1.0)
        dots = panel.axes.scatter(
            values[k], y, 4, shade, cmap=PROBABILITY, vmin=0, vmax=1, lw=0, rasterized=True
        )
        rank = ""
        if compared and name in paper.LEADING_FEATURES:
            rank = f" [{paper.LEADING_FEATURES.index(name) + 1}]"
        labels.append(feature_words(name) + rank)
    panel.axes.axvline(0, color=GREY, lw=0.8, zorder=0)
    panel.axes.set_yticks(range(len(labels)), labels)
    panel.axes.set(ylabel="", ylim=(len(labels) - 0.4, -0.6))
    plot.colour_bar(dots, "feature's value", ticks=[0, 1], format=lambda x, _: "high" if x else "low")
    return plot


def cells(mixture: Mixture) -> Plot | None:
    entry = mixture.cells
    if not entry:
        return None
    shown = [*(("active", cell) for cell in entry.active), *(("passive", cell) for cell in entry.passive)]
    plot = Plot(
        "mixture-cells",
        "Typical Voronoi cells",
        f"At {entry.label}, all to one scale{', in projection' if mixture.dim == 3 else ''}. The "
        f"offset is the distance from the particle to its cell's centroid. {paper.counterpart('cells')}",
        len(shown),
        columns=max(len(entry.active), len(entry.passive)),
        pictures=True,
    )
    reach = 1.1 * max(np.abs(cell.neighbors + cell.vertices).max() for _, cell in shown)
    for kind, cell in shown:
        panel = plot.panel(f"{kind}, offset {cell.offset:.2f}", "x", "y")
        color = RED if kind == "active" else BLUE
        outline = floats(cell.vertices + cell.vertices[:1]).T
        panel.axes.fill(*outline, color=color, alpha=0.15, lw=0)
        panel.line("vertices", *outline, color=color, label="")
        panel.line(f"{kind} particle", [0], [0], color=color, marker="o", ms=5, ls="")
        panel.line("neighbours", *floats(cell.neighbors).T, color=GREY, marker="o", ms=5, ls="")
        panel.line("centroid", *floats([cell.centroid]).T, color=INK, marker="+", ms=5, ls="")
        panel.picture(1, 1)
        panel.axes.set(xlim=(-1.25 * reach, 1.25 * reach), ylim=(-reach, reach))
    return plot


def snapshot(mixture: Mixture) -> Plot | None:
    entry = mixture.snapshot
    if not entry:
        return None
    split = mixture.setting(entry.setting).split
    plot = Plot(
        "mixture-snapshot",
        "One unseen frame" if split == "runs" else "One frame, most of whose particles were trained on",
        f"{'A slab at' if mixture.dim == 3 else 'At'} {entry.label}, coloured by the model's "
        "probability, which assumes equal numbers of both kinds.",
        pictures=True,
    )
    panel, shades = plot.panel("", "x", "y"), colour_scale((0, 1), PROBABILITY)
    panel.particles("probability", entry.x, entry.y, entry.probability, entry.box, shades)
    active = np.array(entry.active, bool)
    ring = {"color": INK, "marker": "o", "mfc": "none", "ms": 7, "mew": 0.7, "ls": ""}
    panel.line("truly active", floats(entry.x)[active], floats(entry.y)[active], **ring)
    plot.colour_bar(shades, "probability of being active")
    return plot


def msd(mixture: Mixture) -> Plot | None:
    entries = mixture.msd
    if not entries:
        return None
    leading = [entry for entry in entries if mixture.shap and entry.setting == mixture.shap.setting]
    others = [entry for entry in entries if entry not in leading]
    picks = np.linspace(0, len(others) - 1, min(len(others), 3 - len(leading))).astype(int)
    shown = leading + [others[k] for k in picks]
    plot = Plot(
        "mixture-msd",
        "Mean squared displacement",
        "Of active and passive particles, in the units of the data."
        + (" The other settings' curves are in results.json." if len(shown) < len(entries) else ""),
        len(shown),
    )
    for entry in shown:
        panel = plot.panel(name_of(mixture, entry), quantity("time"), "mean squared displacement")
        panel.line("active", entry.time, entry.active, color=RED, marker="o")
        panel.line("passive", entry.time, entry.passive, color=BLUE, marker="s")
        panel.log("xy")
    return plot
