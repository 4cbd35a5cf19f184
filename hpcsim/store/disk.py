"""The file system: space, whole writes, and files that appear at once or not at all."""

import ctypes
import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.filesize import decimal as in_units

from hpcsim.errors import DataError
from hpcsim.files import nearest_existing, replacing

# File systems on which a write from one node is never undone by another node's cache.
COHERENT = ("lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs")
_LARGEST_CALL = 1 << 30  # Linux moves under 2 GiB a call


def free_bytes(path: Path) -> int:
    return shutil.disk_usage(nearest_existing(path)).free


def file_system(path: Path) -> str:
    """The type of the file system that holds, or would hold, `path`: ext4, nfs, lustre, ..."""
    import psutil

    place = nearest_existing(path)
    mounts = {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    return next((mounts[str(p)] for p in (place, *place.parents) if str(p) in mounts), "unknown")


def require_space(folder: Path, size: int) -> None:
    if size > (free := free_bytes(folder)):
        raise DataError(
            f"These runs need {in_units(size)} of disk, but only {in_units(free)} is free for {folder}. "
            "Free some space, choose another disk, or ask for fewer frames."
        )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failed write into a message that says what happened to the data."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = os.strerror(error.errno) if error.errno else str(error)
        fix = "Free some space (the disk or your quota is full)" if full else "Remove the cause"
        raise DataError(
            f"Cannot write to {path}: {cause}. Committed frames are safe. "
            f"{fix} and run the same command again."
        ) from error


def reserve(descriptor: int, size: int) -> None:
    """Give a file at least this length, and its room on disk where the file system can set room aside.

    Where it cannot, `os.posix_fallocate` would write to every block instead, deaf to signals.
    """
    fallocate = ctypes.CDLL(None, use_errno=True).fallocate
    while fallocate(descriptor, 0, ctypes.c_int64(0), ctypes.c_int64(size)):
        if (number := ctypes.get_errno()) in (errno.EOPNOTSUPP, errno.ENOSYS):
            if os.fstat(descriptor).st_size < size:
                os.ftruncate(descriptor, size)
            return
        if number != errno.EINTR:
            raise OSError(number, os.strerror(number))


def write_at(descriptor: int, data: bytes | memoryview, offset: int) -> None:
    """Write all of `data`: a nearly full disk takes part of it without an error."""
    rest = memoryview(data)
    while rest:
        written = os.pwrite(descriptor, rest[:_LARGEST_CALL], offset)
        if written == 0:
            raise OSError(errno.ENOSPC, "nothing was written")
        rest, offset = rest[written:], offset + written


@contextmanager
def published(path: Path) -> Iterator[Path]:
    """`replacing` for a data set's files: durable, and with a failure explained."""
    with writing(path), replacing(path, durable=True) as scratch:
        yield scratch
