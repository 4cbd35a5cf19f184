"""What the stored runs of each line show. A stretch of a run is described once, whatever the round."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hpcsim.study import Study
from hpcsim.trajectory import Run
from mlrun.data.cache import melting_cache
from mlrun.phases import change, sweeps
from mlrun.refinement.lines import Line
from mlrun.refinement.settling import Settled
from mlrun.refinement.trial import Evidence
from mlrun.representations import invariants

Stretch = tuple[str, int]  # a run's identity, and how many of its first frames


class Observer:
    def __init__(self, study: Study, folder: Path, device: str) -> None:
        self._study, self._cache, self._device = study, melting_cache(folder), device
        self._settled: dict[Stretch, Run] = {}
        self._described: dict[Run, invariants.Description] = {}

    def evidence(self, lines: Sequence[Line], stored: Mapping[str, Run]) -> list[Evidence]:
        """Collective."""
        whole, halves, checks = [], [], []
        for line in lines:
            by_start: dict[str, list[Stretch]] = {}
            for key, planned in self._study.with_points(line.asked()).runs.items():
                by_start.setdefault(planned.settings["start"], []).append((key, planned.frames))
            placing = by_start.pop(str(line.starts[0]))
            whole.append(self._settle(placing, stored))
            halves.append(self._settle([(key, frames // 2) for key, frames in placing], stored))
            others = by_start.keys() & set(map(str, line.starts))
            checks.append({start: self._settle(by_start[start], stored) for start in sorted(others)})
        new = [run for run in self._settled.values() if run not in self._described]
        for run, described in zip(new, invariants.describe(new, self._cache, self._device), strict=True):
            self._described[run] = replace(described, sample=np.empty(0))
        levels = [self._levels(line, own) for line, own in zip(lines, checks, strict=True)]
        return list(map(Evidence, self._surveys(lines, whole), self._surveys(lines, halves), levels))

    def _settle(self, stretches: Sequence[Stretch], stored: Mapping[str, Run]) -> list[Run]:
        for key, frames in stretches:
            if (key, frames) not in self._settled:
                self._settled[key, frames] = Settled(stored[key], frames)
        return [self._settled[stretch] for stretch in stretches]

    def _surveys(self, lines: Sequence[Line], runs: Sequence[list[Run]]) -> list[change.Survey]:
        """In the order of the lines. Grouping them together names each by what sets it apart."""
        surveys = {}
        for along in {line.along for line in lines}:
            parallel = {own[0]: index for index, own in enumerate(runs) if lines[index].along == along}
            together = [run for index in parallel.values() for run in runs[index]]
            for sweep in sweeps.sweeps_along(together, along):
                (index,) = (parallel[run] for run in sweep.runs if run in parallel)
                surveys[index] = change.survey(sweep, [self._described[run] for run in sweep.runs], {})
        return [surveys[index] for index in range(len(lines))]

    def _levels(
        self, line: Line, checks: Mapping[str, list[Run]]
    ) -> dict[tuple[str, float], dict[str, float]]:
        alike: dict[tuple[str, float], list[dict[str, np.ndarray]]] = {}
        for start, runs in checks.items():
            for run in runs:
                order = invariants.order_measures(self._described[run].means, run.dim)
                alike.setdefault((start, run.params[line.along]), []).append(order)
        return {
            key: {name: float(np.mean([order[name].mean() for order in orders])) for name in orders[0]}
            for key, orders in alike.items()
        }
