"""Paths as users type them, and files that appear whole or not at all."""

import itertools
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


def user_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded as a shell does it: an unknown user's name stays text, where pathlib would raise."""
    return Path(os.path.expanduser(path))


def real_path(path: str | os.PathLike[str]) -> Path:
    """Absolute and without links. A loop of links is left for the call that opens it to report."""
    return Path(os.path.realpath(user_path(path)))


def nearest_existing(path: Path) -> Path:
    """`path`, or the first thing above it that exists."""
    path = real_path(path)
    return next(place for place in (path, *path.parents) if place.exists())


def unused_path(folder: Path, pattern: str) -> Path:
    """The first path that is free, with 1, 2, 3 and so on in place of the pattern's {}."""
    paths = (folder / pattern.format(number) for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def visible(path: Path) -> bool:
    """Whether something that another node may just have made exists.

    NFS remembers that a name was absent until the folder above it is opened.
    """
    if os.path.exists(path):
        return True
    for folder in reversed(path.absolute().parents):
        with suppress(OSError):
            os.close(os.open(folder, os.O_RDONLY))
    return os.path.exists(path)


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[Path]:
    """A name to write under, which becomes ``path`` only if the block ends well.

    A durable file is on disk when the block has ended, so that it also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")  # Nodes repeat process ids.
    try:
        yield partial
        if durable:
            _sync(partial)
        partial.replace(path)
        if durable:
            _sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    with opened(path, os.O_RDONLY) as descriptor:
        os.fsync(descriptor)


@contextmanager
def opened(path: Path, flags: int = os.O_RDWR) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def spreadsheet_cell(value: Any) -> Any:
    """A value for a CSV file: NaN is left empty, and text stays text."""
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return None if value is None or value != value else value
