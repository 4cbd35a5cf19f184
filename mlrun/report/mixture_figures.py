"""Figures of how well active particles are told from passive ones."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.colors import Normalize

from hpcsim.views.names import quantity
from hpcsim.views.page import grouped
from hpcsim.views.panels import Panel, floats
from hpcsim.views.plots import Plot
from hpcsim.views.style import GREY, INK, PALETTE, ramp
from mlrun.papers import mixture as paper
from mlrun.results.mixture import Accuracy, Mixture, OfSetting, SettingScores

AXES = {key: quantity(key) for key in ("f", "active_fraction")}
_SHORT = {"f": "f", "active_fraction": "fraction"}
_FEATURE_SETS = {
    "voronoi": "Voronoi",
    "voronoi-no-species": "Voronoi, without species",
    "voronoi, neural network": "Voronoi, neural network",
    "neighborhood": "neighbourhood",
}
Row = TypeVar("Row", bound=OfSetting)


def voronoi_rows(mixture: Mixture) -> list[Accuracy]:
    return [row for row in mixture.accuracy if row.features == "voronoi"]


def name_of(mixture: Mixture, row: OfSetting, without: Sequence[str] = ()) -> str:
    """A setting in few characters, for legends and axes."""
    values = {name: getattr(row, axis) for axis, name in _SHORT.items() if axis not in without}
    parts = [f"{name} = {value:g}" for name, value in values.items() if value is not None]
    if row.variant and "variant" not in without:
        parts.append(row.variant)
    return ", ".join(parts) or mixture.setting(row.setting).label


def _placed(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row.f is not None]


def _values(rows: Iterable[OfSetting], axis: str) -> list[float]:
    return sorted({getattr(row, axis) for row in rows})


def _lines(rows: Iterable[Row], axis: str) -> dict[tuple[str, float], list[Row]]:
    """The rows by what stays fixed on a line along ``axis``."""
    other = "f" if axis == "active_fraction" else "active_fraction"
    return grouped(rows, lambda row: (row.variant, getattr(row, other)))


def _curve(panel: Panel, series: str, rows: Sequence[SettingScores], axis: str, **style: Any) -> None:
    points = sorted(((getattr(row, axis), row.accuracy, row.error) for row in rows), key=lambda p: p[0])
    x, y, error = zip(*points, strict=True)
    panel.line(series, x, y, error, **{"marker": "o", **style})


def _finish(panel: Panel, mixture: Mixture, rows: Sequence[SettingScores], key: str) -> None:
    panel.level("chance", 0.5)
    if paper.is_its_model(mixture):
        panel.level(f"published boundary, {paper.BOUNDARY}", paper.BOUNDARY, color=INK, ls=":")
    panel.axes.set_ylim(min(0.45, panel.axes.get_ylim()[0]), 1.015)
    values = _values(rows, key)
    if key != "f" and values[0] > 0:
        panel.log("x", values if len(values) < 9 else None)


def accuracy(mixture: Mixture) -> Plot | None:
    rows = _placed(voronoi_rows(mixture))
    lines = {key: _lines(rows, key) for key in AXES}
    lines = {key: found for key, found in lines.items() if any(len(line) > 1 for line in found.values())}
    if not lines:
        return None
    plot = Plot(
        "mixture-accuracy",
        "Accuracy from one snapshot",
        "Voronoi features, with a model trained at each setting and tested on balanced, held-out rows. "
        + paper.counterpart("accuracy"),
        len(lines),
    )
    for key, found in lines.items():
        panel = plot.panel("", AXES[key], "accuracy")
        for (_, line), color in zip(
            sorted(found.items()), ramp(len(found), "viridis" if key == "f" else "plasma"), strict=True
        ):
            series = name_of(mixture, line[0], without=[key])
            _curve(
                panel, series, line, key, color=color, **({} if key == "f" else {"marker": "s", "ls": "-."})
            )
        _finish(panel, mixture, rows, key)
    return plot


def transfer(mixture: Mixture) -> Plot | None:
    own, moved = _placed(voronoi_rows(mixture)), _placed(mixture.transfer)
    sources = {row.trained_on.setting: row.trained_on for row in moved}
    cuts = []
    for key, sign in zip(AXES, (1, -1), strict=True):  # Through most sources; then low fraction, high force.
        through = _lines(_placed(sources.values()), key)
        for cut in sorted(through, key=lambda cut: (-len(through[cut]), sign * cut[1])):
            line = _lines(own, key).get(cut, [])
            if len(line) > 1:
                cuts.append((key, line))
                break
    if not cuts:
        return None
    plot = Plot(
        "mixture-transfer",
        "Transfer to other settings",
        "Models trained at one setting and tested at others, beside each setting's own model. "
        + paper.counterpart("accuracy"),
        len(cuts),
    )
    for key, line in cuts:
        panel = plot.panel(name_of(mixture, line[0], without=[key]), AXES[key], "accuracy")
        _curve(panel, "trained at each setting", line, key, color=INK, ms=5)
        for (setting, source), color, marker in zip(sources.items(), PALETTE, "s^vD<>", strict=False):
            on_line = {row.setting for row in line}
            tested = [row for row in moved if row.trained_on.setting == setting and row.setting in on_line]
            if setting in on_line:
                series = f"trained at {name_of(mixture, source)}"
                _curve(panel, series, tested, key, color=color, marker=marker, ls="--")
        _finish(panel, mixture, line, key)
    return plot


def accuracy_map(mixture: Mixture) -> Plot | None:
    variants = grouped(_placed(voronoi_rows(mixture)), lambda row: row.variant)
    maps = {name: rows for name, rows in variants.items() if all(len(_values(rows, k)) > 1 for k in AXES)}
    if not maps:
        return None
    plot = Plot(
        "mixture-map",
        "Map of accuracy",
        f"Voronoi features, one snapshot. Red is above {paper.BOUNDARY}, where the paper calls the two kinds "
        f"distinguishable; blank settings were not simulated. {paper.counterpart('map')}",
        len(maps),
        columns=2,
    )
    for variant, rows in maps.items():
        panel = plot.panel(variant, *AXES.values())
        forces, fractions = (_values(rows, key) for key in AXES)
        grid = np.full((len(fractions), len(forces)), np.nan)
        for row in rows:
            x, y = forces.index(row.f or 0), fractions.index(row.active_fraction)
            grid[y, x] = row.accuracy
            color = "white" if abs(grid[y, x] - paper.BOUNDARY) > 0.13 else INK
            panel.axes.text(x, y, f"{grid[y, x]:.2f}", ha="center", va="center", color=color, size=6)
            panel.record("accuracy", row.f, row.active_fraction, row.error, row.accuracy)
        cells = panel.axes.pcolormesh(
            range(len(forces)), range(len(fractions)), grid, cmap="RdBu_r", norm=Normalize(0.5, 1), ec="white"
        )
        panel.axes.set_xticks(range(len(forces)), [f"{value:g}" for value in forces])
        panel.axes.set_yticks(range(len(fractions)), [f"{value:g}" for value in fractions])
    plot.colour_bar(cells, "accuracy")
    return plot


def _place(row: OfSetting) -> tuple[str, float, float]:
    return row.variant, row.f or 0, row.active_fraction


def feature_sets(mixture: Mixture) -> Plot | None:
    """Also the picture of a study with one setting."""
    named: list[tuple[str, SettingScores]] = [(row.features, row) for row in mixture.accuracy]
    named += [("voronoi, neural network", row) for row in mixture.baseline]
    settings = grouped(named, lambda pair: pair[1].setting)
    settings = {k: pairs for k, pairs in settings.items() if len(pairs) > 1} or settings
    if not settings:
        return None
    order = sorted(settings, key=lambda k: _place(mixture.setting(k)))
    labels = [name_of(mixture, mixture.setting(k)) for k in order]
    plot = Plot(
        "mixture-feature-sets",
        "Feature sets side by side",
        "Boosted trees on each set of features, and the neural network baseline. Pseudo-static features use "
        f"many frames of a tracked particle; all others use one. {paper.counterpart('feature-sets')}",
        height=max(0.9, 0.25 * len(settings)),
        wide=len(settings) > 1,
    )
    panel = plot.panel("", "accuracy", "setting")
    sets = grouped((pair for pair in named if pair[1].setting in settings), lambda pair: pair[0])
    for k, (name, pairs) in enumerate(sets.items()):
        rows = [row for _, row in pairs]
        y = np.array([order.index(row.setting) for row in rows])
        x, error = floats([row.accuracy for row in rows]), floats([row.error for row in rows])
        panel.record(name, x, [labels[index] for index in y], error)
        color, shifted = (INK, *PALETTE)[k % 7], y + 0.6 * ((k + 0.5) / len(sets) - 0.5)
        panel.axes.hlines(shifted, x - error, x + error, color=color, lw=0.9)
        panel.axes.plot(
            x, shifted, "os^vD<>"[k % 7], color=color, label=_FEATURE_SETS.get(name, name), ms=4.5
        )
    panel.mark("chance", 0.5, color=GREY, ls="--")
    for k in range(0, len(order), 2):
        panel.axes.axhspan(k - 0.5, k + 0.5, color="#f3f3f3", zorder=0, lw=0)
    panel.axes.set_yticks(range(len(order)), labels)
    panel.axes.set(
        ylabel="", ylim=(len(order) - 0.5, -0.5), xlim=(min(0.47, panel.axes.get_xlim()[0]), 1.015)
    )
    return plot


def pseudo_static(mixture: Mixture) -> Plot | None:
    rising = sorted(mixture.pseudo_static, key=lambda row: (row.variant, row.active_fraction))
    settings = grouped(rising, lambda row: row.setting)
    if not settings:
        return None
    panels = {"": list(settings.values())}
    if len(settings) > 6:
        panels = grouped(settings.values(), lambda rows: name_of(mixture, rows[0], without=["f"]))
    plot = Plot(
        "mixture-pseudo-static",
        "Pseudo-static features",
        "Accuracy from the statistics of a tracked particle's Voronoi features, by the number of frames. One "
        "frame is the single-snapshot result.",
        len(panels),
        columns=2 if len(panels) == 4 else 3,
    )

    def name(row: OfSetting) -> str:
        return name_of(mixture, row, without=[] if len(panels) == 1 else ["active_fraction", "variant"])

    ordered = sorted(mixture.pseudo_static, key=lambda row: row.f or 0)
    names = list(dict.fromkeys(map(name, ordered)))
    colors = dict(zip(names, ramp(len(names)), strict=True))
    for title, lines in panels.items():
        panel = plot.panel(title, "frames", "accuracy")
        for line in lines:
            _curve(panel, name(line[0]), line, "frames", color=colors[name(line[0])])
        _finish(panel, mixture, mixture.pseudo_static, "frames")
    return plot
