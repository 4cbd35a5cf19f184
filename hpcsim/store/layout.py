"""Laying out a data file. This is the only time that HDF5's own structure is written."""

import functools
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5f, h5p, h5s, h5t

from hpcsim.errors import DataError
from hpcsim.files import opened
from hpcsim.store import disk
from hpcsim.store.contents import Contents, structure_checksum
from hpcsim.store.datafile import DataFile
from hpcsim.store.manifest import DATASETS, Manifest, group_name
from hpcsim.store.reader import Reader
from hpcsim.store.records import PAGE, Commit, raw

# With a later library version, a killed writer leaves a file that HDF5 refuses to open.
OPEN_OPTIONS = {"libver": "earliest"}
_BATCH = 200  # HDF5 searches all the gaps that alignment leaves, until the file is closed.


def create(path: Path, text: bytes) -> DataFile:
    """A file with room for all that this manifest lists, reserved on disk, and nothing committed."""
    disk.require_space(path.parent, sum(entry.disk_bytes for entry in Manifest.decode(text).entries))
    with disk.writing(path.parent):
        file = _lay_out(path, text)
        with opened(path) as descriptor:
            disk.reserve(descriptor, file.contents.header.size)
            for segment in file.segments():
                disk.write_at(descriptor, raw(Commit().encode(segment.entry.salt)), segment.offsets["commit"])
    return file


def restore(file: DataFile) -> Contents:
    """Give a file back its length, reserved space, contents and HDF5's structure. Runs are not touched."""
    contents = file.contents
    with disk.writing(file.path):
        if file.missing_bytes or file.path.stat().st_blocks * 512 < contents.header.size:
            with opened(file.path) as descriptor:
                disk.reserve(descriptor, contents.header.size)
        if not file.structure_is_sound:
            contents = _rebuild_structure(file)
        elif not file.contents_are_sound:
            _overwrite(file.path, contents.pieces)
    return contents


def _rebuild_structure(file: DataFile) -> Contents:
    with tempfile.NamedTemporaryFile(dir=file.path.parent, prefix=".data", suffix=".partial") as scratch:
        fresh = _lay_out(Path(scratch.name), file.contents.text)
        if fresh.contents.table != file.contents.table:
            raise DataError(
                f"The HDF5 structure of {file.path} is damaged, and only the h5py that wrote it "
                f"({file.manifest.versions['h5py']}) can rebuild it. hpcsim.Dataset still reads its frames."
            )
        structure = fresh.reader.read(PAGE, fresh.contents.header.manifest_at - PAGE)
    _overwrite(file.path, {PAGE: structure, **fresh.contents.pieces})
    return fresh.contents


def _overwrite(path: Path, pieces: Mapping[int, bytes]) -> None:
    with opened(path) as descriptor:
        for offset, data in pieces.items():
            disk.write_at(descriptor, data, offset)
        os.fsync(descriptor)


def _lay_out(path: Path, text: bytes) -> DataFile:
    """All of HDF5's structure first, then each data set on pages of its own."""
    manifest = Manifest.decode(text)
    offsets = np.full((len(manifest.entries), len(DATASETS)), -1, "<i8")
    names = ["manifest", "offsets"]
    _make_sure_of_room(path, manifest)
    try:
        _declare(path, manifest, len(text))
        for index, entry in enumerate(manifest.entries):
            names += [f"{group_name(index)}/{name}" for name in DATASETS if name in entry.datasets]
        manifest_at, offsets_at, *placed = _allocate(path, names)
    except RuntimeError as error:  # h5py's class for a write that fails while the file is being closed
        raise OSError(str(error)) from error
    offsets[[[name in entry.datasets for name in DATASETS] for entry in manifest.entries]] = placed
    reader = Reader(path)
    contents = Contents.placed(
        text,
        offsets.tobytes(),
        manifest_at=manifest_at,
        offsets_at=offsets_at,
        size=reader.size,
        structure=structure_checksum(reader, manifest_at),
    )
    _overwrite(path, contents.pieces)
    return DataFile(path, reader, contents)


def _make_sure_of_room(path: Path, manifest: Manifest) -> None:
    """Meet a quota or a limit on file size before HDF5 does: a failed write can crash it."""
    with opened(path, os.O_WRONLY | os.O_CREAT) as descriptor:
        os.posix_fallocate(descriptor, 0, (len(manifest.entries) + 1) * (len(DATASETS) + 2) * PAGE)
        os.ftruncate(descriptor, sum(entry.disk_bytes for entry in manifest.entries))


def _declare(path: Path, manifest: Manifest, manifest_bytes: int) -> None:
    unfilled = h5p.create(h5p.DATASET_CREATE)
    unfilled.set_fill_time(h5d.FILL_TIME_NEVER)
    unfilled.set_obj_track_times(False)
    hdf5_type = functools.cache(h5t.py_create)

    def declare(group: Any, name: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
        h5d.create(group.id, name.encode(), hdf5_type(dtype), h5s.create_simple(shape), dcpl=unfilled)

    with h5py.File(path, "w", userblock_size=PAGE, locking=False, **OPEN_OPTIONS) as file:
        file.attrs.update(
            format=manifest.format, study=manifest.study, device=manifest.device, created=manifest.created
        )
        file.attrs.update(versions=json.dumps(manifest.versions), settings=json.dumps(manifest.settings))
        declare(file, "manifest", (manifest_bytes,), np.dtype("u1"))
        declare(file, "offsets", (len(manifest.entries), len(DATASETS)), np.dtype("<i8"))
        for index, entry in enumerate(manifest.entries):
            group = file.create_group(group_name(index))
            group.attrs.update(params=json.dumps(entry.params), spec=json.dumps(entry.spec))
            group.attrs.update(replica=entry.replica, box=entry.box, first_frame=entry.first_frame)
            for name, (shape, dtype) in entry.datasets.items():
                declare(group, name, shape, dtype)


def _allocate(path: Path, names: list[str]) -> list[int]:
    """Make HDF5 place each data set, by writing a zero to its first element. Returns their offsets."""
    offsets = []
    one = h5s.create_simple((1,))
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_libver_bounds(h5f.LIBVER_EARLIEST, h5f.LIBVER_LATEST)
    access.set_file_locking(False, False)
    access.set_alignment(1, PAGE)
    access.set_sieve_buf_size(0)  # HDF5 would write 64 kB for each zero, more than there is sure room for.
    for start in range(0, len(names), _BATCH):
        with h5py.File(h5f.open(os.fsencode(path), h5f.ACC_RDWR, access)) as file:
            for name in names[start : start + _BATCH]:
                dataset = h5d.open(file.id, name.encode())
                space, stored = dataset.get_space(), dataset.get_type()
                rank = space.get_simple_extent_ndims()
                space.select_hyperslab((0,) * rank, (1,) * rank)
                dataset.write(one, space, np.zeros(stored.get_size(), np.uint8), stored)
                offsets.append(dataset.get_offset())
    return offsets
