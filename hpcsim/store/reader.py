"""Reading files by position, with a bounded number of them open however many a data set has."""

from __future__ import annotations

import errno
import os
import weakref
from collections import OrderedDict
from pathlib import Path
from typing import Any

from hpcsim.errors import DataError

_MOST_OPEN = 128  # in a process, whose usual limit is 1024


class _Descriptor:
    """Closed with its last reference, so that dropping it never interrupts another thread's read."""

    def __init__(self, path: Path) -> None:
        self.number = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.number)


_open: OrderedDict[object, _Descriptor] = OrderedDict()  # oldest first


class Reader:
    """What a file cannot give is read as zeros, which no checksum accepts.

    That is whatever lies in a bad sector, beyond the end, or in a file that is missing.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._token = path.absolute(), object()
        weakref.finalize(self, _open.pop, self._token, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self._path,)  # A worker process opens the file for itself.

    @property
    def size(self) -> int:
        return os.path.getsize(self._path) if os.path.exists(self._path) else 0

    def read(self, offset: int, size: int) -> bytes:
        buffer = bytearray(size)
        self.read_into(memoryview(buffer), offset)
        return bytes(buffer)

    def read_into(self, buffer: memoryview, offset: int) -> None:
        try:
            descriptor = _open.get(self._token) or self._reopen()
            while buffer and (count := os.preadv(descriptor.number, [buffer], offset)):
                buffer, offset = buffer[count:], offset + count
        except OSError as error:
            if error.errno not in (errno.EIO, errno.ENOENT):
                raise DataError(f"Cannot read {self._path}: {error.strerror}.") from error
        buffer[:] = bytes(len(buffer))

    def _reopen(self) -> _Descriptor:
        _open[self._token] = descriptor = _Descriptor(self._path)
        if len(_open) > _MOST_OPEN:
            _open.popitem(last=False)
        return descriptor
