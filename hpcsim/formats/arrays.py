"""NumPy arrays: in memory, in a ``.npy`` file or in an ``.npz`` archive. Nothing is unpickled."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from hpcsim.formats.frame import FormatProblem, Frame, blank_index, centred_box
from hpcsim.formats.handle import Handle

_PER_FRAME = ("positions", "unwrapped", "images", "headings")
_PER_RUN = ("box", "origin", "times", "types", "active", "diameters")


class _StoredFrames:
    """Frames of an array on disk, read one by one: ``numpy.load`` would read all of an archive's member."""

    def __init__(self, path: Path, member: str | None) -> None:
        self.handle = Handle(lambda: _open(path, member))
        self._whole: np.ndarray | None = None
        file = self.handle.file
        old = npy.read_magic(file) == (1, 0)
        self.shape, fortran, self.dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
            file
        )
        self._start = file.tell()
        if fortran and not self.dtype.hasobject:  # Its frames are interleaved.
            file.seek(0)
            self._whole = npy.read_array(file, allow_pickle=False)
        self.handle.close()

    def __getitem__(self, index: Any) -> np.ndarray:
        if self._whole is not None:
            return self._whole[index]
        size = math.prod(self.shape[-2:]) * self.dtype.itemsize
        file = self.handle.file
        file.seek(self._start + (0 if index is ... else index) * size)
        data = file.read(size)
        if len(data) < size:
            raise FormatProblem("it is cut short")
        return np.frombuffer(data, self.dtype).reshape(self.shape[-2:])


def _open(path: Path, member: str | None) -> IO[bytes]:
    if member is None:
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def _load(path: Path) -> dict[str, Any]:
    if not zipfile.is_zipfile(path):
        return {"positions": _StoredFrames(path, None)}
    with np.load(path, allow_pickle=False) as archive:
        small = {name: archive[name] for name in archive.files if name in _PER_RUN}
        return {name: _StoredFrames(path, f"{name}.npy") if name in _PER_FRAME else small.get(name)
                for name in archive.files}  # fmt: skip


class ArraySource:
    """``positions`` or ``unwrapped`` as (frames, N, dim) or (N, dim), and optional arrays beside them."""

    def __init__(self, source: Path | Mapping[str, Any]) -> None:
        try:
            self._arrays = (
                _load(source) if isinstance(source, Path) else {k: np.asarray(v) for k, v in source.items()}
            )
        except ValueError as error:
            raise FormatProblem(f"it does not hold plain NumPy arrays ({error})") from None
        arrays = self._arrays
        self._key = "unwrapped" if "unwrapped" in arrays else "positions"
        if self._key not in arrays:
            raise FormatProblem(f"it has no array named 'positions' or 'unwrapped', only {sorted(arrays)}")
        shape = arrays[self._key].shape
        if len(shape) not in (2, 3) or shape[-1] not in (2, 3) or 0 in shape:
            raise FormatProblem(f"{self._key} should have shape (frames, N, 2 or 3), but has {shape}")
        self.index = blank_index(shape[0] if len(shape) == 3 else 1)
        shapes = dict.fromkeys(_PER_FRAME, shape) | {"times": self.index.shape, "origin": shape[-1:]}
        shapes |= dict.fromkeys(("types", "active", "diameters"), shape[-2:-1])
        for name in arrays.keys() & {*_PER_FRAME, *_PER_RUN}:
            if arrays[name].dtype.kind not in ("iufbU" if name == "types" else "iufb"):
                raise FormatProblem(f"{name} should hold real numbers, not {arrays[name].dtype}")
            if name in shapes and arrays[name].shape != shapes[name]:
                raise FormatProblem(f"{name} should have shape {shapes[name]}, but has {arrays[name].shape}")
        self.index["time"] = arrays.get("times", np.nan)
        if "times" in arrays and np.isnan(self.index["time"]).any():
            raise FormatProblem("its times include NaN")
        if "origin" in arrays:
            self.index["origin"][:, : shape[-1]] = arrays["origin"]
        if "box" in arrays:
            self._set_boxes(arrays["box"])

    def _set_boxes(self, box: np.ndarray) -> None:
        if box.shape[:-1] not in ((), self.index.shape) or box.shape[-1:] not in ((2,), (3,), (6,)):
            raise FormatProblem(
                "box should be edge lengths or (Lx, Ly, Lz, xy, xz, yz), for all frames or for each, but has "
                f"shape {box.shape}"
            )
        if box.shape[-1] == 6:
            box, self.index["origin"] = centred_box(box)
        self.index["box"] = 0
        self.index["box"][:, : box.shape[-1]] = box

    def read(self, number: int) -> Frame:
        def part(name: str) -> Any:
            values = self._arrays.get(name)
            if values is None:
                return None
            return values[number if len(values.shape) == 3 else ...].astype(np.float64)

        positions, active, row = part(self._key), self._arrays.get("active"), self.index[number]
        return Frame(
            positions=positions,
            box=row["box"] if "box" in self._arrays else None,
            origin=None if np.isnan(row["origin"][0]) else row["origin"],
            images=np.zeros_like(positions) if self._key == "unwrapped" else part("images"),
            headings=part("headings"),
            species=self._arrays.get("types"),
            active=None if active is None else active != 0,
            diameters=self._arrays.get("diameters"),
        )

    def close(self) -> None:
        for values in self._arrays.values():
            if isinstance(values, _StoredFrames):
                values.handle.close()
