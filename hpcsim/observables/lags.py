"""Pairs of frames a given time apart, in a run that may have gaps or uneven times, read a few at a time."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hpcsim.errors import InputError
from hpcsim.trajectory import Frames, Run

_BYTES = 1 << 20  # of displacements at a time: they stay in cache
_HELD_BYTES = 1 << 24  # of a run that is read whole
_JITTER, _ROUNDING = 0.15, 0.005  # in frame intervals: of a camera's clock, and of times printed in a file
_FINEST = 2**44  # ticks in a run whose frames have no common interval


def check_run(run: Run) -> Run:
    if not isinstance(run, Run):
        raise InputError(
            f"Observables take one Run, not a {type(run).__name__}. Take one from a Dataset, or wrap arrays "
            "with hpcsim.trajectory.ArrayRun.from_unwrapped."
        )
    return run


class Clock:
    """A run's times as whole `ticks` of one `interval`, counted from its first frame.

    A clock is `regular` if at least half of its ticks have a frame. Otherwise, as with logarithmic frames,
    most lags have no pair of frames, and lags are chosen among those that do.
    """

    def __init__(self, run: Run) -> None:
        self.run = check_run(run)
        times = np.asarray(run.times, np.float64)
        gaps = np.diff(times)
        if not np.all(gaps > 0):
            frame = int(np.argmin(gaps > 0)) + 1
            raise InputError(f"The times of {run.name} must increase, but do not at frame {frame}.")
        jumps = _jumps(run, times) if len(gaps) else np.zeros(0, np.int64)
        if jumps is None:
            self.ticks = np.rint((times - times[0]) / gaps.sum() * _FINEST).astype(np.int64)
        else:
            self.ticks = np.concatenate([[0], jumps.cumsum()])
        self._slack = 2 if jumps is None else 0  # ticks by which rounding may part two equal lags
        self.span = int(self.ticks[-1])
        self.interval = float(gaps.sum()) / self.span if self.span else 1.0
        self.regular = 2 * len(times) > self.span

    def lags(self, times: ArrayLike | None = None) -> NDArray[np.int64]:
        """The lags nearest to `times`. By default the first 16, and then 12 to a decade."""
        if times is None:
            return self._default_lags()
        wanted = np.atleast_1d(np.asarray(times, np.float64)) / self.interval
        if wanted.ndim != 1 or not np.all((wanted >= 0) & (wanted < 2**62)):
            raise InputError(f"times must be a list of finite lags, none negative, not {times}.")
        lags = np.rint(wanted).astype(np.int64)
        if not self.regular:
            for k in np.flatnonzero(lags <= self.span):
                found = _nearest(self.ticks, self.ticks + lags[k]) - self.ticks
                lags[k] = found[np.abs(found - lags[k]).argmin()]
        return lags

    def late_lags(self, longest: float | None = None) -> NDArray[np.int64]:
        """Lags from a tenth to half of the run, or of the time `longest`; none if it has under 4 frames."""
        if self.run.frames < 4:
            return np.zeros(0, np.int64)
        span = self.span if longest is None else longest / self.interval
        low, high = max(span / 10, 1), max(span / 2, 2)
        lags = np.unique(np.rint(np.geomspace(low, high, 8)).astype(np.int64))
        if self.regular:
            return lags
        starts = _spread(self.ticks, 16)[:, None]
        found = self._distinct(_nearest(self.ticks, starts + lags) - starts)
        inside = found[(found >= low) & (found <= high)]
        return inside if len(inside) > 1 and inside[-1] >= 2 * inside[0] else self._default_lags()

    def ladder(self) -> NDArray[np.int64]:
        """Ten lags to a decade, which runs of any length share. With even frames, up to half the run."""
        if not self.span:
            return np.zeros(0, np.int64)
        found = np.arange(1, max(self.span // 2, 1) + 1) if self.regular else self._offsets()
        rungs = found[0] * 10 ** (np.arange(int(10 * np.log10(found[-1] / found[0]) + 1e-9) + 1) / 10)
        return np.unique(_nearest(found, rungs))

    def _default_lags(self) -> NDArray[np.int64]:
        if self.regular:
            lags = np.union1d(np.arange(1, 16), _by_decades(16, max(self.span, 16)))
            return lags[lags <= self.span]
        found = self._offsets()
        if len(found) <= 16:
            return found
        return np.union1d(found[:16], _nearest(found, _by_decades(found[15], found[-1])))

    def _offsets(self) -> NDArray[np.int64]:
        """The lags from the first frame, and from the place where the frames are closest."""
        closest = np.diff(self.ticks).argmin()
        return self._distinct(np.concatenate([self.ticks, self.ticks[closest:] - self.ticks[closest]]))

    def _distinct(self, lags: NDArray[np.int64]) -> NDArray[np.int64]:
        """In order, without 0 and without those that differ only by rounding."""
        ordered = np.union1d([0], lags)
        return ordered[1:][np.diff(ordered) > self._slack]

    def displacements(
        self, lags: NDArray[np.int64], origins: int | None
    ) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.float64]]]:
        """For `origins` evenly spread frames, or all: the frame, some indices into `lags`, and the
        displacements (lags, N, dim) over those. A lag that they miss gets origins of its own."""
        if origins is not None and not (isinstance(origins, int | np.integer) and origins >= 1):
            raise InputError(f"origins must be a whole number, at least 1, or None for all, not {origins!r}.")
        frames = self.run.frames
        unwrapped: Frames | np.ndarray = self.run.unwrapped
        at_once = max(1, _BYTES // (8 * max(self.run.n, 1) * self.run.dim))
        boxes, images = self.run.boxes, self.run.images
        starts = self._origins(lags, origins or frames)
        if len(starts) * len(lags) > frames and 8 * math.prod(unwrapped.shape) <= _HELD_BYTES:
            unwrapped = unwrapped[:]  # Each frame is wanted several times.
        for start in starts.tolist():
            ends = self._later(start, lags)
            found = np.flatnonzero(ends >= 0)
            origin = unwrapped[start] if len(found) else None
            for first in range(0, len(found), at_once):
                some = found[first : first + at_once]
                moved = unwrapped[ends[some]] - origin
                growth = boxes[ends[some], None] - boxes[start]
                if self.run.varying and growth.any():  # A ramp of the density carries every particle along.
                    moved = (moved + origin) * (boxes[start] / boxes[ends[some], None]) - origin
                elif images is not None and growth.any():
                    moved -= images[start] * growth  # Or a particle n boxes away would feel it n times.
                yield start, some, moved

    def _origins(self, lags: NDArray[np.int64], most: int) -> NDArray[np.intp]:
        frames = np.arange(self.run.frames)
        starts = _spread(frames, most)
        if len(starts) == len(frames):
            return starts
        pairs = (self._later(starts[:, None], lags) >= 0).sum(axis=0)
        for lag in lags[pairs < (1 if self.regular else most / 4)]:
            own = np.flatnonzero(self._later(frames, lag) >= 0)
            starts = np.union1d(starts, _spread(own, 4 if self.regular else most))
        return starts

    def _later(self, frames: ArrayLike, lags: ArrayLike) -> NDArray[np.intp]:
        """The frame that is `lags` after `frames`, or -1 where there is none."""
        wanted = self.ticks[np.asarray(frames)] + np.asarray(lags)
        found = np.minimum(np.searchsorted(self.ticks, wanted - self._slack), len(self.ticks) - 1)
        return np.where(np.abs(self.ticks[found] - wanted) <= self._slack, found, -1)


def _spread(values: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]


def _by_decades(low: int, high: int) -> NDArray[np.int64]:
    return np.rint(np.geomspace(low, high, int(12 * np.log10(high / low)) + 2)).astype(np.int64)


def _nearest(ordered: NDArray[np.int64], wanted: ArrayLike) -> NDArray[np.int64]:
    return ordered[nearest_index(ordered, wanted)]


def nearest_index(ordered: np.ndarray, wanted: ArrayLike) -> NDArray[np.intp]:
    return np.searchsorted((ordered[:-1] + ordered[1:]) / 2, np.asarray(wanted))


def _jumps(run: Run, times: NDArray[np.float64]) -> NDArray[np.int64] | None:
    """The gaps between frames in units of their common interval; None if they have none.

    Steps are exact, and so are whole-number times unless a camera stamped them on its numbered frames.
    """
    gaps = np.diff(times)
    if run.steps is not None:
        counted = np.diff(run.steps)
        if np.allclose(gaps * counted.sum(), counted * gaps.sum(), rtol=1e-5, atol=0) and counted.all():
            return counted // np.gcd.reduce(counted)
    stamped = run.may_be_filmed and run.steps is not None
    whole = np.array_equal(times, np.rint(times)) and gaps.sum() < 2**53
    if stamped or not whole:
        jumps = _whole_multiples(gaps, _JITTER if run.may_be_filmed else _ROUNDING)
        if jumps is not None or not whole:
            return jumps
    return gaps.astype(np.int64) // np.gcd.reduce(gaps.astype(np.int64))


def _whole_multiples(gaps: NDArray[np.float64], tolerance: float) -> NDArray[np.int64] | None:
    shortest = np.median(gaps[gaps < 1.3 * gaps.min()])
    for parts in (1, 2, 3, 4):
        jumps = np.rint(gaps / shortest * parts)
        if np.all(np.abs(gaps / (gaps.sum() / jumps.sum()) - jumps) < tolerance / parts):
            return jumps.astype(np.int64)
    return None
