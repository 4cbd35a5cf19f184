"""Figures of the melting paper's methods: confusion, the criterion, thresholds, sizes and the probe."""

from hpcsim.observables.registry import OBSERVABLES
from hpcsim.views import names
from hpcsim.views.page import measured, typeset
from hpcsim.views.panels import Panel
from hpcsim.views.plots import Plot, file_stem
from hpcsim.views.style import BLUE, GREEN, GREY, INK, ORANGE, RED, ramp
from mlrun.papers import melting as paper
from mlrun.phases.wording import size_verdict
from mlrun.results.melting import Confusion, CriterionCurve, Evaluation, Melting


def _transition(panel: Panel, melting: Melting, entry: Confusion | CriterionCurve) -> None:
    steady = melting.is_converged(entry)
    series = "transition, with its error" if steady else "transition, not converged"
    panel.mark(series, entry.value, entry.error, color=GREEN if steady else RED)
    for other in entry.weaker if isinstance(entry, Confusion) else ():
        panel.mark("other transition", other, color=GREEN, ls="--")
    if entry.paper:
        panel.mark("published", entry.paper.value, color=INK, ls=":", lw=1.2)


def _split(melting: Melting) -> str:
    return f"trial split in {names.quantity(melting.along, short=True)}"


def _verdict(melting: Melting, entry: Confusion | CriterionCurve) -> str:
    found = "none found" if entry.value is None else measured(entry.value, entry.error)
    doubt = "" if melting.is_converged(entry) or entry.value is None else ", not converged"
    return f"{entry.label}: {found}{doubt}"


def confusion(melting: Melting) -> Plot | None:
    entries = melting.confusion
    if not entries:
        return None
    plot = Plot(
        "melting-confusion",
        "Learning by confusion",
        paper.captioned(
            "confusion",
            "Test accuracy when the data is labelled by a trial split. It tends to 1 at both ends because "
            "one label dominates, as the majority baseline shows; the transition is the peak between.",
        ),
        len(entries),
        columns=2 if len(entries) == 4 else 3,
    )
    for entry in entries:
        panel = plot.panel(_verdict(melting, entry), _split(melting), "accuracy")
        splits = entry.splits
        panel.line("all held-out data", splits, entry.accuracy, color=BLUE, marker="o", zorder=3)
        for fold in entry.folds:
            style = {"color": BLUE, "alpha": 0.35, "lw": 0.7, "label": "each held-out set"}
            panel.line(fold.name, splits, fold.accuracy, **style)
        panel.line("majority baseline", splits, entry.baseline, color=GREY, ls="--", lw=1)
        _transition(panel, melting, entry)
        panel.axes.set_ylim(min(0.48, panel.axes.get_ylim()[0]), 1.015)
    return plot


def criterion(melting: Melting) -> Plot | None:
    curves = melting.criterion.curves if melting.criterion else []
    unseen = [curve for curve in curves if not curve.seen]
    if not curves:
        return None
    plot = Plot(
        "melting-criterion",
        "The learned criterion",
        paper.captioned(
            "criterion",
            "Mean confidence in each phase; the transition is where the two cross. "
            + ("These sweeps were never trained on." if unseen else "All these sweeps were trained on."),
        ),
        len(unseen or curves),
    )
    for curve in unseen or curves:
        panel = plot.panel(_verdict(melting, curve), names.quantity(melting.along), "confidence")
        low, high = melting.phases
        panel.line(low, curve.points, curve.confidence_low, color=ORANGE, marker="o")
        panel.line(high, curve.points, curve.confidence_high, color=BLUE, marker="s")
        _transition(panel, melting, curve)
        panel.axes.set_ylim(-0.03, 1.03)
    return plot


def evaluation(melting: Melting, quantity: Evaluation) -> Plot:
    name, best, usual = quantity.name, quantity.best, quantity.conventional
    label = typeset(quantity.label)
    axis = names.quantity(name) if name in OBSERVABLES else label
    scored = "; and its score, the mean confusion accuracy at the crossings, against the threshold"
    plot = Plot(
        f"melting-evaluation-{file_stem(name)}",
        f"{names.heading(name) if name in OBSERVABLES else label}, with thresholds",
        paper.captioned(
            f"evaluation-{name}",
            f"Its value along each sweep{scored if best else ''}. Crosses are interpolated linearly.",
        ),
        panels=2 if best and best.range else 1,
    )
    panel = plot.panel("Along each sweep", names.quantity(melting.along), axis)
    for curve, color in zip(quantity.curves, ramp(len(quantity.curves)), strict=True):
        panel.line(curve.label, curve.points, curve.values, curve.errors, color=color, marker=".")
    chosen = [("best threshold", best, RED, "-"), ("conventional threshold", usual, GREY, "--")]
    for series, choice, color, dashes in chosen:
        if choice:
            panel.level(series, choice.threshold, color=color, ls=dashes)
            x = [crossing for transition in choice.transitions for crossing in transition.crossings]
            style = {"color": color, "marker": "x", "ms": 6, "ls": "", "label": ""}
            panel.line(f"crossings of the {series}", x, [choice.threshold] * len(x), **style)
    panel.log("y" if quantity.log else "")  # The liquid's values would dwarf the thresholds.
    if best and best.range:
        panel = plot.panel("Score against threshold", "threshold", "score")
        panel.line("score", quantity.thresholds, quantity.scores, color=INK, label="")
        for series, choice, color, dashes in chosen:
            if choice:
                panel.mark(series, choice.threshold, color=color, ls=dashes)
        panel.axes.axvspan(*best.range, color=RED, alpha=0.1, lw=0, label="thresholds that tie")
        panel.mark("published threshold", quantity.paper_threshold, color=INK, ls=":", lw=1.2)
        if melting.ceiling is not None:
            panel.level("highest possible score", melting.ceiling, color=GREEN, ls="-.")
        panel.log("x" if quantity.log else "")
    return plot


def finite_size(melting: Melting) -> Plot | None:
    if not melting.finite_size:
        return None
    plot = Plot(
        "melting-finite-size",
        "Finite size",
        paper.captioned(
            "finite-size", "Confusion curves at each number of particles, and the transitions they give."
        ),
        2 * len(melting.finite_size),
        columns=2,
    )
    along = names.quantity(melting.along, short=True)
    for group in melting.finite_size:
        sizes = group.sizes
        panel = plot.panel(group.label, _split(melting), "accuracy")
        for size, color in zip(sizes, ramp(len(sizes)), strict=True):
            entry = melting.confusion[size.index]
            panel.line(f"n = {size.n:.0f}", entry.splits, entry.accuracy, color=color, marker="o")
            style = {"color": GREY, "ls": "--", "lw": 1, "label": "majority baseline"}
            panel.line(f"majority baseline, N = {size.n:.0f}", entry.splits, entry.baseline, **style)
        panel = plot.panel(size_verdict(group).capitalize(), names.quantity("n"), f"transition {along}*")
        n, values, errors = zip(*((size.n, size.value, size.error) for size in sizes), strict=True)
        panel.line("transition", n, values, errors, color=BLUE, marker="o", ms=5, ls="", label="")
        panel.axes.set_xticks(n)
        if published := next(filter(None, (melting.confusion[size.index].paper for size in sizes)), None):
            panel.level("published", published.value, color=INK, ls=":", lw=1.2)
        panel.axes.margins(0.15, 0.3)
    return plot


def probe(melting: Melting) -> Plot | None:
    if not melting.probe:
        return None
    plot = Plot(
        "melting-probe",
        "Probe for intermediate phases",
        paper.captioned(
            "probe",
            "Accuracy in telling the frames just below each value from those just above it. Every "
            "transition gives a peak, so an intermediate phase wider than the resolution gives two.",
        ),
        len(melting.probe),
    )
    for entry in melting.probe:
        title = f"{entry.label}, resolution {entry.resolution:g}"
        panel = plot.panel(title, names.quantity(melting.along), "accuracy")
        panel.line("all held-out data", entry.centres, entry.accuracy, color=BLUE, marker="o", zorder=3)
        for fold in entry.folds:
            style = {"color": BLUE, "alpha": 0.35, "lw": 0.7, "label": "each held-out set"}
            panel.line(fold.name, entry.centres, fold.accuracy, **style)
        panel.level("chance", 0.5)
        for found in entry.transitions:
            panel.mark("transition, with its error", found.value, found.error, color=GREEN)
        panel.axes.set_ylim(min(0.45, panel.axes.get_ylim()[0]), 1.015)
    return plot
