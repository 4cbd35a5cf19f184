"""The two ways to write into a laid-out file. Both put the same bytes in the same places."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcsim.errors import DataError, InputError
from hpcsim.parallel import World
from hpcsim.store import disk
from hpcsim.store.datafile import Segment
from hpcsim.store.layout import OPEN_OPTIONS
from hpcsim.store.manifest import group_name
from hpcsim.store.records import raw

_GET_PARALLEL = "an MPI build of h5py (conda-forge has one: `h5py=*=mpi_mpich*`)"


class PositionalSink:
    """Writes at the byte offsets of the HDF5 data sets, so any h5py will do."""

    def __init__(self) -> None:
        self._descriptors: dict[Path, int] = {}

    def write(self, segment: Segment, name: str, row: int, array: np.ndarray) -> None:
        """Put a C-contiguous array of the data set's own type at `row`."""
        path = segment.file.path
        with disk.writing(path):
            if path not in self._descriptors:
                self._descriptors[path] = os.open(path, os.O_WRONLY)
            self._write(segment, name, row, array)

    def sync(self) -> None:
        """Wait until everything written so far is on disk. May be called from another thread."""
        for path, descriptor in list(self._descriptors.items()):
            with disk.writing(path):
                os.fdatasync(descriptor)

    def close(self) -> None:
        """Collective. After an error, call `abandon` instead."""
        self.abandon()

    def abandon(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def _write(self, segment: Segment, name: str, row: int, array: np.ndarray) -> None:
        offset = segment.offsets[name] + row * segment.entry.row_bytes[name]
        disk.write_at(self._descriptors[segment.file.path], raw(array), offset)


class MpioSink(PositionalSink):
    """Independent writes through HDF5's MPI-IO driver. Its flush is collective, so `sync` is inherited."""

    def __init__(self, paths: Sequence[Path], world: World) -> None:
        super().__init__()
        self._world = world
        self._files = {}
        for path in paths:
            with disk.writing(path):
                self._files[path] = h5py.File(path, "r+", "mpio", comm=world.comm, **OPEN_OPTIONS)
        self._dataset = functools.lru_cache(maxsize=8192)(self._open)

    def close(self) -> None:
        self._world.barrier()
        for file in self._files.values():
            file.close()
        super().close()

    def abandon(self) -> None:
        """Closing a file is collective, so that is left to h5py, which fails if data sets are still open."""
        for file in filter(None, self._files.values()):
            for dataset in h5py.h5f.get_obj_ids(file.id, h5py.h5f.OBJ_DATASET):
                while dataset.valid:
                    h5py.h5i.dec_ref(dataset)
        self._dataset.cache_clear()
        super().abandon()

    def _open(self, path: Path, index: int, name: str) -> Any:
        return self._files[path][f"{group_name(index)}/{name}"]

    def _write(self, segment: Segment, name: str, row: int, array: np.ndarray) -> None:
        self._dataset(segment.file.path, segment.index, name)[row : row + len(array)] = array


def choose_writer(folder: Path, world: World) -> str:
    """ "mpio" where ranks have it, else "positional". HPCSIM_WRITER overrides the choice."""
    has_mpio = h5py.get_config().mpi
    writer = os.environ.get("HPCSIM_WRITER") or ("mpio" if has_mpio else "positional")
    if writer not in ("mpio", "positional"):
        raise InputError(f"HPCSIM_WRITER must be mpio or positional, not {writer!r}.")
    if writer == "mpio" and not has_mpio:
        raise InputError(f"HPCSIM_WRITER=mpio needs {_GET_PARALLEL}.")
    refuse_unsafe_sharing(folder, world.nodes, writer == "mpio")
    return writer if world.comm is not None else "positional"


def refuse_unsafe_sharing(folder: Path, nodes: int, mpio: bool) -> None:
    if nodes > 1 and not mpio and (kind := disk.file_system(folder)) not in disk.COHERENT:
        raise DataError(
            f"Ranks on {nodes} nodes cannot safely write one file on {kind} ({folder}) without MPI-IO. "
            f"Install {_GET_PARALLEL}, write to Lustre or GPFS, or use one node."
        )


def open_sink(writer: str, paths: Sequence[Path], world: World) -> PositionalSink:
    """Collective."""
    return MpioSink(paths, world) if writer == "mpio" else PositionalSink()
