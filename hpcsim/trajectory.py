"""`Run`: one interface to a trajectory, whether it is in a data set, in someone else's file or in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xxhash import xxh3_128_hexdigest

from hpcsim.errors import DataError, InputError

if TYPE_CHECKING:
    from hpcsim.models import Model


class Frames:
    """A (frames, N, dim) array that is read only when indexed.

    `read` turns a 1D array of valid frame numbers into a (len, N, dim) array. The first index may be an
    integer, a slice, a mask or an array of integers; further indices apply to what was read.
    """

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, read: Callable[[np.ndarray], np.ndarray]
    ) -> None:
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)
        self.ndim = len(self.shape)
        self._read = read

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[frame] for frame in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype=dtype)

    def __repr__(self) -> str:
        return f"Frames(shape={self.shape}, dtype={self.dtype})"

    def __getitem__(self, key: Any) -> np.ndarray:
        if isinstance(key, tuple):
            return self._index_further(key)
        if isinstance(key, slice) or key is Ellipsis:
            return self._take(np.arange(*(slice(None) if key is Ellipsis else key).indices(len(self))))
        numbers = self._numbers(key)
        return self._take(numbers.ravel()).reshape(numbers.shape + self.shape[1:])

    def _index_further(self, key: tuple[Any, ...]) -> np.ndarray:
        if not key or key[0] is Ellipsis or key[0] is None:
            return self[:][key]
        if isinstance(key[0], slice):
            return self[key[0]][(slice(None), *key[1:])]
        numbers = self._numbers(key[0])
        return self._take(numbers.ravel())[(np.arange(numbers.size).reshape(numbers.shape), *key[1:])]

    def _take(self, numbers: np.ndarray) -> np.ndarray:
        return self._read(numbers) if len(numbers) else np.empty((0, *self.shape[1:]), self.dtype)

    def _numbers(self, key: Any) -> np.ndarray:
        numbers, count = np.asarray(key), len(self)
        if numbers.dtype == bool and numbers.shape == (count,):
            return np.flatnonzero(numbers)
        if numbers.size == 0:
            return numbers.astype(np.int64)
        if numbers.dtype.kind not in "iu":
            raise IndexError(f"frames are chosen by integers, a slice or a mask of length {count}")
        listed = numbers.ravel().tolist()  # for the usual few numbers, faster than NumPy's reductions
        low, high = min(listed), max(listed)
        if low < -count or high >= count:
            raise IndexError(f"frame {low if low < -count else high} is not among the {count} frames")
        numbers = numbers.astype(np.int64, copy=False)
        return np.asarray(numbers % count) if low < 0 else numbers


class Run:
    """One trajectory of N particles in a rectangular box.

    A subclass provides the attributes below, as values or as properties; the rest follows from them.
    """

    name: str
    params: Mapping[str, Any]  # the state point; for imported data, whatever labels it was given
    model: Model | None = None  # with the parameters that it had before any stage; None unless simulated
    replica: int = 0
    box: np.ndarray  # (dim,) edge lengths; those of the first frame if they change
    periodic: bool | tuple[bool, ...] = True  # by axis only where the axes differ
    walls: tuple[int, ...] = ()  # the axes, never periodic ones, that have a wall at each end
    tracked: bool = True  # whether a row is the same particle in every frame
    ids: np.ndarray | None = None  # (N,) the source's own; -1 where a row holds detections on no track
    types: np.ndarray  # (N,) species, counted from 0
    active: np.ndarray | None = None  # (N,) bool; None if unknown
    diameters: np.ndarray | None = None  # (N,) None if unknown, or if a particle's species sets its size
    species_diameters: tuple[float, ...] = ()  # where a file gives each species one size
    times: np.ndarray  # (frames,) increasing, evenly or not
    varying: Mapping[str, np.ndarray] = MappingProxyType({})  # (frames,) of each parameter that stages change
    stages: np.ndarray | None = None  # (frames,) the stage of each, from 0; None without stages
    steps: np.ndarray | None = None  # (frames,) the source's own step or frame numbers
    positions: Frames  # in [0, box), each frame in its own box
    images: Frames | None = None  # boxes crossed since the start; None if unknown
    headings: Frames | None = None  # unit vectors, or of mean square 1 if they fluctuate; None if not stored
    observables: tuple[str, ...] = ()  # the names that `observable` takes

    @property
    def frames(self) -> int:
        return len(self.positions)

    @property
    def n(self) -> int:
        return self.positions.shape[1]

    @property
    def dim(self) -> int:
        return self.positions.shape[2]

    @property
    def boxes(self) -> np.ndarray:
        """(frames, dim) edge lengths."""
        return np.broadcast_to(self.box, (self.frames, self.dim))

    @property
    def periodic_axes(self) -> np.ndarray:
        """(dim,) bool. Test this with `all` or `any`: as a tuple, `periodic` is always true."""
        return np.broadcast_to(np.asarray(self.periodic, bool), self.dim)

    @property
    def boundaries(self) -> str:
        """In words: "periodic", "walls" or "open"; by axis, as in "x: periodic, y: walls", if they differ."""
        sides = [
            "periodic" if wraps else "walls" if axis in self.walls else "open"
            for axis, wraps in enumerate(self.periodic_axes)
        ]
        by_axis = (f"{axis}: {side}" for axis, side in zip("xyz", sides, strict=False))
        return sides[0] if len(set(sides)) == 1 else ", ".join(by_axis)

    @property
    def may_be_filmed(self) -> bool:
        """Whether `times` may come from a camera, whose clock jitters about an even rate."""
        return not self.periodic_axes.any()

    @property
    def unwrap_problem(self) -> str | None:
        """Why the paths travelled are unknown; None if they are known."""
        if not self.tracked:
            return "its particles have no ids, so a row may be another particle in each frame"
        if self.images is None and self.periodic_axes.any():
            return "it has no image counts"
        return None

    def fingerprint(
        self, frames: Sequence[int] | np.ndarray | None = None, *, any_order: bool = False
    ) -> str:
        """A hash of the boxes and positions of some frames: by default the first, middle and last.

        With `any_order`, only the coordinates that were seen count. A table's columns, and the size of a
        window, depend on which other frames were chosen.
        """
        chosen = np.array([0, self.frames // 2, -1] if frames is None else frames)
        positions = self.positions[chosen]
        if any_order:
            return xxh3_128_hexdigest(np.sort(positions[np.isfinite(positions)]).astype(np.float32).tobytes())
        return xxh3_128_hexdigest(self.boxes[chosen].tobytes() + positions.tobytes())

    @property
    def unwrapped(self) -> Frames:
        """positions + images * each frame's box, in float64. NaN for detections on no track."""
        if problem := self.unwrap_problem:
            raise DataError(f"{self.name} cannot be unwrapped reliably: {problem}.")
        positions, images, boxes, ids = self.positions, self.images, self.boxes, self.ids

        def read(at: np.ndarray) -> np.ndarray:
            paths = positions[at].astype(np.float64)
            if images is not None:
                paths += images[at] * boxes[at, None]
            if ids is not None:
                paths[:, ids < 0] = np.nan
            return paths

        return Frames(positions.shape, np.float64, read)

    def observable(self, name: str) -> np.ndarray:
        """One value a frame; energies are per particle."""
        if name not in self.observables:
            known = ", ".join(self.observables) or "none"
            raise InputError(f"{self.name} has no observable {name!r}. It has: {known}.")
        return self._observable(name)

    def _observable(self, name: str) -> np.ndarray:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.frames} frames of {self.n} particles in {self.dim}D>"

    def _repr_html_(self) -> str:
        from hpcsim.views import notebook

        return notebook.of_run(self)


class ArrayRun(Run):
    """A run held in memory. Without `images`, a periodic run cannot be unwrapped.

    `box` is (dim,), or (frames, dim) if it changes. `periodic` is for all axes, or for each.
    """

    may_be_filmed = True

    def __init__(
        self,
        positions: ArrayLike,
        box: ArrayLike,
        *,
        times: ArrayLike | None = None,
        types: ArrayLike | None = None,
        active: ArrayLike | None = None,
        images: ArrayLike | None = None,
        headings: ArrayLike | None = None,
        observables: Mapping[str, ArrayLike] | None = None,
        params: Mapping[str, Any] | None = None,
        replica: int = 0,
        name: str = "run",
        periodic: bool | Sequence[bool] = True,
        tracked: bool = True,
    ) -> None:
        positions = np.asarray(positions)
        if positions.ndim != 3 or positions.shape[2] not in (2, 3):
            raise InputError(f"positions must have the shape (frames, N, 2 or 3), not {positions.shape}.")
        frames, n, dim = shape = positions.shape
        self.name, self.params, self.replica, self.tracked = name, dict(params or {}), replica, tracked
        self.periodic = periodicity(_shaped("periodic", periodic, (dim,) if np.ndim(periodic) else (), bool))
        self.positions = _in_memory(positions if positions.dtype.kind == "f" else positions.astype(float))
        self._edges = _shaped("box", box, (frames, dim) if np.ndim(box) == 2 else (dim,), np.float64)
        self.box = np.atleast_2d(self._edges)[0]
        self.times = _shaped("times", np.arange(frames) if times is None else times, (frames,), np.float64)
        self.types = _shaped("types", np.zeros(n) if types is None else types, (n,), np.int32)
        if active is not None:
            self.active = _shaped("active", active, (n,), bool)
        if images is not None:
            self.images = _in_memory(_shaped("images", images, shape, None))
        if headings is not None:
            self.headings = _in_memory(_shaped("headings", headings, shape, np.float32))
        self._values = {k: _shaped(k, v, (frames,), np.float64) for k, v in (observables or {}).items()}
        self.observables = tuple(self._values)

    @classmethod
    def from_unwrapped(cls, unwrapped: ArrayLike, box: ArrayLike, **keywords: Any) -> ArrayRun:
        """A run from coordinates that were never wrapped. They are wrapped along its periodic axes."""
        run = cls(np.asarray(unwrapped, np.float64), box, **keywords)
        positions, images = wrap(run.positions[:], run.boxes[:, None], run.periodic_axes, np.float64)
        run.positions, run.images = _in_memory(positions), _in_memory(images.astype(np.int32))
        return run

    @property
    def boxes(self) -> np.ndarray:
        return np.broadcast_to(self._edges, (self.frames, self.dim))

    def _observable(self, name: str) -> np.ndarray:
        return self._values[name].copy()


def periodicity(flags: ArrayLike) -> bool | tuple[bool, ...]:
    """`Run.periodic` from a flag for each axis: one bool where they agree, and a tuple otherwise."""
    axes = tuple(np.asarray(flags, bool).ravel().tolist())
    return axes[0] if len(set(axes)) == 1 else axes


def wrap(
    coordinates: np.ndarray, box: np.ndarray, periodic_axes: np.ndarray, dtype: DTypeLike
) -> tuple[np.ndarray, np.ndarray]:
    """Positions that lie in [0, box) along the periodic axes, also as `dtype`, and the boxes taken off."""
    images = np.floor(coordinates / box) * periodic_axes
    positions = (coordinates - images * box).astype(dtype)
    rounded_up = periodic_axes & (positions >= np.minimum(box, box.astype(dtype)))
    positions[rounded_up | (periodic_axes & (positions < 0))] = 0
    return positions, images + rounded_up


def _in_memory(array: np.ndarray) -> Frames:
    return Frames(array.shape, array.dtype, array.__getitem__)


def _shaped(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: DTypeLike | None) -> np.ndarray:
    array = np.asarray(values, dtype=dtype)
    if array.shape != shape:
        raise InputError(f"{name} must have the shape {shape} to go with the positions, not {array.shape}.")
    return array
