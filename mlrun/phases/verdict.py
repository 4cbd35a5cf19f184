"""What a sweep's order shows, in words, and what to do next."""

from __future__ import annotations

import numpy as np

from mlrun.phases import steps
from mlrun.phases.change import PhaseChange, Survey
from mlrun.phases.peaks import midpoints
from mlrun.phases.wording import digits, starts
from mlrun.representations.invariants import BOND_ORDER
from mlrun.results.melting import Answer, Verdict

_ORDERED = 0.6  # orientational or fourfold order, of a crystal
_DISORDERED = 0.3  # the same, of a fluid


def verdict(survey: Survey) -> Verdict:
    sweep = survey.sweep
    answer: Answer
    if survey.changes:
        answer, summary = "found", "; ".join(_found(sweep.along, change) for change in survey.changes)
        advice, points = _to_narrow(survey)
    elif doubt := _doubt(survey):
        reason, advice, points = doubt
        answer, summary = "undecided", f"too few runs to tell: {reason}"
    else:
        reason, advice, points = _elsewhere(survey)
        answer, summary = "none", f"no transition in this range: {reason}"
        if not any(points):  # The range ends at 0, and few parameters have a meaning beyond it.
            advice = f"go below {sweep.along} = 0 if that has a meaning, or sweep another parameter"
            points = []
    spec = digits(np.abs(sweep.points).max(), np.diff(sweep.points).min() / 2, fewest=6)
    rounded = (round(point) if sweep.along == "n" else float(f"{point:{spec}}") for point in points)
    suggest = [point for point in dict.fromkeys(rounded) if point not in sweep.points]
    if suggest:
        advice += f" add {sweep.along} = {', '.join(f'{point:{spec}}' for point in suggest)}"
    order = {name: sweep.curve(curve.blocks.mean(axis=1)) for name, curve in survey.curves.items()}
    return Verdict(
        **sweep.heading,
        along=sweep.along,
        answer=answer,
        summary=summary,
        advice=advice if suggest or not points else "",
        suggest=suggest,
        order=order,
        paper=sweep.published,
    )


def _found(along: str, change: PhaseChange) -> str:
    place = change.place
    spec = digits(place.value, place.high - place.low)
    interval = f"{place.low:{spec}} to {place.high:{spec}}"
    text = f"{along} = {place.value:{spec}} ({interval}) in {', '.join(change.measures)}"
    text += f", {remark}" if (remark := starts(change)) else ""
    if change.converged:
        return text
    return f"{text}, left to the sweeps across its line" if change.grazing else f"{text}, NOT CONVERGED"


def between(points: np.ndarray, low: float, high: float) -> list[float]:
    """The points that halve every step of the grid that reaches into (low, high)."""
    slack = 1e-9 * np.ptp(points)
    return midpoints(points)[(points[1:] > low + slack) & (points[:-1] < high - slack)].tolist()


def _to_narrow(survey: Survey) -> tuple[str, list[float]]:
    places, sweep = [change.place for change in survey.changes], survey.sweep
    points = [point for place in places for point in between(sweep.points, place.low, place.high)]
    advice = "to narrow it,"
    if any(place.limited_by_runs for place in places):
        advice += f" use {2 * sweep.replicas} replicas and"
    if any(change.starts == "disagree" for change in survey.changes):
        advice = f"the start still matters, so set a tolerance, or sample for longer; {advice}"
    elif not all(change.converged for change in survey.changes):
        advice = f"runs near it were still changing, so equilibrate and sample for longer; {advice}"
    return advice, points


def _doubt(survey: Survey) -> tuple[str, str, list[float]] | None:
    """Why these runs cannot rule a transition out, if they cannot, and what would settle it."""
    sweep = survey.sweep
    more_runs = f"to settle it, use {max(4, 2 * sweep.replicas)} replicas, or longer runs"
    for name, step in survey.doubtful.items():
        curve, (low, high) = survey.curves[name], sweep.points[[step.first, step.last]]
        change = f"{name} changes from {sweep.along} = {low:g} to {high:g}"
        # Replicas cannot smooth a curve on which they already agree.
        if curve.roughness(step.first, step.last) > curve.variance(step.first, step.last).max():
            reason = f"{change}, but it also jumps between too many other points to be sure"
            return reason, "to settle it,", midpoints(sweep.points).tolist()
        return f"{change}, but runs scatter too much to be sure", more_runs, []
    for name, least in survey.least.items():
        if np.sqrt(survey.curves[name].variance(0, 1).mean()) > least:
            return f"the {name} of the runs scatters enough to hide a transition", more_runs, []
    return None


def _elsewhere(survey: Survey) -> tuple[str, str, list[float]]:
    """What happens in a range that has no transition, and where to look instead."""
    sweep, curves = survey.sweep, survey.curves
    points, ends = sweep.points, ("lower", "upper")
    reach = np.ptp(points) / 2
    below = max(points[0] - reach, points[0] / 2) if points[0] >= 0 else points[0] - reach
    beyond = [[(points[0] + below) / 2, below], [points[-1] + reach / 2, points[-1] + reach]]

    for name, least in survey.least.items():
        for end, (inner, outer) in enumerate(((1, 0), (-2, -1))):
            rises = np.abs(np.diff(curves[name].mean))
            if rises[outer] >= least and rises[outer] > steps.STEEPER * rises[inner]:
                reason = (
                    f"{name} changes fast at its {ends[end]} end, and a transition needs two points past it"
                )
                return reason, "to see it whole,", beyond[end]

    name = max(BOND_ORDER, key=lambda name: curves[name].mean.mean())
    order = curves[name].mean
    if order.min() < _DISORDERED and order.max() > _ORDERED:  # Both phases are here: look between them.
        less, more = np.sort([order[:-1], order[1:]], axis=0)
        gaps = (more > _DISORDERED) & (less < _ORDERED)
        reason = f"{name} spans {order.min():.2f} to {order.max():.2f}, but takes no step on this grid"
        return reason, "to look for one,", midpoints(points)[gaps].tolist()
    # Bond order this low is mostly noise, of which an ideal gas has the most.
    if order.max() < _DISORDERED and abs(trend := steps.trend(curves["defects"])) >= steps.APART:
        end = int(trend < 0)
        reason = f"every point is disordered, and defects are fewest at the {ends[end]} end"
        return reason, "to look there,", beyond[end]
    if order.min() > _ORDERED:  # Frozen defects rule a crystal's order, so it is no guide.
        trend, flat = steps.trend(survey.vibration), "every point is ordered"
        sloping = f"{flat}, and the crystal vibrates most at"
    else:
        trend, flat = steps.trend(curves[name]), f"{sweep.along} has no clear effect on order"
        sloping = f"order changes smoothly, and {name} rises to"
    if abs(trend) < steps.APART:
        return flat, "sweep another parameter or, to look further,", [beyond[0][-1], beyond[1][-1]]
    end = int(trend > 0)
    return f"{sloping} the {ends[end]} end", "to look there,", beyond[end]
