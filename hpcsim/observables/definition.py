"""What an observable is: a sampler, whose samples are averaged, and a function of that average.

The split lets `measure` pool replicas before a variance or a fit is taken, and find the error of any such
function in one way. Observables that share a sampler share its work.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.errors import InputError
from hpcsim.observables.lags import check_run
from hpcsim.observables.options import Options
from hpcsim.observables.tally import Floats, Tally, block_length, counted
from hpcsim.trajectory import Run

Need = Callable[[Run], str | None]  # why a run cannot be measured, as in "it is not 2D"; None if it can
_PARTICLES_AT_ONCE = 1 << 18


def anything(run: Run) -> str | None:
    return None


def in_plane(run: Run) -> str | None:
    return None if run.dim == 2 else "it is not two-dimensional"


def in_space(run: Run) -> str | None:
    return None if run.dim == 3 else "it is not three-dimensional"


def with_paths(run: Run) -> str | None:
    return run.unwrap_problem or (None if run.frames > 1 else "it has only one frame")


@dataclass(frozen=True)
class Snapshots:
    """Some frames of a run, in order, and few enough to hold in memory."""

    run: Run
    numbers: NDArray[np.intp]
    options: Options
    series: dict[str, Floats] = field(default_factory=dict)  # of the whole run, so that each is read once

    @functools.cached_property
    def positions(self) -> NDArray[Any]:
        return self.run.positions[self.numbers]

    @property
    def boxes(self) -> Floats:
        return self.run.boxes[self.numbers]

    def stored(self, name: str) -> Floats:
        """A value that is stored with each frame."""
        if name not in self.series:
            self.series[name] = self.run.observable(name)
        return self.series[name][self.numbers]

    def apply(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """A function of `hpcsim.structure` on these frames, with their boxes, boundaries and device."""
        where = {"periodic": self.run.periodic, "walls": self.run.walls, "device": self.options.device}
        return function(self.positions, self.boxes, *arguments, **where, **keywords)


@dataclass(frozen=True)
class PerFrame:
    """Takes a sample of each frame. `function` returns (frames, ...), with NaN for what is unknown.

    `x` gives the abscissa of samples that are curves, which runs along their first axis. If `averaged`,
    `function` returns only the mean of its frames' samples.
    """

    name: str
    function: Callable[[Snapshots], ArrayLike]
    needs: Need = anything
    x: Callable[[Run, Options], ArrayLike] | None = None
    averaged: bool = False

    def tally(self, run: Run, options: Options, begun: Floats | None = None) -> Tally:
        """`begun` holds the first blocks, if they are known already."""
        frames = spread_frames(run, options.frames)
        length = block_length(len(frames))
        blocks = {} if begun is None else dict(enumerate(begun))
        series: dict[str, Floats] = {}
        at_once = max(1, _PARTICLES_AT_ONCE // max(run.n, 1))
        first = len(blocks) * length
        while first < len(frames):
            last = min(first + at_once, (first // length + 1) * length if self.averaged else len(frames))
            some = frames[first:last]
            samples = np.asarray(self.function(Snapshots(run, some, options, series)), np.float64)
            rows = counted(samples[None]) * len(some) if self.averaged else counted(samples)
            block_of_row = (first + np.arange(len(rows))) // length
            for block in np.unique(block_of_row).tolist():
                blocks[block] = blocks.get(block, 0) + rows[block_of_row == block].sum(axis=0)
            first += len(some)
        x = None if self.x is None else np.asarray(self.x(run, options), np.float64)
        return Tally(np.array(list(blocks.values())), x=x)


@dataclass(frozen=True)
class PerRun:
    """Takes its samples from the whole run, as displacements and stored series are."""

    name: str
    tally: Callable[[Run, Options], Tally]
    needs: Need = anything
    stored: str | None = None  # a value that is all it reads, where the frames store it


Sampler = PerFrame | PerRun


@dataclass(frozen=True)
class Average:
    """The `mean` of so many `samples`, with their abscissa and one of the runs that they came from."""

    mean: Floats
    samples: Floats
    x: Any
    run: Run
    options: Options


def entry(index: int) -> Callable[[Average], float]:
    """The reduction that picks one of a sampler's values."""
    return lambda average: average.mean[index]


@dataclass(frozen=True)
class Variance:
    """A reduction to <a^2> - <a>^2, from the `moments` <a> and <a^2>.

    Its error allows for its bias and for skewed samples. `widen` takes the value and that error, and adds
    what is known of this quantity alone.
    """

    moments: Callable[[Average], tuple[Floats, Floats]]
    widen: Callable[[Average, Floats, Floats], Floats] | None = None

    def __call__(self, average: Average) -> Floats:
        first, second = self.moments(average)
        return np.maximum(second - first**2, 0)  # Rounding may leave a constant's below 0.


@dataclass(frozen=True)
class Observable:
    """A number, or a curve over the `abscissa` that its sampler gives."""

    name: str
    title: str  # in words
    symbol: str  # in mathtext, without dollar signs
    unit: str  # in words, such as "length^2 / time"; empty for a pure number
    sampler: Sampler
    reduce: Callable[[Average], ArrayLike] | None = None  # None: the mean itself
    abscissa: str | None = None  # a key of `ABSCISSAE`
    log: bool = False  # whether its values span decades
    default: bool = False  # whether `measure` takes it when no name is given

    def value(self, average: Average) -> Floats:
        if self.reduce is None:
            return average.mean
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.asarray(self.reduce(average), np.float64)

    def of(self, run: Run, options: Options | None = None) -> Floats:
        """The value in one run, without an error."""
        options = options or Options()
        if problem := self.sampler.needs(check_run(run)):
            raise InputError(f"{run.name} has no {self.name}: {problem}.")
        tally = self.sampler.tally(run, options)
        return self.value(Average(tally.mean, tally.samples, tally.x, run, options))


@dataclass(frozen=True)
class Abscissa:
    title: str
    symbol: str
    unit: str
    log: bool = False


ABSCISSAE = {
    "r": Abscissa("distance", "r", "length"),
    "position": Abscissa("distance from the lower face", "h", "length"),
    "t": Abscissa("time lag", "t", "time", log=True),
    "k": Abscissa("wave number", "k", "1 / length"),
    "size": Abscissa("cluster size", "s", "", log=True),
    "packing": Abscissa("local packing fraction", r"\phi", ""),
}


def spread_frames(run: Run, most: int | None) -> NDArray[np.intp]:
    """The numbers of at most so many frames, evenly spread from the first to the last; or of all."""
    return np.unique(np.linspace(0, run.frames - 1, min(most or run.frames, run.frames)).round().astype(int))
