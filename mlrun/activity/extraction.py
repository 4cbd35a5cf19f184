"""Balanced rows of features. Each run is extracted by one rank, and cached."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hpcsim.errors import DataError
from hpcsim.parallel import World
from hpcsim.study.mixture import MixtureSettings
from hpcsim.trajectory import Run
from mlrun.activity import sampling
from mlrun.activity.settings import Setting
from mlrun.data.cache import Arrays, Entry, digest
from mlrun.data.faults import numbered
from mlrun.representations.surroundings import pseudo_static
from mlrun.representations.surroundings.sets import FeatureSet, columns_of
from mlrun.representations.surroundings.snapshots import Describer

_PARTICLES_AT_ONCE = 100_000
Part = tuple[str, int]  # a part's name, and its frames for one row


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
    owner: int  # the rank that extracts it
    rows: int
    window_rows: int
    species: bool
    cache: Path

    def extract(self, sets: Iterable[FeatureSet], device: str) -> None:
        """Compute and cache what these sets need and the cache lacks."""
        parts = dict.fromkeys((part, features.frames) for features in sets for part in features.parts)
        missing = [part for part in parts if self._entry(part).load() is None]
        # Pseudo-static windows and the Voronoi set share one tessellation of each frame.
        for kernel in ("voronoi", "neighborhood", "shells"):
            served = [part for part in missing if part[0].replace("pseudo-static", "voronoi") == kernel]
            samples = [self._sample(frames) for _, frames in served]
            places = [
                (sample.frame[:, None] + np.arange(frames)) * self.run.n + sample.particle[:, None]
                for sample, (_, frames) in zip(samples, served, strict=True)
            ]
            if not served:
                continue
            needed = np.unique(np.concatenate([place.ravel() for place in places]))
            values = self._describe(kernel, needed, device)
            for part, sample, place in zip(served, samples, places, strict=True):
                series = values[np.searchsorted(needed, place)]
                x = pseudo_static.statistics(series) if part[0] == "pseudo-static" else series[:, 0]
                self._entry(part).save({"x": x, "frame": sample.frame, "particle": sample.particle})

    def load(self, features: FeatureSet) -> Arrays:
        parts = [self._entry((part, features.frames)).load() for part in features.parts]
        found = [part for part in parts if part is not None]
        if len(found) < len(parts):
            raise DataError(f"{self.cache} was changed while in use. Run this again.")
        assert self.run.active is not None
        x = features.join([part["x"] for part in found])
        return {**found[0], "x": x, "active": self.run.active[found[0]["particle"]]}

    @cached_property
    def types(self) -> np.ndarray:
        return self.run.types if self.species else np.zeros_like(self.run.types)

    @cached_property
    def _fingerprint(self) -> str:
        return digest(self.run.fingerprint(), self.run.frames, self.run.periodic, self.run.active, self.types)

    def _entry(self, part: Part) -> Entry:
        name = (self.run.name, sorted(self.run.params.items()), self.run.replica, part)
        return Entry(self.cache, name, digest(self._fingerprint, self._pairs(part[1])))

    def _pairs(self, window: int) -> int:
        return max(1, (self.rows if window == 1 else self.window_rows) // 2)

    def _sample(self, window: int) -> sampling.Sample:
        """A function of the run alone, so all single-snapshot sets and all rank counts get the same rows."""
        rng = np.random.default_rng([int(self._fingerprint, 16), window])
        return sampling.balanced(self.run, self.types, window, self._pairs(window), rng)

    def _describe(self, kernel: str, places: np.ndarray, device: str) -> np.ndarray:
        """The features at `places`, which are frame * N + particle, in rising order."""
        run = self.run
        frame, particle = np.divmod(places, run.n)
        frames, slot = np.unique(frame, return_inverse=True)
        values = np.empty((len(places), len(columns_of(kernel))), np.float32)
        describer = Describer.on(run.positions, run.boxes, run.periodic, device)
        step = max(1, _PARTICLES_AT_ONCE // run.n)
        for first in range(0, len(frames), step):
            batch = frames[first : first + step]
            within = slice(*np.searchsorted(slot, [first, first + step]))
            mask = np.zeros((len(batch), run.n), bool)
            mask[slot[within] - first, particle[within]] = True
            with numbered(batch, run.name):
                values[within] = describer.describe(
                    kernel, run.positions[batch], run.boxes[batch], self.types, mask
                )
        return values


@dataclass(frozen=True)
class Tables:
    """A setting's rows in each of its feature sets."""

    setting: Setting
    sets: Sequence[FeatureSet]
    sources: Sequence[RunRows]
    cache: Path
    world: World

    def rows(self, features: FeatureSet) -> Rows:
        """Collective."""
        return gather(self.sources, features, self.world)


def extract(
    settings: Sequence[Setting],
    sets: Sequence[Sequence[FeatureSet]],
    options: MixtureSettings,
    cache: Path,
    world: World,
    device: str,
) -> list[Tables]:
    """Compute the rows of each setting's `sets`. The ranks take the runs in turn."""
    owners, tables = itertools.cycle(range(world.size)), []
    for setting, wanted in zip(settings, sets, strict=True):
        shares = options.rows // len(setting.runs), options.window_rows // len(setting.runs)
        sources = [RunRows(run, next(owners), *shares, options.species, cache) for run in setting.runs]
        for source in sources:
            if source.owner == world.rank:
                source.extract(wanted, device)
        tables.append(Tables(setting, wanted, sources, cache, world))
    return tables


def gather(sources: Sequence[RunRows], features: FeatureSet, world: World) -> Rows:
    """Collective: one setting's rows, in run order, on every rank. Those at an open edge are dropped."""
    mine = {
        index: source.load(features) for index, source in enumerate(sources) if source.owner == world.rank
    }
    tables = dict(sorted(item for share in world.allgather(mine) for item in share.items()))
    joined = {name: np.concatenate([table[name] for table in tables.values()]) for name in tables[0]}
    rows = Rows(run=np.repeat(list(tables), [len(table["x"]) for table in tables.values()]), **joined)
    whole = np.isfinite(rows.x).all(axis=1)
    if whole.all():
        return rows
    kinds = [np.flatnonzero(whole & kind) for kind in (rows.active, ~rows.active)]
    count = min(map(len, kinds))  # The edge may take more of one kind, so thin the other to match.
    return rows[
        np.sort(np.concatenate([kind[np.arange(count) * len(kind) // max(1, count)] for kind in kinds]))
    ]
