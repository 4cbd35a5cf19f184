"""Figures of where the transitions are: the phase diagram, and the order along each sweep."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hpcsim.views.names import quantity, spelled, symbol
from hpcsim.views.page import grouped
from hpcsim.views.panels import Panel
from hpcsim.views.plots import Plot
from hpcsim.views.style import BLUE, GREEN, INK, ORANGE, PALETTE, PINK, RED, SKY
from mlrun.papers import melting as paper
from mlrun.results.melting import Confusion, CriterionCurve, Crossing, Melting, Transition
from mlrun.results.values import Where

_PAPER = {"color": INK, "marker": "s", "mfc": "none", "ms": 6, "ls": "", "mew": 0.9}
_UNSTEADY = {"color": RED, "marker": "o", "mfc": "white", "ms": 3.5, "ls": "", "zorder": 5}
_UNSEEN = {"color": RED, "marker": "*", "ms": 8, "ls": "", "zorder": 3}
_ORDER_COLOURS = (ORANGE, PINK, SKY, BLUE, INK, GREEN, RED)
_LEAST_DRAWN = 0.05  # A measure of order that varies less than this is left out of its panel.


@dataclass(frozen=True)
class _Mark:
    where: Where
    value: float
    error: float | None


def _marks(found: Iterable[Transition | Confusion | CriterionCurve | Crossing]) -> list[_Mark]:
    return [
        _Mark(each.where, each.value, getattr(each, "error", None))
        for each in found
        if each.value is not None
    ]


def _methods(melting: Melting) -> list[tuple[str, list[_Mark], dict[str, Any]]]:
    """Each way in which transitions were found, with its marks and their style."""
    series: list[tuple[str, list[_Mark], dict[str, Any]]] = []
    for name, found in grouped(melting.transitions, lambda each: each.changes[0]).items():
        style = {"color": (BLUE, GREEN, PINK)[len(series) % 3], "marker": "o", "ms": 3.5, "zorder": 4}
        series.append((f"step in {name}", _marks(found), style))
    doubted: list[Transition | Confusion] = [*melting.transitions]
    if melting.reads_images:
        series.append(("confusion", _marks(melting.confusion), {"color": ORANGE, "marker": "D", "zorder": 4}))
        doubted += melting.confusion
    unseen = [curve for curve in melting.criterion.curves if not curve.seen] if melting.criterion else []
    return [
        *series,
        ("not converged", _marks(each for each in doubted if not each.converged), _UNSTEADY),
        ("learned criterion, unseen", _marks(unseen), _UNSEEN),
    ]


def _draw(panel: Panel, across: str, series: str, marks: Sequence[_Mark], **style: Any) -> None:
    """A line over `across` for each value of the other parameters. Marks of one sweep are not joined."""
    marks = sorted(marks, key=lambda mark: mark.where[across])
    others = {key for mark in marks for key in mark.where} - {across}
    varying = sorted(key for key in others if len({str(mark.where.get(key)) for mark in marks}) > 1)
    lines = grouped(
        marks, lambda mark: "".join(f", {key} = {spelled(mark.where.get(key))}" for key in varying)
    )
    for number, (rest, line) in enumerate(lines.items()):
        x = [mark.where[across] for mark in line]
        own = {"color": PALETTE[number % len(PALETTE)]} if varying and "ls" not in style else {}
        own |= {"ls": ""} if len(set(x)) < len(x) else {}
        label = series if "ls" in style else series + rest
        values, errors = [mark.value for mark in line], [mark.error for mark in line]
        panel.line(series + rest, x, values, errors, label=label, **(style | own))


def phase_diagram(melting: Melting) -> Plot | None:
    across, along = melting.across, symbol(melting.along)
    if across is None or melting.maps:
        return None
    methods = _methods(melting)
    published = {str(entry.where): entry.paper.value for entry in melting.confusion if entry.paper}
    compared = any(str(mark.where) in published for _, marks, _ in methods for mark in marks)
    plot = Plot(
        "melting-phase-diagram",
        "Phase diagram",
        paper.captioned(
            "phase-diagram",
            "The transitions; those of the learned criterion where it was never trained; and those of each "
            "measured quantity at its best threshold (dashed: at its conventional one). Grey dots are the "
            "state points.",
        ),
        panels=2 if compared else 1,
        height=2.5,
    )
    panel = plot.panel("Transitions" if compared else "", quantity(across), quantity(melting.along))
    for series, marks, style in methods:
        _draw(panel, across, series, marks, **style)
    for scored, color, marker in zip(melting.evaluation, PALETTE[2:], "x+12", strict=False):
        crosses, dashes = {"marker": marker, "ms": 6, "ls": ""}, {"ls": "--", "lw": 0.9}
        for choice, style in ((scored.best, crosses), (scored.conventional, dashes)):
            if choice:
                series = f"{quantity(scored.name, short=True)} at {choice.threshold:.3g}"
                _draw(panel, across, series, _marks(choice.transitions), color=color, **style)
    if melting.paper and across == paper.ACROSS:
        points = [(point.f, point.gamma, point.error) for point in melting.paper.points]
        panel.line("published", *zip(*points, strict=True), **_PAPER)

    if any(marks for _, marks, _ in methods):
        for phase, (x, y) in zip(melting.phases, ((0.85, 0.05), (0.15, 0.92)), strict=True):
            panel.axes.text(x, y, phase, transform=panel.axes.transAxes, ha="center", size=9, style="italic")
    grid = [(entry.where[across], point) for entry in melting.confusion for point in entry.points]
    panel.line("state points", *zip(*grid, strict=True), color="#c4c4c4", marker=".", ms=2.5, ls="", zorder=0)

    if compared:
        panel = plot.panel("Against the published values", quantity(across), f"difference in {along}* (%)")
        panel.level("published", 0, label="", color=INK, ls="-")
        for series, marks, style in methods:
            known = [
                (mark, published[str(mark.where)] / 100) for mark in marks if str(mark.where) in published
            ]
            relative = [
                _Mark(m.where, m.value / percent - 100, (m.error or 0) / percent) for m, percent in known
            ]
            _draw(panel, across, series, relative, **(style | {"ls": ""}))
    return plot


def order(melting: Melting) -> Plot | None:
    if not melting.sweeps:
        return None
    plot = Plot(
        "melting-order",
        "Order along each sweep",
        "The mean of each kind of order that varies, with its standard error over replicas. A transition is "
        "a large step in one of them; its band is the 95% interval.",
        len(melting.sweeps),
        columns=2 if len(melting.sweeps) == 4 else 3,
    )
    for sweep in melting.sweeps:
        panel = plot.panel(sweep.label, quantity(sweep.along or melting.along), "order")
        for (name, curve), color in zip(sweep.order.items(), itertools.cycle(_ORDER_COLOURS)):
            values = [value or 0.0 for value in curve.values]
            if max(values) - min(values) >= _LEAST_DRAWN or name == "orientational order":
                panel.line(name, curve.points, curve.values, curve.errors, color=color, marker="o")
        for found in melting.transitions_of(sweep):
            series, color = ("transition", GREEN) if found.converged else ("transition, not converged", RED)
            panel.mark(series, found.value, found.error, (found.low, found.high), color=color)
        if sweep.paper:
            panel.mark("published", sweep.paper.value, color=INK, ls=":", lw=1.2)
    return plot
