"""The arguments that all structure functions share, checked once, and their particles sorted into cells."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hpcsim import backends
from hpcsim.backends import Array
from hpcsim.errors import InputError
from hpcsim.structure.grid import SPARE, Grid

Periodic = bool | Sequence[bool]
Walls = Sequence[int]

_SHORTEST, _LONGEST = 1e-12, 1e12  # box edges whose volumes fit a float32
_FAULTS = {  # as in kernels/structure/sort.cu
    1: "particles {i} and {j} are at the same position. Remove one of them.",
    2: "more than {j} particles lie within about one mean spacing of each other. "
    "Check that the box fits the positions, and remove far outliers.",
    3: "particle {i} lies outside the open window or the walls, from 0 to the box's edge lengths. "
    "Subtract the window's lower corner from the positions.",
    4: "the position of particle {i} is not finite. Pass counts= if the last rows are padding.",
}


class FrameError(InputError):
    """A frame that cannot be measured. `frame` is its place among those that were passed."""

    def __init__(self, frame: int, fault: str) -> None:
        super().__init__(frame, fault)
        self.frame, self.fault = frame, fault

    def __str__(self) -> str:
        return f"In frame {self.frame}, {self.fault}"


class Batch:
    """Frames of `n` rows each. Results come back as the positions came: one frame or many, host or device."""

    def __init__(
        self,
        positions: Array,
        box: ArrayLike,
        counts: Array | None,
        periodic: Periodic,
        device: str,
        walls: Walls = (),
    ) -> None:
        self.backend = backend = backends.get(device)
        self._on_device = hasattr(positions, "__cuda_array_interface__")
        if self._on_device and backend.kind != "cuda":
            raise InputError("These positions are on a GPU. Pass device='cuda', or copy them to the host.")
        self.xp = backend.xp
        positions = self.xp.asarray(positions) if self._on_device else _numbers("positions", positions)
        if positions.ndim not in (2, 3) or positions.shape[-1] not in (2, 3):
            raise InputError(
                f"positions must have the shape (N, 2 or 3) or (frames, N, 2 or 3), not {positions.shape}."
            )
        self.single = positions.ndim == 2
        self.positions = positions[None] if self.single else positions
        self.frames, self.n, self.dim = self.positions.shape
        self.wide = positions.dtype != np.float32
        self.box = self._box(box)  # (frames, dim), or one row for all
        self.counts = None if counts is None else self._counts(counts)
        if np.shape(periodic) not in ((), (self.dim,)) or np.asarray(periodic).dtype.kind not in "biu":
            raise InputError(f"periodic must be True, False or {self.dim} such values, not {periodic!r}.")
        self.walled = self._walled(walls)
        self.periodic = np.asarray(periodic, bool) & ~self.walled
        wrapping, walled = (axes @ 2 ** np.arange(self.dim) for axes in (self.periodic, self.walled))
        self.wraps = np.int32(wrapping | walled << 3)  # the bits of kernels/structure/grid.cuh

    def _walled(self, walls: Walls) -> NDArray[np.bool_]:
        axes = np.asarray(walls)
        are_whole = axes.size == 0 or axes.dtype.kind in "iu"
        if axes.ndim != 1 or not are_whole or not set(walls) <= set(range(self.dim)):
            raise InputError(
                f"walls must be a list of axes, numbered from 0 to {self.dim - 1}, not {walls!r}."
            )
        return np.array([axis in walls for axis in range(self.dim)])

    def _box(self, box: ArrayLike) -> NDArray[np.float64]:
        edges = self.host("box", box).astype(np.float64)
        if edges.shape not in ((self.dim,), (self.frames, self.dim)):
            raise InputError(
                f"box must be the {self.dim} edge lengths of {self.dim}D positions, for all frames or "
                f"for each, not an array of shape {edges.shape}."
            )
        if not np.all((edges >= _SHORTEST) & (edges <= _LONGEST)):
            raise InputError(f"The box's edge lengths must be from {_SHORTEST} to {_LONGEST}, not {edges}.")
        return edges.reshape(-1, self.dim)

    def _counts(self, counts: Array) -> Array:
        # Looking at a device array would wait for the GPU.
        if not hasattr(counts, "__cuda_array_interface__"):
            counts = _numbers("counts", counts)
            if not np.all((counts >= 0) & (counts <= self.n) & (counts % 1 == 0)):
                raise InputError(f"counts must be whole numbers from 0 to {self.n}, the rows of a frame.")
        counts = self.backend.to_device(counts, np.int32).reshape(-1)
        if len(counts) != self.frames:
            raise InputError(
                f"counts must have one value for each of {self.frames} frames, not {len(counts)}."
            )
        return counts

    def host(self, name: str, values: Array) -> NDArray[Any]:
        """A numeric argument as a NumPy array."""
        on_device = hasattr(values, "__cuda_array_interface__")
        return _numbers(name, self.backend.to_host(values) if on_device else values)

    def species(self, types: Array | None) -> NDArray[Any]:
        """Each particle's type, (frames, n); 0 where none is given, and for padding."""
        given = np.zeros(self.n, np.int32) if types is None else self.host("types", types)
        if given.shape not in ((self.n,), (self.frames, self.n)):
            raise InputError(f"types must have one value for each of {self.n} particles, not {given.shape}.")
        if self.counts is not None:
            given = np.where(np.arange(self.n) < self.backend.to_host(self.counts)[:, None], given, 0)
        return np.broadcast_to(given, (self.frames, self.n))

    def diameters(self, diameters: Array) -> NDArray[np.float32]:
        """Each particle's diameter, (n,), from one for all or one for each."""
        given = self.host("diameters", diameters)
        if given.shape not in ((), (self.n,)) or not np.all((given > 0) & (given <= _LONGEST)):
            raise InputError(f"diameters must be one positive number, or one for each of {self.n} particles.")
        return np.broadcast_to(given.astype(np.float32), self.n)

    def radius(self, name: str, given: float | None, spacings: float = 1) -> float:
        """A distance within which a particle meets no other twice; by default so many mean spacings."""
        most = float(self.box.min(initial=np.inf)) / 2
        if given is None:
            return min(most, spacings * float(self.spacing().min(initial=np.inf)))
        if not (isinstance(given, Real) and 0 < given <= most):
            raise InputError(
                f"{name} must be above 0 and at most half the shortest box edge, {most:g}, not {given!r}."
            )
        return float(given)

    def need_plane(self, what: str) -> None:
        if self.dim != 2:
            raise InputError(
                f"{what} needs 2D positions. For flat data, pass positions[..., :2] and box[:2]."
            )

    @property
    def boxes(self) -> NDArray[np.float64]:
        return np.broadcast_to(self.box, (self.frames, self.dim))

    def spacing(self) -> NDArray[np.float64]:
        """(volume / rows)^(1 / dim) of each box."""
        return (self.box.prod(axis=1) / max(self.n, 1)) ** (1 / self.dim)

    @property
    def pair_row_width(self) -> float:
        """For `grids`: what suits kernels/structure/pairs.cuh. On a CPU, a row should fill the lanes."""
        return 1.5 if self.backend.width == 1 else {2: 2.5, 3: 3.0}[self.dim]

    def full(self, value: Any, dtype: DTypeLike, *shape: int) -> Array:
        """A device array of the shape (frames, n, *shape)."""
        return self.xp.full((self.frames, self.n, *shape), value, dtype)

    def deliver(self, array: Array, by_frame: bool = True) -> Array:
        """A device array as the caller expects it."""
        array = array if self._on_device else self.backend.to_host(array)
        return array[0] if self.single and by_frame else array

    def inputs(self, part: slice) -> tuple[Any, ...]:
        """The INPUT_ARGUMENTS of kernels/structure/input.cuh for some of the frames."""
        return (
            self.backend.to_device(self.positions[part], np.float64 if self.wide else np.float32),
            np.int32(self.wide),
            None if self.counts is None else self.counts[part],
            None if len(self.box) == 1 else self.backend.to_device(self.box[part]),
            *np.resize(self.box[:1], 3),
        )

    def grids(
        self, row_width: float, real: str = "float", bytes_each: int = 64, check: bool = True
    ) -> Iterator[Grid]:
        """The frames, a few at a time, in cells whose rows are `row_width` mean spacings wide.

        `bytes_each` is the caller's working memory for a particle. Without `check` nothing waits for the
        device, and a faulty frame counts as empty.
        """
        thinnest = 0.02 * np.minimum(self.spacing(), self.box.max(axis=1))
        if np.any(self.box[:, self.periodic] < thinnest[:, None]):
            raise InputError(
                f"The periodic box {self.box[0]} is far thinner than the distance between its particles. "
                "For flat data, pass positions[..., :2] and box[:2]."
            )
        if not self.n:
            return
        backend, n = self.backend, self.n
        budget = 1 << 29 if backend.kind == "cuda" else backend.units << 23
        step = max(1, budget // (bytes_each * n))
        defines: dict[str, Any] = {"DIM": self.dim, "REAL": real}
        sort = backend.kernel("structure/sort.cu", "sort", **defines)
        threads = 256 if n <= 8192 else 1024
        for start in range(0, self.frames, step):
            part = slice(start, min(start + step, self.frames))
            frames = part.stop - start
            shapes, ids = backend.empty((frames, 4), np.int32), backend.zeros((frames, n), np.int32)
            coordinates = backend.empty((frames, self.dim, n + SPARE), {"float": "f4", "double": "f8"}[real])
            arguments = (
                np.int32(n),
                self.wraps,
                backend.empty((frames, self.dim), np.float64),
                shapes,
                backend.empty((frames, n + 1), np.int32),
                ids,
                coordinates,
            )
            scratch, faults = backend.empty((frames, 2, n), np.int32), backend.empty(frames, np.uint64)
            inputs = (*self.inputs(part), np.float32(row_width))
            sort(frames, *arguments, *inputs, scratch, faults, threads=threads, shared=4 * threads)
            if check:
                _raise_first(backend.to_host(faults), start)
            yield Grid(backend, part, frames, shapes, ids, coordinates, arguments, defines)


def whole_number(name: str, value: int, most: int) -> int:
    if not isinstance(value, int | np.integer) or not 1 <= value <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
    return int(value)


def _numbers(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"{name} must be a rectangular array. Pad short frames, and pass counts=."
        ) from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {array.dtype}.")
    return array


def _raise_first(faults: NDArray[np.uint64], start: int) -> None:
    if faults.any():
        frame = int(np.flatnonzero(faults)[0])
        code, low = int(faults[frame]), (1 << 30) - 1
        raise FrameError(start + frame, _FAULTS[code >> 60].format(i=code >> 30 & low, j=code & low))
