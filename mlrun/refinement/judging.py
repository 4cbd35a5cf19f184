"""What a line needs next: a search, a better look at its transitions, or another start."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from hpcsim.study.grid import FIRST_POINTS
from mlrun.phases.change import Survey
from mlrun.phases.verdict import verdict
from mlrun.refinement.lines import HALF, Effort, Line, halfway
from mlrun.refinement.trial import Evidence, Trial

_MOST_SEARCHES = 3


def judge(line: Line, evidence: Evidence, tolerance: float) -> tuple[Survey, Line]:
    """The survey with each transition's state, and the line of the next round: the same if it is finished."""
    survey = evidence.survey
    if not survey.changes:
        return survey, _search(line, survey)
    judged, following, stuck = [], line, False
    for change in survey.changes:
        trial = Trial(line, evidence, change, tolerance * abs(change.place.value))
        judged.append(trial.judged())
        following = trial.improve(following)
        stuck |= trial.is_stuck()
    if stuck:
        overruled = tuple(change.place.value for change in survey.changes)
        following = replace(line, starts=(HALF,), overruled=overruled, searches=0)
        following = following.with_effort(_spaced_out(survey), line.base)
    return replace(survey, changes=tuple(judged)), following


def _search(line: Line, survey: Survey) -> Line:
    """With no transition in sight: more runs while they scatter, and a finer grid if it is coarse."""
    points, searched = line.points(), replace(line, searches=line.searches + 1)
    found = verdict(survey)
    if found.answer == "undecided" and not found.suggest and line.searches < _MOST_SEARCHES:
        for x, effort in points.items():
            searched = searched.with_effort([x], Effort(max(effort.replicas, 4), 2 * effort.frames))
        return searched
    if len(points) < 2 * FIRST_POINTS - 1 and line.searches < _MOST_SEARCHES:
        return searched.with_effort(itertools.starmap(halfway, itertools.pairwise(points)), line.base)
    return line


def _spaced_out(survey: Survey) -> list[float]:
    """A sweep's points, less those that only served to narrow a transition."""
    points = survey.sweep.points
    least, kept = np.diff(points)[[0, -1]].min() * 0.9, [points[0]]
    for point in points[1:]:
        if point - kept[-1] >= least or point == points[-1]:
            kept.append(point)
    return kept
