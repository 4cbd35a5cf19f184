"""`FileRun`: someone else's trajectory in our conventions, read when indexed and checked as it is read."""

import bisect
import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from hpcsim.errors import DataError, InputError
from hpcsim.formats.frame import FormatProblem, Frame, Source, stated
from hpcsim.formats.geometry import find_geometry, is_flat
from hpcsim.formats.options import ReadOptions, naming, select_frames
from hpcsim.formats.species import fixed_sizes, number_species, split_active
from hpcsim.trajectory import Frames, Run, periodicity, wrap

LONGEST_JUMP = 0.25
"""In box lengths. A longer apparent jump between frames may well be a still longer one the other way."""


class _Block(NamedTuple):
    positions: np.ndarray
    images: np.ndarray
    headings: np.ndarray


class FileRun(Run):
    """Positions are in [0, box); add ``origin`` for the file's own coordinates."""

    origin: np.ndarray
    type_names: tuple[str, ...]
    has_time_unit: bool
    """False if ``times`` merely counts steps or frames."""
    files: tuple[str, ...]
    """The pieces that it was joined from. It is named after the first."""

    def __init__(self, source: Source, files: Sequence[str], options: ReadOptions) -> None:
        self.name, self.files, self.replica = files[0], tuple(files), options.replica
        self._source, self._options, self._lock = source, options, threading.RLock()
        self._numbers = select_frames(len(source.index), options.frames)
        index = source.index[self._numbers]
        self._first = first = self._parse(0)
        last = self._parse(len(index) - 1) if len(index) > 1 else first
        flat = is_flat(first.positions, first) and is_flat(_z_from(first, last), first)
        self._dim = min(options.dim or (2 if flat else 3), first.positions.shape[1])
        if options.dim == 3 and self._dim == 2:
            raise FormatProblem("it has no z coordinates, so it cannot be read with dim 3")
        self.params, self.tracked = {**first.params, **options.params}, first.tracked or options.unwrap
        self._set_times(index)
        self._set_particles()
        self._check(0, first)
        try:
            self._check(len(index) - 1, last)
        except InputError:  # Name the frame at which the trouble starts.
            start = bisect.bisect(range(len(index)), False, key=lambda k: not self._is_sound(k))
            self._check(start, self._parse(start))
            raise
        geometry = find_geometry(index, (first, last), self._checked(range(len(index))), self._dim, options)
        self.origin, self._boxes, self.box = geometry.origin, geometry.boxes, geometry.boxes[0].copy()
        self.periodic, self._wraps = periodicity(geometry.periodic), geometry.periodic
        self.walls = geometry.walls
        self.diameters, self.species_diameters = fixed_sizes(first, last, self.types)
        self._follows = options.unwrap and first.images is None
        self._followed: tuple[int, np.ndarray, np.ndarray] | None = None
        self._wrap(0, first)
        shape = (len(index), len(first.positions), self._dim)
        self.positions = Frames(shape, np.float32, lambda at: self._block(at).positions.copy())
        if self.unwrap_problem is None:
            self.images = Frames(shape, np.int32, lambda at: self._block(at).images.copy())
        if first.headings is not None:
            self.headings = Frames(shape, np.float32, lambda at: self._block(at).headings.copy())
        source.close()

    @property
    def boxes(self) -> np.ndarray:
        return self._boxes

    def _set_times(self, index: np.ndarray) -> None:
        steps, times, dt = stated(index, "step"), stated(index, "time"), self._options.dt
        self.steps = None if steps is None else steps.astype(np.int64)
        self.has_time_unit = dt is not None or times is not None
        if dt is not None or times is None:
            times = (self._numbers if steps is None else steps) * (dt or 1.0)
        self.times = times.astype(np.float64)
        for k in np.flatnonzero(~(np.diff(self.times) > 0))[:1]:
            raise FormatProblem(
                f"time does not advance at frame {self._numbers[k + 1]} ({self.times[k]:g}, then "
                f"{self.times[k + 1]:g}), as when runs are appended to one file. Pick one run with frames, "
                f"such as {self._numbers[k + 1]}:"
            )

    def _set_particles(self) -> None:
        first = self._first
        if first.ids is not None and (first.ids == np.rint(first.ids.clip(0, 2**53))).all():
            self.ids = first.ids.astype(np.int64)
        labels = np.ones(len(first.positions), int) if first.species is None else first.species
        self.types, self.type_names = number_species(labels, first.species_names)
        self.active = first.active
        if self._options.active:
            self.types, self.type_names, self.active = split_active(
                self.types, self.type_names, self._options.active
            )

    @property
    def unwrap_problem(self) -> str | None:
        first, options = self._first, self._options
        if first.box is None and options.box is None and options.periodic is None:
            return (
                "it has no box, so its positions may or may not be wrapped. Give the edge lengths with box, "
                "or say that the window is open (periodic=False, or --open)"
            )
        if not self.tracked:
            return (
                "it has no id column, so its rows may change order between frames. Dump the ids, or pass "
                "--unwrap (unwrap=True in Python) if the rows are sorted and no particle moves a quarter of "
                "the box between frames"
            )
        if first.images is None and self._wraps.any() and not options.unwrap:
            return (
                "it has neither image flags nor unwrapped coordinates, and a short step looks the same as a "
                "long one the other way round the box. Write image flags, or pass --unwrap "
                "(unwrap=True in Python) if no particle moves a quarter of the box between frames"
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
            if dim < frame.positions.shape[1] and not is_flat(_z_from(first, frame), first):
                raise FormatProblem("z varies, and 3D data is not projected onto a plane; read it with dim 3")
            if frame.ids is not None and not (np.diff(frame.ids) > 0).all():
                raise FormatProblem("two particles have the same id")
            for name in ("ids", "species", "active"):
                values, expected = getattr(frame, name), getattr(first, name)
                if values is not expected and not np.array_equal(values, expected):
                    cure = "" if first.ids is not None else "; if the rows are unsorted, write an id column"
                    raise FormatProblem(f"the particles' {name} differ from the first frame's{cure}")
            for name in ("box", "origin", "images", "headings"):
                if (getattr(frame, name) is None) != (getattr(first, name) is None):
                    raise FormatProblem(f"only some frames have {name}")
            if frame.box is not None and not (frame.box[:dim] > 0).all():
                raise FormatProblem(
                    f"its {dim}D particles need {dim} positive box edges, not {frame.box.tolist()}"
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

    def _wrap(self, index: int, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        shifted, box = frame.positions[:, : self._dim] - self.origin, self._boxes[index]
        for axis in self.walls:
            if frame.origin is not None:  # Walls may move.
                shifted[:, axis] = frame.positions[:, axis] - frame.origin[axis]
            if (beyond := np.maximum(-shifted[:, axis], shifted[:, axis] - box[axis]).max()) > 0:
                raise InputError(
                    f"{self.name} has a particle {beyond:.3g} beyond a wall across {'xyz'[axis]} in frame "
                    f"{self._numbers[index]}. Walls lie on the box's faces; leave out walls, or give origin."
                )
        if self._options.box is not None and (~self._wraps & ((shifted < 0) | (shifted > box))).any():
            extent = frame.positions[:, : self._dim]
            raise InputError(
                f"{self.name} has particles outside the open window: one frame spans {extent.min(axis=0)} to "
                f"{extent.max(axis=0)}. Give the window's lower corner with origin, or leave out box."
            )
        positions, images = wrap(shifted, box, self._wraps, np.float32)
        if frame.images is not None:
            images += frame.images[:, : self._dim]
        if np.abs(images).max() > np.iinfo(np.int32).max:
            raise DataError(f"{self.name}: a particle is {np.abs(images).max():g} boxes away from the box.")
        return positions, images

    def _follow(self, index: int) -> tuple[Frame, np.ndarray, np.ndarray]:
        """Count crossings by the shortest way from frame to frame, going on from the last frame followed."""
        if self._followed is None or index < self._followed[0]:
            self._followed = (0, *self._wrap(0, self._first))
        start, before, images = self._followed
        for k, frame in enumerate(self._checked(range(start, index + 1)), start):
            positions = self._wrap(k, frame)[0]
            jumps = (positions - before) / self._boxes[k] * self._wraps
            longest = np.abs(jumps - np.rint(jumps)).max()
            if longest > LONGEST_JUMP:
                raise DataError(
                    f"{self.name} cannot be unwrapped reliably: a particle moves at least {longest:.2f} of "
                    f"the box on the way to frame {self._numbers[k]}, and the limit is {LONGEST_JUMP}. Write "
                    "image flags or more frequent frames, or leave out unwrap."
                )
            before, images = positions, images - np.rint(jumps)
        self._followed = (index, before, images)
        return frame, before, images

    def _block(self, indices: np.ndarray) -> _Block:
        with self._lock:
            return _last_block(self, tuple(indices.tolist()))

    def _read(self, indices: tuple[int, ...]) -> _Block:
        shape = (len(indices), *self.positions.shape[1:])
        block = _Block(np.empty(shape, np.float32), np.empty(shape, np.int32), np.empty(shape, np.float32))
        for slot in np.argsort(indices):  # Compressed files are cheap to read only forwards.
            index = indices[slot]
            if self._follows:
                frame, block.positions[slot], block.images[slot] = self._follow(index)
            else:
                (frame,) = self._checked(range(index, index + 1))
                block.positions[slot], block.images[slot] = self._wrap(index, frame)
            if frame.headings is not None:
                headings = frame.headings[:, : self._dim]
                length = np.linalg.norm(headings, axis=1, keepdims=True)
                block.headings[slot] = headings / np.where(length > 0, length, 1)
        if max(indices) == self.frames - 1:
            self._source.close()
        return block


def _z_from(first: Frame, frame: Frame) -> np.ndarray:
    """A frame's particles after one of the first frame's, so that a plane which moves is not flat."""
    alike = frame.positions.shape[1] == first.positions.shape[1]
    return np.concatenate([first.positions[:1], frame.positions]) if alike else first.positions


@functools.lru_cache(maxsize=1)
def _last_block(run: FileRun, indices: tuple[int, ...]) -> _Block:
    """Positions, images and headings are asked for in turn, and parsed once. One block serves all runs."""
    return run._read(indices)
