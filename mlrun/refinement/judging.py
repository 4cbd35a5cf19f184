"""What a line needs next: a search, a better look at its transitions, or another start."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hpcsim.study.grid import FIRST_POINTS
from mlrun.phases.change import Survey
from mlrun.phases.verdict import verdict
from mlrun.refinement.following import Needs, needs
from mlrun.refinement.lines import HALF, Line, halfway
from mlrun.refinement.trial import Evidence, Trial

_MOST_SEARCHES = 3


def judge_all(
    lines: Sequence[Line], evidence: Sequence[Evidence], along: Sequence[str], tolerance: float
) -> tuple[list[Survey], list[Line]]:
    """The surveys with each transition's state, and the next round's lines: the same if it is finished."""
    surveys, following, added = [], [], {}
    asked = needs([each.survey for each in evidence], along, tolerance)
    for line, own, wanted in zip(lines, evidence, asked, strict=True):
        survey, improved = _judge(line, own, tolerance, wanted)
        if len(line.points()) < FIRST_POINTS and len(along) > 1:  # Another line may hide in a coarse sweep.
            improved = improved.with_effort(_middles(line), line.base)
        elif not survey.changes:
            improved = _search(improved, survey, is_alone=len(along) == 1)
        surveys.append(survey)
        following.append(improved)
        for value, points in wanted.sweeps.items():
            (other,) = set(along) - {line.along}
            parallel = line.moved_to({other: value}, points)
            added[parallel.key] = parallel
    return surveys, [*following, *added.values()]


def _judge(line: Line, evidence: Evidence, tolerance: float, wanted: Needs) -> tuple[Survey, Line]:
    survey, judged, stuck = evidence.survey, [], False
    following = line.with_effort(sorted(wanted.points), line.base)
    for change in survey.changes:
        trial = Trial(line, evidence, change, wanted.allowed(change.place.value, tolerance))
        grazing = any(change is each for each in wanted.grazing)
        judged.append(replace(trial.judged(), grazing=grazing))
        if not grazing:
            following = trial.improve(following)
            stuck |= trial.is_stuck()
    if stuck:
        overruled = tuple(change.place.value for change in survey.changes)
        following = replace(line, starts=(HALF,), overruled=overruled, searches=0)
        following = following.with_effort(_spaced_out(survey), line.base)
    return replace(survey, changes=tuple(judged)), following


def _search(line: Line, survey: Survey, is_alone: bool) -> Line:
    """With no transition in sight: more runs while they scatter, and a finer grid unless a map has more."""
    points, searched = line.points(), replace(line, searches=line.searches + 1)
    found = verdict(survey)
    if found.answer == "undecided" and not found.suggest and line.searches < _MOST_SEARCHES:
        for x, effort in points.items():
            searched = searched.with_effort([x], replace(line.longer(effort), replicas=4))
        return searched
    if is_alone and len(points) < 2 * FIRST_POINTS - 1 and line.searches < _MOST_SEARCHES:
        return searched.with_effort(_middles(line), line.base)
    return line


def _middles(line: Line) -> list[float]:
    return list(itertools.starmap(halfway, itertools.pairwise(line.points())))


def _spaced_out(survey: Survey) -> list[float]:
    """A sweep's points, less those that only served to narrow a transition."""
    points = survey.sweep.points
    least, kept = np.diff(points)[[0, -1]].min() * 0.9, [points[0]]
    for point in points[1:]:
        if point - kept[-1] >= least or point == points[-1]:
            kept.append(point)
    return kept
