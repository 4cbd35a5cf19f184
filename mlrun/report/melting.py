"""The chapter on transitions: its findings, its warnings and the order of its parts."""

from hpcsim.views.names import symbol, words
from hpcsim.views.page import Chapter, Section, measured, number, settings_table, typeset
from mlrun.phases import wording
from mlrun.report import maps
from mlrun.report import melting_diagram as diagram
from mlrun.report import melting_figures as figures
from mlrun.report import melting_pictures as pictures
from mlrun.report import melting_tables as tables
from mlrun.results.melting import Melting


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
                    tables.transitions(melting),
                    tables.advice(melting),
                    diagram.phase_diagram(melting),
                    diagram.order(melting),
                ],
            ),
            Section("Learning by confusion", [tables.confusion(melting), figures.confusion(melting)]),
            Section("The learned criterion", [figures.criterion(melting), tables.criterion(melting)]),
            Section(
                "Conventional criteria, scored",
                [
                    tables.ranking(melting),
                    *(figures.evaluation(melting, each) for each in melting.evaluation),
                ],
            ),
            Section(
                "Intermediate phases and finite size",
                [figures.probe(melting), tables.probe(melting), figures.finite_size(melting)],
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
                    tables.training(melting),
                    tables.drifting(melting),
                    settings_table("Settings", melting.settings),
                ],
            ),
        ],
    )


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
            f"{words(name)} at {tables.tied_thresholds(best)}"
            for name, best, score in scored
            if score >= top - 1e-9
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
        (value, interval), doubt = (
            tables.value_and_interval(each),
            "" if each.converged else ", not converged",
        )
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
    relative = (tables.difference(entry.value, entry.paper) for entry in found)
    if differences := [abs(each) for each in relative if each is not None]:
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
