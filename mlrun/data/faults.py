"""Errors about a batch of frames, told in the numbers that the user knows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from hpcsim.errors import InputError
from hpcsim.structure.batch import FrameError


@contextmanager
def numbered(frames: Iterable[int], source: str = "") -> Iterator[None]:
    """Give a faulty frame its own number, in place of its position among `frames`."""
    try:
        yield
    except InputError as error:
        text = str(error)
        if isinstance(error, FrameError):
            text = f"In frame {list(frames)[error.frame]} (particles count from 0), {error.fault}"
        raise InputError(f"{source}: {text}" if source else text) from None
