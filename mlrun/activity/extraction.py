"""Balanced rows of features. Each run is extracted once, and cached."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hpcsim.measuring.cache import Arrays, digest
from hpcsim.study.mixture import MixtureSettings
from hpcsim.trajectory import Run
from mlrun.activity import sampling
from mlrun.activity.settings import Setting
from mlrun.data.cache import LearningEntry
from mlrun.data.faults import numbered
from mlrun.data.sharing import for_each
from mlrun.representations.surroundings import pseudo_static
from mlrun.representations.surroundings.sets import FeatureSet, columns_of, source_of
from mlrun.representations.surroundings.snapshots import Describer

_PARTICLES_AT_ONCE = 100_000
PartOver = tuple[str, int]  # a part of a feature set, and the frames that one row spans


@dataclass(frozen=True)
class Rows:
    """A table of features, and where each row is from."""

    x: np.ndarray
    active: np.ndarray
    run: np.ndarray  # counted within the setting
    frame: np.ndarray
    particle: np.ndarray

    def __len__(self) -> int:
        return len(self.active)

    def __getitem__(self, chosen: np.ndarray) -> Rows:
        return Rows(*(values[chosen] for values in vars(self).values()))


@dataclass(frozen=True)
class RunRows:
    """One run's share of a setting's rows."""

    run: Run
    rows: int
    window_rows: int
    species: bool
    cache: Path
    device: str

    def extract(self, sets: Iterable[FeatureSet]) -> dict[PartOver, Arrays]:
        """The parts of these sets. Those that the cache lacks are computed, and added to it."""
        parts = dict.fromkeys((part, features.frames) for features in sets for part in features.parts)
        found = {part: arrays for part in parts if (arrays := self._entry(part).load())}
        missing: dict[str, list[PartOver]] = {}
        for name, frames in parts:
            if (name, frames) not in found:
                missing.setdefault(source_of(name), []).append((name, frames))
        for source, served in missing.items():
            found |= self._compute(source, served)
        return found

    def _compute(self, source: str, parts: Sequence[PartOver]) -> dict[PartOver, Arrays]:
        """Parts that have one source, which describes each frame once for all of them."""
        samples = [self._sample(frames) for _, frames in parts]
        places = [
            (sample.frame[:, None] + np.arange(frames)) * self.run.n + sample.particle[:, None]
            for sample, (_, frames) in zip(samples, parts, strict=True)
        ]
        needed = np.unique(np.concatenate([place.ravel() for place in places]))
        values, found = self._describe(source, needed), {}
        for (name, frames), sample, place in zip(parts, samples, places, strict=True):
            series = values[np.searchsorted(needed, place)]
            x = pseudo_static.statistics(series) if name == "pseudo-static" else series[:, 0]
            found[name, frames] = {"x": x, "frame": sample.frame, "particle": sample.particle}
            self._entry((name, frames)).save(found[name, frames])
        return found

    def load(self, features: FeatureSet) -> Arrays:
        parts = self.extract([features])
        found = [parts[part, features.frames] for part in features.parts]
        assert self.run.active is not None
        x = features.join([part["x"] for part in found])
        return {**found[0], "x": x, "active": self.run.active[found[0]["particle"]]}

    @cached_property
    def types(self) -> np.ndarray:
        return self.run.types if self.species else np.zeros_like(self.run.types)

    @cached_property
    def _fingerprint(self) -> str:
        return digest(self.run.fingerprint(), self.run.frames, self.run.periodic, self.run.active, self.types)

    def _entry(self, part: PartOver) -> LearningEntry:
        _, frames = part
        name = (self.run.name, sorted(self.run.params.items()), self.run.replica, part)
        return LearningEntry(self.cache, name, digest(self._fingerprint, self._pairs(frames)))

    def _pairs(self, window: int) -> int:
        return max(1, (self.rows if window == 1 else self.window_rows) // 2)

    def _sample(self, window: int) -> sampling.Picks:
        """A function of the run alone, so all single-snapshot sets and all rank counts get the same rows."""
        rng = np.random.default_rng([int(self._fingerprint, 16), window])
        return sampling.balanced(self.run, self.types, window, self._pairs(window), rng)

    def _describe(self, source: str, places: np.ndarray) -> np.ndarray:
        """The features at `places`, which are frame * N + particle, in rising order."""
        run = self.run
        frame, particle = np.divmod(places, run.n)
        frames, slot = np.unique(frame, return_inverse=True)
        values = np.empty((len(places), len(columns_of(source))), np.float32)
        describer = Describer.on(run.positions, run.boxes, run.periodic, self.device)
        step = max(1, _PARTICLES_AT_ONCE // run.n)
        for first in range(0, len(frames), step):
            batch = frames[first : first + step]
            within = slice(*np.searchsorted(slot, [first, first + step]))
            mask = np.zeros((len(batch), run.n), bool)
            mask[slot[within] - first, particle[within]] = True
            with numbered(batch, run.name):
                values[within] = describer.describe(
                    source, run.positions[batch], run.boxes[batch], self.types, mask
                )
        return values


@dataclass(frozen=True)
class Tables:
    """A setting's rows in each of its feature sets."""

    setting: Setting
    sets: Mapping[FeatureSet, int]  # each with its number of rows, those at an open edge included
    sources: Sequence[RunRows]
    cache: Path

    def rows(self, features: FeatureSet) -> Rows:
        return gather(self.sources, features)


def extract(
    settings: Sequence[Setting],
    sets: Sequence[Sequence[FeatureSet]],
    options: MixtureSettings,
    cache: Path,
    device: str,
) -> list[Tables]:
    """Collective. Compute the rows of each setting's `sets`, a run at a time."""
    sources = []
    for setting in settings:
        shares = options.rows // len(setting.runs), options.window_rows // len(setting.runs)
        sources.append([RunRows(run, *shares, options.species, cache, device) for run in setting.runs])
    jobs = [(source, wanted) for own, wanted in zip(sources, sets, strict=True) for source in own]
    counts = iter(for_each(_count_rows, jobs, device))
    tables = []
    for setting, wanted, own in zip(settings, sets, sources, strict=True):
        rows = np.sum([next(counts) for _ in own], axis=0).tolist()
        tables.append(Tables(setting, dict(zip(wanted, rows, strict=True)), own, cache))
    return tables


def _count_rows(job: tuple[RunRows, Sequence[FeatureSet]]) -> list[int]:
    source, sets = job
    parts = source.extract(sets)
    return [len(parts[features.parts[0], features.frames]["x"]) for features in sets]


def gather(sources: Sequence[RunRows], features: FeatureSet) -> Rows:
    """One setting's rows, in run order. Those at an open edge are dropped."""
    tables = [source.load(features) for source in sources]
    joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    rows = Rows(run=np.repeat(np.arange(len(tables)), [len(table["x"]) for table in tables]), **joined)
    whole = np.isfinite(rows.x).all(axis=1)
    if whole.all():
        return rows
    kinds = [np.flatnonzero(whole & kind) for kind in (rows.active, ~rows.active)]
    count = min(map(len, kinds))  # The edge may take more of one kind, so thin the other to match.
    evenly = [kind[np.arange(count) * len(kind) // max(1, count)] for kind in kinds]
    return rows[np.sort(np.concatenate(evenly))]
