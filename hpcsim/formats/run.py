"""`FileRun`: someone else's trajectory in our conventions, read when indexed and checked as it is read."""

import bisect
import functools
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from hpcsim.errors import DataError, InputError
from hpcsim.formats.frame import FormatProblem, Frame, Source
from hpcsim.formats.options import ReadOptions, naming, select_frames
from hpcsim.formats.species import number_species, split_active
from hpcsim.trajectory import Frames, Run

LONGEST_JUMP = 0.25
"""In box lengths. A longer apparent jump between frames may well be a still longer one the other way."""


class _Block(NamedTuple):
    positions: np.ndarray
    images: np.ndarray
    headings: np.ndarray


def window_around(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Edge lengths from ``low`` that hold ``high`` strictly inside, also in float32."""
    return np.where(high > low, (high - low) * (1 + 1e-6), 1.0)


class FileRun(Run):
    """Positions are in [0, box); add ``origin`` for the file's own coordinates."""

    origin: np.ndarray
    steps: np.ndarray
    type_names: tuple[str, ...]
    has_time_unit: bool
    """False if ``times`` merely counts steps or frames."""
    unwrap_problem: str | None = None
    """Why the paths travelled are unknown, with the fix; None if they are known."""

    def __init__(self, source: Source, name: str, options: ReadOptions) -> None:
        self.name, self.replica = name, options.replica
        self._source, self._options, self._lock = source, options, threading.RLock()
        if len(source.steps) == 0:
            raise FormatProblem("it has no frames")
        self._numbers = select_frames(len(source.steps), options.frames)
        self._first = first = self._parse(0)
        last = self._parse(len(self._numbers) - 1)
        flat = first.positions.shape[1] == 2 or np.ptp([*first.positions[:, -1], *last.positions[:, -1]]) == 0
        self._dim = min(options.dim or (2 if flat else 3), first.positions.shape[1])
        if options.dim == 3 and self._dim == 2:
            raise FormatProblem("it has no z coordinates, so it cannot be read with dim 3")
        self.params = {**first.params, **options.params}
        self._set_times()
        self._set_species()
        self._set_box()
        self._check(0, first)
        if not self._is_sound(len(self._numbers) - 1):  # Name the frame at which the trouble starts.
            start = bisect.bisect(range(len(self._numbers)), False, key=lambda k: not self._is_sound(k))
            self._check(start, self._parse(start))
        self.unwrap_problem = self._unwrap_problem()
        self._follows = options.unwrap and first.images is None
        self._followed = (0, *self._wrap(first))
        shape = (len(self._numbers), len(first.positions), self._dim)
        self.positions = Frames(shape, np.float32, lambda at: self._block(at).positions.copy())
        if self.unwrap_problem is None:
            self.images = Frames(shape, np.int32, lambda at: self._block(at).images.copy())
        if first.headings is not None:
            self.headings = Frames(shape, np.float32, lambda at: self._block(at).headings.copy())
        source.close()

    def _set_times(self) -> None:
        source, dt = self._source, self._options.dt
        self.steps = source.steps[self._numbers]
        self.has_time_unit = dt is not None or source.times is not None
        stated = source.times[self._numbers] if dt is None and source.times is not None else None
        self.times = (self.steps * (dt or 1.0) if stated is None else stated).astype(np.float64)
        for k in np.flatnonzero(~(np.diff(self.times) > 0))[:1]:
            raise FormatProblem(
                f"time does not advance at frame {self._numbers[k + 1]} ({self.times[k]:g}, then "
                f"{self.times[k + 1]:g}), as when runs are appended to one file. Pick one run with frames, "
                f"such as {self._numbers[k + 1]}:"
            )

    def _set_species(self) -> None:
        first = self._first
        labels = np.ones(len(first.positions), int) if first.species is None else first.species
        self.types, self.type_names = number_species(labels, first.species_names)
        self.active = first.active
        if self._options.active:
            self.types, self.type_names, self.active = split_active(
                self.types, self.type_names, self._options.active
            )

    def _set_box(self) -> None:
        first, options, dim = self._first, self._options, self._dim
        box = first.box if options.box is None else np.asarray(options.box)
        origin = first.origin if options.origin is None else np.asarray(options.origin)
        self._wraps = np.array(first.periodic[:dim] if options.periodic is None else [options.periodic] * dim)
        if box is None:
            if options.periodic:
                raise FormatProblem("it has no box to be periodic in; give its edge lengths with box")
            origin, high = np.full(dim, np.inf), np.full(dim, -np.inf)
            for frame in self._checked(range(len(self._numbers))):
                origin = np.minimum(origin, frame.positions[:, :dim].min(axis=0))
                high = np.maximum(high, frame.positions[:, :dim].max(axis=0))
            box, self._wraps = window_around(origin, high), np.zeros(dim, bool)
        self.box, self.periodic = box[:dim].astype(np.float64), bool(self._wraps.all())
        self.origin = np.zeros(dim) if origin is None else origin[:dim].astype(np.float64)
        if len(self.box) < dim or not (np.isfinite(self.box + self.origin) & (self.box > 0)).all():
            raise FormatProblem(f"its {dim}D particles need {dim} positive box edges, not {box.tolist()}")
        if first.box is not None and not np.allclose(first.box[:dim], self.box, rtol=1e-5):
            raise FormatProblem(f"it states its own box, {first.box[:dim].tolist()}; leave out box")

    def _unwrap_problem(self) -> str | None:
        first, options = self._first, self._options
        if first.box is None and options.box is None and options.periodic is None:
            return (
                "it has no box, so its positions may or may not be wrapped. Give the edge lengths with box, "
                "or say that the window is open (periodic=False, or --open)"
            )
        if not (first.tracked or options.unwrap):
            return (
                "it has no id column, so its rows may change order between frames. Dump the ids, or pass "
                "unwrap if the rows are sorted and no particle moves a quarter of the box between frames"
            )
        if first.images is None and self._wraps.any() and not options.unwrap:
            return (
                "it has neither image flags nor unwrapped coordinates, and a short step looks the same as a "
                "long one the other way round the box. Write image flags, or pass unwrap if no particle "
                "moves a quarter of the box between frames"
            )
        return None

    def _at(self, index: int) -> AbstractContextManager[None]:
        number = self._numbers[index]
        advice = f" To keep the frames before it, pass frames :{number}" if index else ""
        return naming(f"{self.name}, frame {number}", advice)

    def _parse(self, index: int) -> Frame:
        with self._at(index):
            frame = self._source.read(int(self._numbers[index]))
            if len(frame.positions) == 0:
                raise FormatProblem("it has no particles")
            for values in (frame.positions, frame.images, frame.headings):
                if values is not None and not (np.abs(values) < 1e30).all():
                    row = np.flatnonzero(~(np.abs(values) < 1e30).all(axis=1))[0]
                    raise FormatProblem(
                        f"particle {row} (from 0, by id) has the values {values[row].tolist()}"
                    )
            return frame

    def _check(self, index: int, frame: Frame) -> None:
        """Refuse whatever a `Run` holds constant and the file does not."""
        first, dim = self._first, self._dim
        with self._at(index):
            if frame.positions.shape != first.positions.shape:
                raise FormatProblem(
                    f"the particles and coordinates change from {first.positions.shape} to "
                    f"{frame.positions.shape}; only camera tables may have a changing N"
                )
            if dim < frame.positions.shape[1] and (frame.positions[:, 2] != first.positions[0, 2]).any():
                raise FormatProblem("z varies, and 3D data is not projected onto a plane; read it with dim 3")
            if frame.ids is not None and not (np.diff(frame.ids) > 0).all():
                raise FormatProblem("two particles have the same id")
            for name in ("ids", "species", "active"):
                if not np.array_equal(getattr(frame, name), getattr(first, name)):
                    cure = "" if first.ids is not None else "; if the rows are unsorted, write an id column"
                    raise FormatProblem(f"the particles' {name} differ from the first frame's{cure}")
            for name in ("box", "origin", "images", "headings"):
                if (getattr(frame, name) is None) != (getattr(first, name) is None):
                    raise FormatProblem(f"only some frames have {name}")
            if frame.box is None or first.box is None:
                return
            if np.abs(frame.box - first.box)[:dim].max() > 1e-6 * first.box.max():
                raise FormatProblem(
                    f"the box changes from {first.box[:dim].tolist()} to {frame.box[:dim].tolist()}; "
                    "only a fixed box can be analysed"
                )

    def _is_sound(self, index: int) -> bool:
        try:
            self._check(index, self._parse(index))
        except InputError:
            return False
        return True

    def _checked(self, indices: range) -> Iterator[Frame]:
        for index in indices:
            frame = self._parse(index)
            self._check(index, frame)
            yield frame

    def _wrap(self, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        shifted = frame.positions[:, : self._dim] - self.origin
        if self._options.box is not None and (~self._wraps & ((shifted < 0) | (shifted > self.box))).any():
            extent = frame.positions[:, : self._dim]
            raise InputError(
                f"{self.name} has particles outside the open window: one frame spans {extent.min(axis=0)} to "
                f"{extent.max(axis=0)}. Give the window's lower corner with origin, or leave out box."
            )
        images = np.floor(shifted / self.box) * self._wraps
        positions = (shifted - images * self.box).astype(np.float32)
        rounded_up = self._wraps & (positions >= np.minimum(self.box, self.box.astype(np.float32)))
        positions[rounded_up | (self._wraps & (positions < 0))] = 0
        images += rounded_up if frame.images is None else rounded_up + frame.images[:, : self._dim]
        if np.abs(images).max() > np.iinfo(np.int32).max:
            raise DataError(f"{self.name}: a particle is {np.abs(images).max():g} boxes away from the box.")
        return positions, images

    def _follow(self, index: int) -> Frame:
        """Count crossings by the shortest way from frame to frame, going on from the last frame followed."""
        if index < self._followed[0]:
            self._followed = (0, *self._wrap(self._first))
        start, before, images = self._followed
        for k, frame in enumerate(self._checked(range(start, index + 1)), start):
            positions = self._wrap(frame)[0]
            jumps = (positions - before) / self.box * self._wraps
            longest = np.abs(jumps - np.rint(jumps)).max()
            if longest > LONGEST_JUMP:
                raise DataError(
                    f"{self.name} cannot be unwrapped reliably: a particle moves at least {longest:.2f} of "
                    f"the box on the way to frame {self._numbers[k]}, and the limit is {LONGEST_JUMP}. Write "
                    "image flags or more frequent frames, or leave out unwrap."
                )
            before, images = positions, images - np.rint(jumps)
        self._followed = (index, before, images)
        return frame

    def _block(self, indices: np.ndarray) -> _Block:
        with self._lock:
            return _last_block(self, tuple(indices.tolist()))

    def _read(self, indices: tuple[int, ...]) -> _Block:
        shape = (len(indices), *self.positions.shape[1:])
        block = _Block(np.empty(shape, np.float32), np.empty(shape, np.int32), np.empty(shape, np.float32))
        for slot in np.argsort(indices):  # Compressed files are cheap to read only forwards.
            index = indices[slot]
            if self._follows:
                frame = self._follow(index)
                _, block.positions[slot], block.images[slot] = self._followed
            else:
                (frame,) = self._checked(range(index, index + 1))
                block.positions[slot], block.images[slot] = self._wrap(frame)
            if frame.headings is not None:
                headings = frame.headings[:, : self._dim]
                length = np.linalg.norm(headings, axis=1, keepdims=True)
                block.headings[slot] = headings / np.where(length > 0, length, 1)
        if max(indices) == self.frames - 1:
            self._source.close()
        return block


@functools.lru_cache(maxsize=1)
def _last_block(run: FileRun, indices: tuple[int, ...]) -> _Block:
    """Positions, images and headings are asked for in turn, and parsed once. One block serves all runs."""
    return run._read(indices)
