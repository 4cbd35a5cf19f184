"""Results in words, for the terminal and the report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mlrun.results.maps import Map
from mlrun.results.melting import (
    CriterionCurve,
    Evaluation,
    Melting,
    Published,
    Refinement,
    SizeFamily,
    Transition,
)

if TYPE_CHECKING:
    from mlrun.phases.change import PhaseChange


def digits(value: float, width: float, fewest: int = 4) -> str:
    """A format for numbers near `value` that keeps two or three digits of a difference of `width`."""
    needed = math.floor(math.log10(abs(value) / width)) + 3 if value and width else 0
    return f".{max(fewest, needed)}g"


def summary(melting: Melting) -> list[str]:
    """What `learn` prints."""
    lines = ["Transitions, with 95% intervals:"] if melting.sweeps else []
    for sweep in (sweep for sweep in melting.sweeps if sweep.answer != "none" or not melting.maps):
        lines.append(f"  {sweep.label}: {sweep.summary}{_published(sweep.paper)}")
        if sweep.advice:
            lines.append(f"    {sweep.advice}")
    lines += map(regions, melting.maps)
    if melting.refinement:
        lines.append(refinement(melting.refinement))
    if melting.reads_images:
        lines.append("Transition by confusion on images:")
        lines += [f"  {entry.label}: {entry.summary}{_published(entry.paper)}" for entry in melting.confusion]
    if melting.criterion:
        lines.append("Transition by the criterion:")
        lines += [_crossing(melting, curve) for curve in melting.criterion.curves]
    lines += [f"Probe, {entry.label}: {entry.summary}" for entry in melting.probe]
    for family in melting.finite_size:
        sizes = ", ".join(f"{size.n:.0f}" for size in family.sizes)
        lines.append(f"Finite size, {family.label}, N = {sizes}: {size_verdict(family)}")
    if melting.evaluation and melting.ceiling is not None:
        lines += [f"Empirical criteria (at most {melting.ceiling:.4f}):", *ranking(melting.evaluation)]
    return lines + [f"Note: {note}" for note in melting.notes]


def starts(found: Transition | PhaseChange) -> str:
    """What the other starts showed, if they were tried."""
    if found.hysteresis is not None:
        return f"from the half start, as the others disagree (the first gave {found.hysteresis:.4g})"
    return "" if found.starts == "unchecked" else f"the starts {found.starts}"


def regions(found: Map) -> str:
    x, y = found.along
    named = "; ".join(
        f"{region.name}, as at {x} = {region.typical[0]:g}, {y} = {region.typical[1]:g}"
        for region in found.regions
    )
    count = f"{len(found.regions)} regions" if len(found.regions) > 1 else "one region"
    return f"The map{f' for {found.label}' if found.where else ''} has {count}: {named}."


def refinement(progress: Refinement) -> str:
    return (
        f"{'Finished' if progress.finished else 'Stopped'} after {progress.rounds} rounds towards a "
        f"tolerance of {100 * progress.tolerance:g}%: {progress.runs:,} runs, "
        f"{progress.particle_steps:.2g} particle-steps."
    )


def _crossing(melting: Melting, curve: CriterionCurve) -> str:
    found, remarks = "the confidences do not cross", ["trained on" if curve.seen else "unseen"]
    if curve.value is not None:
        spec = digits(curve.value, 2 * (curve.error or 0))
        found = f"{melting.along} = {curve.value:{spec}} +- {curve.error:.3g}"
    if len(curve.crossings) > 1:
        remarks.append(f"crossings at {', '.join(f'{crossing:.4g}' for crossing in curve.crossings)}")
    if not melting.is_converged(curve):
        remarks.append("NOT CONVERGED")
    return f"  {curve.label}: {found} ({'; '.join(remarks)}){_published(curve.paper)}"


def size_verdict(family: SizeFamily) -> str:
    """What a family of sizes shows."""
    found = [size.value is not None for size in family.sizes]
    if not all(found):
        return f"{'not every' if any(found) else 'no'} size shows a transition"
    return "the sizes agree within errors" if family.consistent else "the sizes do not agree"


def ranking(evaluations: Sequence[Evaluation]) -> list[str]:
    """A line for each criterion: its score, its best threshold, and any crossing that is not unique."""
    width = max((len(entry.name) for entry in evaluations), default=0)
    lines = []
    for entry in evaluations:
        text = "no score: it does not vary"
        if best := entry.best:
            text = f"{best.score:.4f} at the threshold {best.threshold:.3g}"
            if best.range and best.range[0] < best.range[1]:
                text += f" ({best.range[0]:.3g} to {best.range[1]:.3g} tie)"
            for transition in best.transitions:
                if transition.status != "ok":
                    text += f"; {transition.status} crossing at {transition.label}"
        lines.append(f"  {entry.name:<{width}}  {text}")
    return lines


def _published(paper: Published | None) -> str:
    return f"  [paper: {paper.value:g}]" if paper else ""
