"""The rounds. Each follows from the study and from the frames that earlier rounds asked for, alone.

So a call that finds those frames in the folder passes through the same rounds, and carries on after them.
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import hpcsim
from hpcsim import parallel
from hpcsim.errors import DataError
from hpcsim.files import user_path
from hpcsim.study import Study
from hpcsim.study.melting import MeltingSettings
from hpcsim.sweep.preparation import study_for
from hpcsim.trajectory import Run
from mlrun.data.cache import melting_cache
from mlrun.data.sharing import say
from mlrun.phases import change, sweeps
from mlrun.phases.verdict import verdict
from mlrun.refinement.judging import judge
from mlrun.refinement.lines import Line, Start, first_lines
from mlrun.refinement.settling import Settled
from mlrun.refinement.trial import Evidence
from mlrun.representations import invariants
from mlrun.results.melting import Melting, Refinement


@dataclass(frozen=True)
class Refined:
    """How things stand after a round."""

    surveys: list[change.Survey]
    progress: Refinement
    following: list[Line]

    def completing(self, melting: Melting) -> Melting:
        """The results of these surveys, with this progress. The rounds take the place of their advice."""
        advice = "" if self.progress.finished else "the same command carries on"
        verdicts = [
            each.model_copy(update={"advice": advice, "suggest": []})
            if advice or each.answer == "found"
            else each
            for each in melting.sweeps
        ]
        return melting.model_copy(update={"refinement": self.progress, "sweeps": verdicts})


def refine(
    study: str | os.PathLike[str] | Study,
    output: str | os.PathLike[str],
    device: str = "auto",
    settings: MeltingSettings | None = None,
) -> Refined:
    """Simulate a study that has a `tolerance` in rounds, until it converges or has used its budget.

    Calling it again carries on. Under MPI, every rank calls this.
    """
    study, folder, began = study_for(study, output), user_path(output), time.monotonic()
    settings = settings or study.melting or MeltingSettings()
    deadline = began + 60 * (settings.budget or math.inf)
    lines, last = _first_lines(study, settings), None
    rate = 0.0  # particle-steps a second, once this call has simulated a round
    while last is None or not last.progress.finished:
        asked = _study_of(study, lines)
        if (runs := _stored_runs(folder, asked)) is None:
            more = asked.particle_steps - (last.progress.particle_steps if last else 0)
            start = time.monotonic()
            if last and rate and parallel.world().bcast(start + more / rate > deadline):
                say(f"Another round would pass the budget of {settings.budget:g} minutes.")
                break
            say(f"Simulating {more:.2g} particle-steps{f', in about {more / rate:.0f} s' if rate else ''}")
            hpcsim.simulate(asked, folder, device, quiet=True)
            runs, rate = _stored_runs(folder, asked), more / (time.monotonic() - start)
            assert runs is not None
        last = _round(study, lines, runs, settings, folder, device, last)
        say("\n".join(_progress(last)))
        reached, lines = asked, last.following
    if not rate:  # Nothing was simulated, so the folder has yet to record this study.
        hpcsim.simulate(reached, folder, device, quiet=True)
    return last


def replay(study: Study, folder: Path, settings: MeltingSettings, device: str) -> Refined:
    """The last round that a folder has the frames for. Nothing is simulated."""
    lines, last = _first_lines(study, settings), None
    while last is None or not last.progress.finished:
        if (runs := _stored_runs(folder, _study_of(study, lines))) is None:
            break
        last = _round(study, lines, runs, settings, folder, device, last)
        lines = last.following
    if last is None:
        raise DataError(f"{folder} lacks the first round of its study. `hpcsim run` makes it.")
    return last


def _first_lines(study: Study, settings: MeltingSettings) -> list[Line]:
    return first_lines(study, sweeps.choose_along(study.points, settings.along))


def _study_of(study: Study, lines: Sequence[Line]) -> Study:
    return study.with_points([point for line in lines for point in line.asked()])


def _stored_runs(folder: Path, asked: Study) -> dict[str, Run] | None:
    """By identity; None unless the folder has every frame that is asked for. All ranks agree."""
    try:
        stored: dict[str, Run] = {run.key: run for run in hpcsim.Dataset(folder)}
    except DataError:
        stored = {}
    there = all(key in stored and stored[key].frames >= run.frames for key, run in asked.runs.items())
    return stored if all(parallel.world().allgather(there)) else None


def _round(
    study: Study,
    lines: Sequence[Line],
    stored: Mapping[str, Run],
    settings: MeltingSettings,
    folder: Path,
    device: str,
    before: Refined | None,
) -> Refined:
    assert settings.tolerance is not None
    cache = melting_cache(folder)

    def settled(line: Line, start: Start, share: float = 1.0) -> list[Run]:
        planned = _study_of(study, [line]).runs.items()
        return [
            Settled(stored[key], int(share * run.frames))
            for key, run in planned
            if run.settings["start"] == str(start)
        ]

    def surveys(share: float) -> list[change.Survey]:
        """In the order of the lines. Grouping them together names each by what sets it apart."""
        runs = [settled(line, line.starts[0], share) for line in lines]
        found = sweeps.sweeps_along([run for own in runs for run in own], lines[0].along)
        ordered = [next(sweep for sweep in found if own[0] in sweep.runs) for own in runs]
        return [change.survey(sweep, invariants.describe(sweep.runs, cache, device), {}) for sweep in ordered]

    def evidence(line: Line, survey: change.Survey, earlier: change.Survey) -> Evidence:
        checks: dict[tuple[str, float], list[dict[str, np.ndarray]]] = {}
        for start in line.starts[1:]:
            runs = settled(line, start)
            for run, described in zip(runs, invariants.describe(runs, cache, device), strict=True):
                checks.setdefault((str(start), run.params[line.along]), []).append(
                    invariants.order_measures(described.means, run.dim)
                )
        return Evidence(
            survey,
            earlier,
            lambda start, x, name: float(np.mean([each[name].mean() for each in checks[str(start), x]])),
        )

    judged = [
        judge(line, evidence(line, survey, earlier), settings.tolerance)
        for line, survey, earlier in zip(lines, surveys(1.0), surveys(0.5), strict=True)
    ]
    following, asked = [line for _, line in judged], _study_of(study, lines)
    progress = Refinement(
        tolerance=settings.tolerance,
        rounds=before.progress.rounds + 1 if before else 1,
        runs=len(asked.runs),
        particle_steps=asked.particle_steps,
        finished=following == list(lines),
    )
    return Refined([survey for survey, _ in judged], progress, following)


def _progress(refined: Refined) -> Iterator[str]:
    progress = refined.progress
    yield f"Round {progress.rounds}: {progress.runs:,} runs, {progress.particle_steps:.2g} particle-steps"
    for survey in refined.surveys:
        yield f"  {survey.sweep.label}: {verdict(survey).summary}"
