"""Figures of where the transitions are: the phase diagram, confusion, the criterion, the probe and sizes."""

from mlrun.phases.wording import size_verdict
from mlrun.report.page import Entry, column, grouped, measured, symbol, typeset
from mlrun.report.plots import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, RED, Panel, Plot, ramp

_PAPER = {"color": INK, "marker": "s", "mfc": "none", "ms": 8, "ls": "", "mew": 0.9}


def _by_the_rest(entries: list[Entry], across: str) -> dict[str, list[Entry]]:
    """Entries in order of ``across``, apart for each value of the other parameters that vary."""
    entries = sorted((e for e in entries if across in e["where"]), key=lambda e: e["where"][across])
    others = {key for e in entries for key in e["where"]} - {across}
    varying = sorted(key for key in others if len({str(e["where"].get(key)) for e in entries}) > 1)
    return grouped(entries, lambda e: "".join(f", {symbol(k)} = {e['where'].get(k)}" for k in varying))


def phase_diagram(melting: Entry) -> Plot | None:
    across, along = melting["across"], symbol(melting["along"])
    if across is None:
        return None
    published = [e for e in melting["confusion"] if e["paper"] and e["value"] is not None]
    plot = Plot(
        "melting-phase-diagram",
        "Phase diagram",
        "Transitions found by confusion, by the learned criterion where it was never trained, and by each "
        "measured quantity at its best threshold (dashed: at its conventional one). Grey dots are the state "
        "points. Counterpart of the melting paper's figure 1b.",
        panels=1 + bool(published),
        height=3.4,
    )
    panel = plot.panel("Transitions", symbol(across), along)

    def draw(target: Panel, series: str, entries: list[Entry], **style: object) -> None:
        for k, (rest, line) in enumerate(_by_the_rest(entries, across).items()):
            x, errors = [e["where"][across] for e in line], column(line, "error")
            shade = {"color": PALETTE[k % len(PALETTE)]} if series == "confusion" else {"label": series}
            target.line(series + rest, x, column(line, "value"), errors, **(style | shade))

    draw(panel, "confusion", melting["confusion"], marker="o", ms=5, zorder=4)
    unsteady = [e for e in melting["confusion"] if not e["converged"] and e["value"] is not None]
    draw(panel, "not converged", unsteady, color=RED, marker="o", mfc="white", ms=5, ls="", zorder=5)
    unseen = [c for c in criterion_curves(melting) if not c["seen"]]
    draw(panel, "learned criterion, unseen", unseen, color=RED, marker="*", ms=10, ls="", zorder=3)
    for quantity, color, marker in zip(melting["evaluation"], PALETTE[2:], "x+12", strict=False):
        if best := quantity["best"]:
            series = f"{symbol(quantity['name'])} at {best['threshold']:.3g}"
            draw(panel, series, best["transitions"], color=color, marker=marker, ms=6, ls="")
        if usual := quantity["conventional"]:
            series = f"{symbol(quantity['name'])} at {usual['threshold']:.3g}"
            draw(panel, series, usual["transitions"], color=color, ls="--", lw=0.9)
    if melting["paper"] and across == "f":
        points = melting["paper"]["points"]
        panel.line("published", *(column(points, key) for key in ("f", "gamma", "error")), **_PAPER)

    # The grid may reach far beyond the transitions, which would squeeze them into a corner.
    panel.axes.margins(y=0.12)
    if any(e["value"] is not None for e in melting["confusion"]):
        panel.axes.set_ylim(panel.axes.get_ylim())
        for phase, (x, y) in zip(melting["phases"], ((0.9, 0.07), (0.12, 0.9)), strict=True):
            panel.axes.text(x, y, phase, transform=panel.axes.transAxes, ha="center", size=11, style="italic")
    grid = [
        (e["where"][across], p) for e in melting["confusion"] if across in e["where"] for p in e["points"]
    ]
    panel.line("state points", *zip(*grid, strict=True), color="#c4c4c4", marker=".", ms=2.5, ls="", zorder=0)

    if published:
        panel = plot.panel("Against the published values", symbol(across), f"difference in {along}* (%)")
        panel.level("published", 0, label="", color=INK, ls="-")

        def relative(entries: list[Entry]) -> list[Entry]:
            known = [(e, e["paper"]["value"] / 100) for e in entries if e["paper"] and e["value"] is not None]
            return [{**e, "value": e["value"] / p - 100, "error": (e["error"] or 0) / p} for e, p in known]

        draw(panel, "confusion", relative(published), marker="o", ms=5, ls="")
        draw(panel, "not converged", relative(unsteady), color=RED, marker="o", mfc="white", ms=5, ls="")
        draw(panel, "learned criterion, unseen", relative(unseen), color=RED, marker="*", ms=10, ls="")
    return plot


def _transition(panel: Panel, entry: Entry) -> None:
    steady = entry["converged"]
    series = "transition, with its error" if steady else "transition, not converged"
    panel.mark(series, entry["value"], entry["error"], color=GREEN if steady else RED)
    if entry["paper"]:
        panel.mark("published", entry["paper"]["value"], color=INK, ls=":", lw=1.2)


def _verdict(entry: Entry) -> str:
    found = "none found" if entry["value"] is None else measured(entry["value"], entry["error"])
    doubt = "" if entry["converged"] or entry["value"] is None else ", not converged"
    return f"{entry['label']}: {found}{doubt}"


def criterion_curves(melting: Entry) -> list[Entry]:
    """The criterion reads the same runs as confusion, so it shares their doubts."""
    unsteady = {entry["label"] for entry in melting["confusion"] if not entry["converged"]}
    curves = melting["criterion"]["curves"] if melting["criterion"] else []
    return [{**curve, "converged": curve["label"] not in unsteady} for curve in curves]


def confusion(melting: Entry) -> Plot | None:
    entries = melting["confusion"]
    if not entries:
        return None
    plot = Plot(
        "melting-confusion",
        "Learning by confusion",
        "Test accuracy when frames are labelled by a trial split. It tends to 1 at both ends because one "
        "label dominates, as the majority baseline shows; the transition is the peak between. Counterpart of "
        "the melting paper's figure 2b.",
        len(entries),
        columns=2 if len(entries) == 4 else 3,
        height=2.6 if len(entries) < 3 else 1.9,
    )
    for entry in entries:
        panel = plot.panel(_verdict(entry), f"trial split in {symbol(melting['along'])}", "accuracy")
        splits = entry["splits"]
        panel.line("all held-out data", splits, entry["accuracy"], color=BLUE, marker="o", zorder=3)
        for fold in entry["folds"]:
            style = {"color": BLUE, "alpha": 0.35, "lw": 0.7, "label": "each held-out set"}
            panel.line(fold["name"], splits, fold["accuracy"], **style)
        panel.line("majority baseline", splits, entry["baseline"], color=GREY, ls="--", lw=1)
        _transition(panel, entry)
        panel.axes.set_ylim(min(0.48, panel.axes.get_ylim()[0]), 1.015)
    return plot


def criterion(melting: Entry) -> Plot | None:
    curves = criterion_curves(melting)
    unseen = [curve for curve in curves if not curve["seen"]]
    if not curves:
        return None
    plot = Plot(
        "melting-criterion",
        "The learned criterion",
        "Mean confidence in each phase; the transition is where the two cross. "
        + ("These sweeps were never trained on. " if unseen else "All these sweeps were trained on. ")
        + "Counterpart of the melting paper's figure 4.",
        len(unseen or curves),
    )
    for curve in unseen or curves:
        panel = plot.panel(_verdict(curve), symbol(melting["along"]), "confidence")
        low, high = melting["phases"]
        panel.line(low, curve["points"], curve["confidence_low"], color=ORANGE, marker="o")
        panel.line(high, curve["points"], curve["confidence_high"], color=BLUE, marker="s")
        _transition(panel, curve)
        panel.axes.set_ylim(-0.03, 1.03)
    return plot


def evaluation(melting: Entry, quantity: Entry) -> Plot:
    name, best, usual = quantity["name"], quantity["best"], quantity["conventional"]
    counterpart = {"diffusion": " Counterpart of the melting paper's figure 3.",
                   "psi6": " Counterpart of the melting paper's figure 5."}  # fmt: skip
    label = typeset(quantity["label"])
    scored = "; and its score, the mean confusion accuracy at the crossings, against the threshold"
    plot = Plot(
        "melting-evaluation-" + "".join(c if c.isascii() and c.isalnum() else "-" for c in name),
        f"Thresholds on {symbol(name)}",
        f"The {label} along each sweep{scored if best else ''}.{counterpart.get(name, '')}",
        panels=1 + bool(best),
        height=2.6,
    )
    panel = plot.panel("Along each sweep", symbol(melting["along"]), symbol(name))
    for curve, color in zip(quantity["curves"], ramp(len(quantity["curves"])), strict=True):
        panel.line(curve["label"], curve["points"], curve["values"], curve["errors"], color=color, marker=".")
    chosen = [("best threshold", best, RED, "-"), ("conventional threshold", usual, GREY, "--")]
    for series, choice, color, dashes in chosen:
        if choice:
            panel.level(series, choice["threshold"], color=color, ls=dashes)
            x = [crossing for transition in choice["transitions"] for crossing in transition["crossings"]]
            style = {"color": color, "marker": "x", "ms": 6, "ls": "", "label": ""}
            panel.line(f"crossings of the {series}", x, [choice["threshold"]] * len(x), **style)
    if quantity["log"] and best:  # The liquid's values would dwarf the thresholds.
        top = max(3.5 * max(best["threshold"], usual["threshold"] if usual else 0), 1.2 * best["range"][1])
        if 0 < top < panel.axes.get_ylim()[1]:
            panel.axes.set_ylim(-0.05 * top, top)
    if best:
        panel = plot.panel("Score against threshold", "threshold", "score")
        panel.line("score", quantity["thresholds"], quantity["scores"], color=INK, label="")
        for series, choice, color, dashes in chosen:
            if choice:
                panel.mark(series, choice["threshold"], color=color, ls=dashes)
        panel.axes.axvspan(*best["range"], color=RED, alpha=0.1, lw=0, label="thresholds that tie")
        panel.mark("published threshold", quantity["paper_threshold"], color=INK, ls=":", lw=1.2)
        if melting["ceiling"] is not None:
            panel.level("highest possible score", melting["ceiling"], color=GREEN, ls="-.")
        panel.log("x" if quantity["log"] else "")
    return plot


def finite_size(melting: Entry) -> Plot | None:
    if not melting["finite_size"]:
        return None
    plot = Plot(
        "melting-finite-size",
        "Finite size",
        "Confusion curves at each number of particles, and the transitions they give. Counterpart of the "
        "melting paper's figure 6a.",
        2 * len(melting["finite_size"]),
        columns=2,
    )
    along = symbol(melting["along"])
    for group in melting["finite_size"]:
        sizes = group["sizes"]
        panel = plot.panel(group["label"], f"trial split in {along}", "accuracy")
        for size, color in zip(sizes, ramp(len(sizes)), strict=True):
            entry = melting["confusion"][size["index"]]
            panel.line(f"N = {size['n']}", entry["splits"], entry["accuracy"], color=color, marker="o")
            style = {"color": GREY, "ls": "--", "lw": 1, "label": "majority baseline"}
            panel.line(f"majority baseline, N = {size['n']}", entry["splits"], entry["baseline"], **style)
        panel = plot.panel(size_verdict(group).capitalize(), "N", f"{along}*")
        series = [column(sizes, key) for key in ("n", "value", "error")]
        panel.line("transition", *series, color=BLUE, marker="o", ms=5, ls="", label="")
        panel.axes.set_xticks(column(sizes, "n"))
        for paper in [p for size in sizes if (p := melting["confusion"][size["index"]]["paper"])][:1]:
            panel.level("published", paper["value"], color=INK, ls=":", lw=1.2)
        panel.axes.margins(0.15, 0.3)
    return plot


def probe(melting: Entry) -> Plot | None:
    if not melting["probe"]:
        return None
    plot = Plot(
        "melting-probe",
        "Probe for intermediate phases",
        "Accuracy in telling the frames just below each value from those just above it. Every transition "
        "gives a peak, so an intermediate phase wider than the resolution gives two. Counterpart of the "
        "melting paper's figure 6d.",
        len(melting["probe"]),
        height=2.3 if len(melting["probe"]) < 3 else 1.7,
    )
    for entry in melting["probe"]:
        title = f"{entry['label']}, resolution {entry['resolution']:g}"
        panel = plot.panel(title, symbol(melting["along"]), "accuracy")
        panel.line("all held-out data", entry["centres"], entry["accuracy"], color=BLUE, marker="o", zorder=3)
        for fold in entry["folds"]:
            style = {"color": BLUE, "alpha": 0.35, "lw": 0.7, "label": "each held-out set"}
            panel.line(fold["name"], entry["centres"], fold["accuracy"], **style)
        panel.level("chance", 0.5)
        for found in entry["transitions"]:
            panel.mark("transition, with its error", found["value"], found["error"], color=GREEN)
        panel.axes.set_ylim(min(0.45, panel.axes.get_ylim()[0]), 1.015)
    return plot
