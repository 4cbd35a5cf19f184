"""What LAMMPS dumps and XYZ files share: a header, then a line per particle, frame after frame."""

import bz2
import codecs
import gzip
import io
import lzma
import math
from abc import ABC, abstractmethod
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from hpcsim.formats.frame import INDEX, FormatProblem, Frame
from hpcsim.formats.handle import Handle

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
LONGEST_HEADER_LINE = 1 << 16
MOST_PARTICLES = 1 << 31
_LONGEST_LABEL = 15
SIZES = {"diameter": 1, "radius": 2}  # columns, and their factor to a diameter
_UNKNOWN = (math.nan,) * 3


def plain_suffix(path: Path) -> str:
    """The suffix under any compression, in lower case: ``.dump`` for ``a.DUMP.gz``."""
    name = Path(path.name.lower())
    return name.with_suffix("").suffix if name.suffix in OPENERS else name.suffix


def opener(path: Path) -> Callable[..., Any]:
    """The ``open`` that undoes the compression which the file's name announces."""
    return OPENERS.get(path.suffix.lower(), open)


class Box(NamedTuple):
    edges: tuple[float, ...]
    """Three of them; the last is 0 for a plane."""
    origin: tuple[float, ...] | None


@dataclass(frozen=True)
class FrameHeader:
    """The part of a frame's header that indexing needs, and the rest for its own format to read."""

    n: int
    step: int | None
    time: float | None
    box: Box | None
    items: dict[str, Any]


class TextSource(ABC):
    """Finds where each frame starts in one pass, then parses frames on demand."""

    def __init__(self, path: Path) -> None:
        # A decompressor's own readline is a Python call for each line; a buffered reader's is not.
        self._handle = Handle(lambda: io.BufferedReader(opener(path)(path, "rb"), 1 << 16))
        self._offsets = array("q")
        rows, step, time = array("d"), math.nan, math.nan
        with closing(self._handle):
            file = self._handle.file
            if file.read(3) != codecs.BOM_UTF8:
                file.seek(0)
            while True:
                start = file.tell()
                try:
                    header = self.header(file)
                    if header is None:
                        break
                    deque(islice(file, header.n), maxlen=0)
                except (FormatProblem, EOFError):
                    # Damage ends the index and is reported when that frame is read,
                    # so that the frames before it can still be selected.
                    header = None
                self._offsets.append(start)
                if header is None:
                    rows.extend((step + 1, time + 1, *_UNKNOWN, *_UNKNOWN))
                    break
                step, time = (math.nan if value is None else value for value in (header.step, header.time))
                edges, origin = header.box or (None, None)
                rows.extend((step, time, *(edges or _UNKNOWN), *(origin or _UNKNOWN)))
        self.index = np.frombuffer(rows, INDEX)

    @abstractmethod
    def header(self, file: IO[bytes]) -> FrameHeader | None:
        """Read up to the first particle's line; None at the end of the file."""

    @abstractmethod
    def frame(self, header: FrameHeader, lines: list[bytes]) -> Frame:
        """Parse a frame's particle lines."""

    def read(self, number: int) -> Frame:
        file = self._handle.file
        file.seek(self._offsets[number])
        header = self.header(file)
        if header is None:
            raise FormatProblem("the file was shortened after it was opened; open it again")
        lines = list(islice(file, header.n))
        if len(lines) < header.n:
            raise FormatProblem(f"it is cut short, with {len(lines)} of {header.n} particles")
        return self.frame(header, lines)

    def close(self) -> None:
        self._handle.close()


def next_line(file: IO[bytes]) -> str:
    """One header line, empty only at the end of the file."""
    line = file.readline(LONGEST_HEADER_LINE)
    if b"\r" in line.strip():
        raise FormatProblem("its lines end in carriage returns alone; save it with Unix or Windows line ends")
    if len(line) == LONGEST_HEADER_LINE:
        raise FormatProblem(f"a header line is longer than {LONGEST_HEADER_LINE} bytes")
    return line.decode(errors="replace")


def first_line(file: IO[bytes]) -> str:
    """The next line that is not blank, with single spaces; empty at the end of the file."""
    while (line := next_line(file)).isspace():
        pass
    return " ".join(line.split())


def numbers(text: str, what: str, count: int) -> np.ndarray:
    """Exactly ``count`` finite numbers from a header."""
    try:
        values = np.array(text.split(), dtype=np.float64)
    except ValueError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        raise FormatProblem(f"{what} should be {count} number(s), but is {text.strip()[:80]!r}")
    return values


def whole_number(text: str, what: str, low: int = 0, high: int = 1 << 53) -> int:
    """One integer from a header."""
    value = float(text) if text.strip().isdecimal() else numbers(text, what, 1)[0]
    if not low <= value <= high or value != int(value):
        raise FormatProblem(f"{what} should be a whole number from {low} to {high}, but is {value:g}")
    return int(value)


def columns(
    lines: list[bytes], names: Sequence[str], numeric: Sequence[str], text: Sequence[str]
) -> dict[str, np.ndarray]:
    """Those of the ``numeric`` and ``text`` columns that are among ``names``, one name for each field."""
    if len(set(names)) < len(names):
        raise FormatProblem(f"a column is named twice in {' '.join(names)!r}")
    # Unused columns are kept as one character each, so that every line's field count is checked.
    kinds = [
        (name, "f8" if name in numeric else f"U{_LONGEST_LABEL + 1}" if name in text else "U1")
        for name in names
    ]
    try:
        if lines[0].isspace():
            raise ValueError("the first of them is blank")
        table = np.loadtxt(lines, dtype=kinds, comments=None, ndmin=1, encoding="utf-8")
    except ValueError as error:
        cause = str(error).partition("; use `usecols`")[0].replace("the dtype passed", "the header")
        raise FormatProblem(f"its particle lines do not fit the columns {' '.join(names)}: {cause}") from None
    if len(table) != len(lines):
        raise FormatProblem("there are blank lines among its particles")
    found = {name: table[name] for name in (*numeric, *text) if name in names}
    for name in found.keys() & text:
        if (length := np.strings.str_len(found[name]).max()) > _LONGEST_LABEL:
            raise FormatProblem(f"a label under {name} is over {_LONGEST_LABEL} characters long; shorten it")
        found[name] = found[name].astype(f"U{length}")
    return found


def by_id(table: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The columns with their rows in order of id, if there is one."""
    if "id" not in table:
        return table
    order = np.argsort(table["id"])
    return {name: column[order] for name, column in table.items()}


def vectors(table: dict[str, np.ndarray], names: Sequence[str], dim: int) -> np.ndarray | None:
    """The first ``dim`` of the named columns side by side, or None if one is missing."""
    if not all(name in table for name in names[:dim]):
        return None
    return np.stack([table[name] for name in names[:dim]], axis=1)


def diameters(table: dict[str, np.ndarray]) -> np.ndarray | None:
    return next((factor * table[name] for name, factor in SIZES.items() if name in table), None)
