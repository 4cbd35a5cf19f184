"""The chapter on a transition along a sweep."""

from hpcsim.views.names import symbol, words
from hpcsim.views.page import ABSENT, Chapter, Section, Table, measured, number, settings_table, typeset
from mlrun.phases import wording
from mlrun.phases.wording import digits
from mlrun.report import maps
from mlrun.report import melting_diagram as diagram
from mlrun.report import melting_figures as figures
from mlrun.report import melting_pictures as pictures
from mlrun.results.melting import Melting, Published, Threshold, Transition


def chapter(melting: Melting) -> Chapter:
    low, high = melting.phases
    named = "" if low.endswith(f" {melting.along}") else f" from {low} to {high}"
    cited = '"The melting paper" is by Guo, Ai and He.'
    if melting.paper:
        cited = f'Published values are from "the melting paper": {melting.paper.citation.rstrip(".")}.'
    title, snapshots = f"Transition{named} along {symbol(melting.along)}", pictures.snapshots(melting)
    if melting.maps:
        title = f"Phases over {' and '.join(map(symbol, melting.maps[0].along))}"
    return Chapter(
        title=title,
        findings=_findings(melting),
        warnings=_warnings(melting),
        notes=melting.notes,
        sections=[
            Section("Regions", [*maps.diagrams(melting), snapshots if melting.maps else None]),
            Section(
                "Transitions",
                [
                    _transitions(melting),
                    _advice(melting),
                    diagram.phase_diagram(melting),
                    diagram.order(melting),
                ],
            ),
            Section("Learning by confusion", [_confusion(melting), figures.confusion(melting)]),
            Section("The learned criterion", [figures.criterion(melting), _criterion(melting)]),
            Section(
                "Conventional criteria, scored",
                [_ranking(melting), *(figures.evaluation(melting, each) for each in melting.evaluation)],
            ),
            Section(
                "Intermediate phases and finite size",
                [figures.probe(melting), _probe(melting), figures.finite_size(melting)],
            ),
            Section(
                "Configurations",
                [
                    None if melting.maps else snapshots,
                    pictures.structure(melting),
                    pictures.feature_maps(melting),
                ],
            ),
            Section(
                "Method",
                [
                    typeset(" ".join(melting.method)),
                    cited,
                    _training(melting),
                    _drifting(melting),
                    settings_table("Settings", melting.settings),
                ],
            ),
        ],
    )


def _difference(value: float | None, paper: Published | None) -> float | None:
    return None if value is None or paper is None else value / paper.value - 1


def _thresholds(choice: Threshold) -> str:
    """All that tie, since the grid cannot choose among them."""
    ends = choice.range or [choice.threshold]
    return " to ".join(dict.fromkeys(number(end, ".3g") for end in ends))


def _place(found: Transition) -> tuple[str, str]:
    """A transition's value and its interval."""
    spec = digits(found.value, found.high - found.low)
    return number(found.value, spec), f"{number(found.low, spec)} to {number(found.high, spec)}"


def _findings(melting: Melting) -> list[str]:
    findings = [typeset(wording.regions(each)) for each in melting.maps]
    findings += _found_from_order(melting) if melting.sweeps else []
    if melting.reads_images:
        findings += _found_from_images(melting)
    if melting.refinement:
        findings.append(wording.refinement(melting.refinement))
    scored = [(each.name, each.best, each.best.score or 0) for each in melting.evaluation if each.best]
    if scored:
        top = scored[0][2]
        tied = [
            f"{words(name)} at {_thresholds(best)}" for name, best, score in scored if score >= top - 1e-9
        ]
        findings.append(
            f"The best score of a threshold is {top:.3f}, of a possible {number(melting.ceiling, '.3f')}"
            f"{', and is shared' if len(tied) > 1 else ''}: {'; '.join(tied)}."
        )
    return findings


def _found_from_order(melting: Melting) -> list[str]:
    sweeps, along = melting.sweeps, symbol(melting.along)
    if len(sweeps) > 1:
        found, undecided = (
            sum(sweep.answer == answer for sweep in sweeps) for answer in ("found", "undecided")
        )
        doubt = f" In {undecided} there are too few runs to tell." if undecided else ""
        return [f"Order shows a transition in {found} of {len(sweeps)} sweeps.{doubt}"]
    where = f" for {sweeps[0].label}" if sweeps[0].where else ""
    findings = []
    for each in melting.transitions:
        (value, interval), doubt = _place(each), "" if each.converged else ", not converged"
        findings.append(
            f"A transition at {along}* = {value} (95% interval {interval}{doubt}){where}, "
            f"in {', '.join(each.changes)}."
        )
    return findings or [f"{sweeps[0].summary[0].upper()}{sweeps[0].summary[1:]}."]


def _found_from_images(melting: Melting) -> list[str]:
    entries, along = melting.confusion, symbol(melting.along)
    found = [entry for entry in entries if entry.value is not None]
    unsteady = sum(not entry.converged for entry in found)
    if not found:
        return ["No transition found by confusion on images."]
    where = f"in {len(found)} of {len(entries)} sweeps{f' ({unsteady} not converged)' if unsteady else ''}"
    if len(entries) == 1:
        doubt = " (not converged)" if unsteady else ""
        where = f"at {along}* = {measured(found[0].value, found[0].error)}{doubt}"
    findings = [f"Confusion on images finds a transition {where}."]
    if differences := [abs(d) for entry in found if (d := _difference(entry.value, entry.paper)) is not None]:
        which = f"at most {max(differences):.1%}" if len(differences) > 1 else f"{differences[0]:.1%}"
        findings.append(f"Its difference from the published value is {which}.")
    return findings


def _warnings(melting: Melting) -> list[str]:
    warnings = []
    doubted = [entry.label for entry in melting.confusion if not (entry.converged or melting.maps)]
    doubted += [found.label for found in melting.transitions if not (found.converged or found.grazing)]
    if unsteady := list(dict.fromkeys(doubted)):
        warnings.append(
            f"Not converged: {'; '.join(unsteady)}. Runs were still changing, or still depended on their "
            "start, which can shift or hide a transition. Equilibrate and sample for longer. Runs that were "
            "seen to drift are listed under Method."
        )
    warnings += [
        f"The probe at {entry.label}: {typeset(entry.summary)}."
        for entry in melting.probe
        if "DOUBTFUL" in entry.summary
    ]
    if blocks := [entry.label for entry in melting.confusion if entry.held_out != "replicas"]:
        warnings.append(
            f"Tested on later or earlier frames of the training runs, not on independent replicas: "
            f"{'; '.join(blocks)}. Accuracies may be too high, and intervals rest on the scatter between "
            "neighbouring points."
        )
    for group in melting.finite_size:
        if not group.consistent:
            warnings.append(f"{group.label}: the system sizes do not give the same transition.")
    return warnings


def _comparison(value: float | None, paper: Published | None) -> list[str]:
    return [
        measured(paper.value, paper.error) if paper else ABSENT,
        number(_difference(value, paper), "+.1%"),
    ]


def _state(converged: bool) -> str:
    return "no drift detected" if converged else "NOT CONVERGED"


def _transitions(melting: Melting) -> Table:
    rows = [
        [
            sweep.label,
            *_place(found),
            ", ".join(found.changes),
            wording.starts(found) or ABSENT,
            *_comparison(found.value, sweep.paper),
            "left to other sweeps" if found.grazing and not found.converged else _state(found.converged),
        ]
        for sweep in melting.sweeps
        for found in melting.transitions_of(sweep)
    ]
    star = "Value" if melting.maps else f"{symbol(melting.along)}*"
    header = ["Sweep", star, "95% interval", "What changes", "Starts", "Published", "Difference", "State"]
    return Table(
        "Transitions", header, rows, "A transition lies where the first measure named changes fastest."
    )


def _advice(melting: Melting) -> Table:
    rows = [
        [sweep.label, ABSENT if sweep.answer == "found" else sweep.summary, sweep.advice or ABSENT]
        for sweep in melting.sweeps
        if sweep.advice or not melting.maps
    ]
    return Table("What to do next", ["Sweep", "Result", "Advice"], rows)


def _confusion(melting: Melting) -> Table | None:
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


def _criterion(melting: Melting) -> Table | None:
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


def _ranking(melting: Melting) -> Table:
    rows = []
    for quantity in melting.evaluation:
        for kind, choice in (("best", quantity.best), ("conventional", quantity.conventional)):
            if choice:
                trouble = [f"{t.label}: {t.status}" for t in choice.transitions if t.status != "ok"]
                ties = _thresholds(choice)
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


def _probe(melting: Melting) -> Table:
    return Table(
        "What the probe finds",
        ["Sweep", "Result"],
        [[e.label, typeset(e.summary)] for e in melting.probe],
    )


def _training(melting: Melting) -> Table:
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


def _drifting(melting: Melting) -> Table:
    rows = [
        [name, typeset(entry.drift.get(name, ABSENT))]
        for entry in melting.confusion
        for name in entry.drifting
    ]
    return Table("Runs that were still changing", ["Run", "How"], rows, folded=True)
