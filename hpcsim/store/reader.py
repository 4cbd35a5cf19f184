"""Reading files by position, with a bounded number of them open however many a data set has."""

from __future__ import annotations

import errno
import os
import weakref
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hpcsim.errors import DataError

_MOST_OPEN = 128  # in a process, whose usual limit is 1024


class _Descriptor:
    """Closed with its last reference, so that dropping it never interrupts another thread's read."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __del__(self, close: Callable[[int], None] = os.close) -> None:  # bound now, for the exit of Python
        close(self.number)


_open: OrderedDict[object, _Descriptor] = OrderedDict()  # oldest first


class Reader:
    """What a file cannot give is read as zeros, which no checksum accepts.

    That is whatever lies in a bad sector, beyond the end, or in a file that is missing.
    """

    def __init__(self, path: str | Path) -> None:
        self._path = os.fspath(path) if os.path.isabs(path) else os.path.join(os.getcwd(), path)
        self._token = object()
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
        if buffer:
            buffer[:] = bytes(len(buffer))

    def _reopen(self) -> _Descriptor:
        _open[self._token] = descriptor = _Descriptor(os.open(self._path, os.O_RDONLY))
        if len(_open) > _MOST_OPEN:
            _open.popitem(last=False)
        return descriptor
