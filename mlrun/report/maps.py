"""The figure of a map: its regions, the lines between them, and their error bands."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from hpcsim.views.names import quantity
from hpcsim.views.panels import Panel
from hpcsim.views.plots import Plot
from hpcsim.views.style import INK, PALETTE
from mlrun.results.maps import BorderLine, Map, Point
from mlrun.results.melting import Melting

_CAPTION = (
    "A line parts the points where one measure of order is high (shaded) from those where it is low. Its "
    "dots are the sweeps' transitions, open if they have not converged, and its band joins their 95% "
    "intervals. Where it is dashed no sweep has a step, and it only follows the same level of that measure. "
    "Grey dots are state points, and each region's number stands at that of its snapshot."
)


def diagrams(melting: Melting) -> Iterator[Plot]:
    for number, found in enumerate(melting.maps):
        plot = Plot(f"melting-map{f'-{number + 1}' if number else ''}", "Phase diagram", _CAPTION, height=2.7)
        panel = plot.panel(found.label if found.where else "", *map(quantity, found.along))
        for line, color in zip(found.lines, itertools.cycle(PALETTE)):
            _draw_line(panel, line, color)
        _draw_regions(panel, found)
        panel.log("".join(axis for axis, log in zip("xy", found.logarithmic, strict=True) if log))
        yield plot


def _shade(panel: Panel, polygons: Sequence[Sequence[Point]], color: str, alpha: float) -> None:
    """As one shape, so that no seams show between the polygons."""
    if polygons:
        shape = Path.make_compound_path(*(Path([*each, each[0]], closed=True) for each in polygons))
        panel.axes.add_patch(PathPatch(shape, facecolor=color, alpha=alpha, lw=0))


def _draw_line(panel: Panel, line: BorderLine, color: str) -> None:
    _shade(panel, line.area, color, 0.13)
    pairs = [pair for path in line.paths for pair in itertools.pairwise(path)]
    _shade(panel, [[*one.band, *other.band[::-1]] for one, other in pairs], color, 0.3)
    for pair in pairs:
        stepless = all(end.state == "no step" for end in pair)
        panel.axes.plot(*np.transpose([end.point for end in pair]), color=color, ls="--" if stepless else "-")
    points = list(itertools.chain(*line.paths))
    for state, fill in (("converged", color), ("not converged", "white"), ("grazing", "white")):
        if dots := [each.point for each in points if each.state == state]:
            style = {"color": color, "marker": "o", "mfc": fill, "ls": "", "zorder": 4, "label": ""}
            panel.line(f"{line.measure}, {state}", *np.transpose(dots), **style)
    panel.axes.plot([], [], color=color, label=f"{line.measure} {line.level:.2g}")
    for side, name in enumerate(("low", "high")):
        panel.record(
            f"{line.measure}, band on the {name} side", *np.transpose([p.band[side] for p in points])
        )
    panel.record(f"{line.measure}, line", *np.transpose([each.point for each in points]))


def _draw_regions(panel: Panel, found: Map) -> None:
    for number, region in enumerate(found.regions, 1):
        dots = {"color": "#a0a0a0", "marker": ".", "ms": 2, "ls": "", "zorder": 1, "label": ""}
        panel.line(region.name, *np.transpose(region.points), **dots)
        disc = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": INK, "lw": 0.6}
        panel.axes.text(*region.typical, str(number), ha="center", va="center", bbox=disc, zorder=6)
        panel.axes.plot([], [], ls="", label=f"{number}: {region.name}")
