"""The rounds. Each follows from the study and from the frames that earlier rounds asked for, alone.

So a call that finds those frames in the folder passes through the same rounds, and carries on after them.
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import hpcsim
from hpcsim import parallel
from hpcsim.errors import DataError
from hpcsim.files import user_path
from hpcsim.study import Study
from hpcsim.study.melting import MeltingSettings
from hpcsim.sweep.preparation import study_for
from hpcsim.trajectory import Run
from mlrun.data import stopping
from mlrun.data.sharing import say
from mlrun.phases import change, sweeps
from mlrun.phases.verdict import verdict
from mlrun.refinement.judging import judge_all
from mlrun.refinement.lines import first_lines
from mlrun.refinement.observing import Observer
from mlrun.results.melting import Melting, Refinement


@dataclass(frozen=True)
class Refined:
    """How things stand after a round."""

    surveys: list[change.Survey]
    progress: Refinement

    def completing(self, melting: Melting) -> Melting:
        """The results of these surveys, with this progress. The rounds take the place of their advice."""
        advice = "" if self.progress.finished else "the same command carries on"
        verdicts = [
            each.model_copy(update={"advice": advice, "suggest": []})
            if advice or each.answer == "found" or melting.maps
            else each
            for each in melting.sweeps
        ]
        return melting.model_copy(update={"refinement": self.progress, "sweeps": verdicts})


class _Rounds:
    """`asked` is what the next round needs, and `judge` makes that round from it."""

    def __init__(self, study: Study, folder: Path, settings: MeltingSettings, device: str) -> None:
        assert settings.tolerance is not None
        self._study, self._folder, self._tolerance = study, folder, settings.tolerance
        self._along = [sweeps.choose_along(study.points, name) for name in settings.directions]
        self._observer = Observer(study, folder, device)
        self._lines = first_lines(study, self._along)
        self.last: Refined | None = None
        self._ask()

    @property
    def finished(self) -> bool:
        return self.last is not None and self.last.progress.finished

    def stored(self) -> dict[str, Run] | None:
        """By identity; None unless the folder has every frame that is asked for. All ranks agree."""
        try:
            runs: dict[str, Run] = {run.key: run for run in hpcsim.Dataset(self._folder)}
        except DataError:
            runs = {}
        there = all(key in runs and runs[key].frames >= run.frames for key, run in self.asked.runs.items())
        return runs if all(parallel.world().allgather(there)) else None

    def judge(self, stored: Mapping[str, Run]) -> Refined:
        evidence = self._observer.evidence(self._lines, stored)
        surveys, following = judge_all(self._lines, evidence, self._along, self._tolerance)
        progress = Refinement(
            tolerance=self._tolerance,
            rounds=self.last.progress.rounds + 1 if self.last else 1,
            runs=len(self.asked.runs),
            particle_steps=self.particle_steps,
            finished=following == self._lines,
        )
        self.last, self._lines = Refined(surveys, progress), following
        self._ask()
        return self.last

    def _ask(self) -> None:
        self.asked = self._study.with_points([point for line in self._lines for point in line.asked()])
        self.particle_steps = self.asked.particle_steps


@stopping.listening()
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
    rounds = _Rounds(study, folder, settings, device)
    rate = 0.0  # particle-steps a second, once this call has simulated a round
    while not rounds.finished:
        if (runs := rounds.stored()) is None:
            more = rounds.particle_steps - (rounds.last.progress.particle_steps if rounds.last else 0)
            start = time.monotonic()
            if rate > 0 and parallel.world().bcast(start + more / rate > deadline):
                say(f"Another round would pass the budget of {settings.budget:g} minutes.")
                break
            say(f"Simulating {more:.2g} particle-steps{f', in about {more / rate:.0f} s' if rate else ''}")
            hpcsim.simulate(rounds.asked, folder, device, quiet=True)
            runs, rate = rounds.stored(), max(more, 1) / (time.monotonic() - start)
            assert runs is not None
        say("\n".join(_progress(rounds.judge(runs))))
    if not rate:  # Nothing was simulated, so the folder has yet to record this study.
        hpcsim.simulate(rounds.asked, folder, device, quiet=True)
    assert rounds.last is not None
    return rounds.last


def replay(study: Study, folder: Path, settings: MeltingSettings, device: str) -> Refined:
    """The last round that a folder has the frames for. Nothing is simulated."""
    rounds = _Rounds(study, folder, settings, device)
    while not rounds.finished and (runs := rounds.stored()):
        rounds.judge(runs)
    if rounds.last is None:
        raise DataError(f"{folder} lacks the first round of its study. `hpcsim run` makes it.")
    return rounds.last


def _progress(refined: Refined) -> Iterator[str]:
    progress, is_map = refined.progress, len({survey.sweep.along for survey in refined.surveys}) > 1
    yield f"Round {progress.rounds}: {progress.runs:,} runs, {progress.particle_steps:.2g} particle-steps"
    for survey in refined.surveys:
        if survey.changes or not is_map:
            yield f"  {survey.sweep.label}: {verdict(survey).summary}"
