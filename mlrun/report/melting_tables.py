"""The tables of the chapter on transitions."""

from hpcsim.views.names import symbol, words
from hpcsim.views.page import ABSENT, Table, measured, number, typeset
from mlrun.phases import wording
from mlrun.phases.wording import digits
from mlrun.results.melting import Melting, Published, Threshold, Transition


def difference(value: float | None, paper: Published | None) -> float | None:
    return None if value is None or paper is None else value / paper.value - 1


def tied_thresholds(choice: Threshold) -> str:
    """All that tie, since the grid cannot choose among them."""
    ends = choice.range or [choice.threshold]
    return " to ".join(dict.fromkeys(number(end, ".3g") for end in ends))


def value_and_interval(found: Transition) -> tuple[str, str]:
    """A transition's value and its interval."""
    spec = digits(found.value, found.high - found.low)
    return number(found.value, spec), f"{number(found.low, spec)} to {number(found.high, spec)}"


def _comparison(value: float | None, paper: Published | None) -> list[str]:
    return [
        measured(paper.value, paper.error) if paper else ABSENT,
        number(difference(value, paper), "+.1%"),
    ]


def _state(converged: bool) -> str:
    return "no drift detected" if converged else "NOT CONVERGED"


def transitions(melting: Melting) -> Table:
    rows = [
        [
            sweep.label,
            *value_and_interval(found),
            ", ".join(found.changes),
            wording.starts(found) or ABSENT,
            *_comparison(found.value, sweep.paper),
            "left to other sweeps" if found.grazing and not found.converged else _state(found.converged),
        ]
        for sweep in melting.sweeps
        for found in melting.transitions_of(sweep)
    ]
    star = "Along the other parameter" if melting.maps else f"{symbol(melting.along)}*"
    header = ["Sweep", star, "95% interval", "What changes", "Starts", "Published", "Difference", "State"]
    return Table(
        "Transitions", header, rows, "A transition lies where the first measure named changes fastest."
    )


def advice(melting: Melting) -> Table:
    rows = [
        [sweep.label, ABSENT if sweep.answer == "found" else sweep.summary, sweep.advice or ABSENT]
        for sweep in melting.sweeps
        if sweep.advice or (sweep.answer != "found" and not melting.maps)
    ]
    return Table("What to do next", ["Sweep", "Result", "Advice"], rows)


def confusion(melting: Melting) -> Table | None:
    """Only a network on images has a transition of its own."""
    if not melting.reads_images:
        return None
    along = symbol(melting.along)
    rows = [
        [
            entry.label,
            measured(entry.value, entry.error),
            *_comparison(entry.value, entry.paper),
            entry.summary if entry.value is None else _state(entry.converged),
            ", ".join(map(number, entry.weaker)) or ABSENT,
            ", ".join(map(number, entry.suggest)) or ABSENT,
        ]
        for entry in melting.confusion
    ]
    header = ["Sweep", f"{along}*", "Published", "Difference", "State", "Weaker peaks", f"Next, add {along}"]
    caption = "The error is the spread over held-out sets, and at least half a grid step."
    if others := [
        each.label for each in melting.confusion if each.paper and each.paper.method == "criterion"
    ]:
        caption += f" For {' and '.join(others)} the published value comes from the learned criterion."
    return Table("Transitions by confusion on images", header, rows, caption)


def criterion(melting: Melting) -> Table | None:
    if not melting.criterion:
        return None
    curves = melting.criterion.curves
    rows = [
        [
            curve.label,
            "yes" if curve.seen else "no",
            measured(curve.value, curve.error),
            *_comparison(curve.value, curve.paper),
            ", ".join(map(number, curve.crossings)) or "none",
            ABSENT if melting.is_converged(curve) else "NOT CONVERGED",
        ]
        for curve in curves
    ]
    star = f"{symbol(melting.along)}*"
    header = ["Sweep", "Trained on", star, "Published", "Difference", "Crossings", "State"]
    caption = f"The network is saved in {melting.criterion.model}; hpcsim predict applies it to other frames."
    return Table("Transitions by the learned criterion", header, rows, caption)


def ranking(melting: Melting) -> Table:
    rows = []
    for quantity in melting.evaluation:
        for kind, choice in (("best", quantity.best), ("conventional", quantity.conventional)):
            if choice:
                trouble = [f"{t.label}: {t.status}" for t in choice.transitions if t.status != "ok"]
                ties = tied_thresholds(choice)
                published = quantity.paper_threshold if kind == "best" else None
                rows.append(
                    [
                        f"{words(quantity.name)}, {kind}",
                        number(choice.threshold, ".3g"),
                        ties if " to " in ties else ABSENT,
                        number(published),
                        number(choice.score, ".3f"),
                        "; ".join(trouble) or "one in each sweep",
                    ]
                )
    caption = (
        "A threshold's score is the mean confusion accuracy at the transitions that it predicts (the melting "
        f"paper's equation 3). The highest possible is {number(melting.ceiling, '.3f')}. Each best "
        "threshold is chosen on the sweeps that score it, and scores have no error bars, so a small lead "
        "means little."
    )
    return Table(
        "Ranking", ["Criterion", "Threshold", "Ties", "Published", "Score", "Crossings"], rows, caption
    )


def probe(melting: Melting) -> Table:
    return Table(
        "What the probe finds",
        ["Sweep", "Result"],
        [[e.label, typeset(e.summary)] for e in melting.probe],
    )


def training(melting: Melting) -> Table:
    rows = [
        [
            entry.label,
            str(len(entry.points)),
            f"{len(entry.folds)} ({entry.held_out})",
            f"{entry.test_frames:,}",
            ", ".join(f"{symbol(key)} {value}" for key, value in entry.network.items() if value),
        ]
        for entry in melting.confusion
    ]
    return Table(
        "Training", ["Sweep", "Points", "Held-out sets", "Test frames", "Network"], rows, folded=True
    )


def drifting(melting: Melting) -> Table:
    rows = [
        [name, typeset(entry.drift.get(name, ABSENT))]
        for entry in melting.confusion
        for name in entry.drifting
    ]
    return Table("Runs that were still changing", ["Run", "How"], rows, folded=True)
