"""A CSV file as people save it: finding its header, handing its rows to pandas, and adding columns to it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from hpcsim.formats.columns import Assigned, find_roles, how_to_assign, listed
from hpcsim.formats.frame import FormatProblem
from hpcsim.formats.text import LONGEST_HEADER_LINE, opener

if TYPE_CHECKING:
    import pandas as pd

_HEADER_SEARCH_LINES = 200
_SEPARATORS = "\t;,| "  # in order of preference, for a header whose names contain one of the others
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class TableLayout:
    """Where the header is, and which columns play which role."""

    path: Path
    separator: str
    header_line: int
    """Counted from 1."""
    header: tuple[str, ...]
    roles: dict[str, list[int]]

    @property
    def unused(self) -> list[int]:
        """The columns that have a name but no role."""
        used = set(chain(*self.roles.values()))
        return [k for k, name in enumerate(self.header) if name.strip() and k not in used]

    @property
    def empty_cell(self) -> str:
        """Between blanks, nothing would be no cell at all."""
        return "nan" if self.separator == " " else ""

    def chunks(self, columns: Sequence[int], as_text: Sequence[int] = ()) -> Iterator[pd.DataFrame]:
        """The rows under the header, indexed by line. Column `len(header)` has any cell too many."""
        import pandas as pd

        numbers = self.separator.join(map(str, range(len(self.header) + 1)))
        with _opened(self.path) as file:
            for _ in range(self.header_line):
                file.readline()
            try:
                for chunk in pd.read_csv(
                    _Headed(numbers + "\n", file),
                    sep=r"\s+" if self.separator == " " else self.separator,
                    usecols=[str(k) for k in {*columns}],
                    dtype={str(k): object for k in as_text},
                    index_col=False,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    low_memory=False,
                    chunksize=_ROWS_AT_ONCE,
                ):
                    chunk.index += self.header_line + 1
                    yield chunk.rename(columns=int)
            except pd.errors.ParserError as error:
                raise FormatProblem(f"its rows cannot be parsed ({str(error).strip()})") from None

    def cells_on(self, line: int) -> int:
        with _opened(self.path) as file:
            rows = _reader(islice(file, self.header_line, None), self.separator)
            return len(next(islice(rows, line - self.header_line - 1, None), ()))

    def copy(self, out: IO[str], names: Sequence[str], added: Iterator[tuple[int, Sequence[str]]]) -> None:
        """Write the table with more columns. `added` gives lines, in order, and their new cells."""
        width = len(self.header)
        with _opened(self.path, errors="surrogateescape", newline="") as file:
            *titles, header = islice(file, self.header_line)
            out.writelines(titles)
            end = "\r\n" if header.endswith("\r\n") else "\n"
            writer = csv.writer(out, delimiter=self.separator, lineterminator=end)
            writer.writerow([*_cells(header, self.separator), *names])
            wanted, cells = next(added)
            for line, row in enumerate(_reader(file, self.separator), self.header_line + 1):
                if line == wanted:
                    writer.writerow([*(row + [self.empty_cell] * width)[:width], *cells])
                    wanted, cells = next(added, (0, ()))
                else:
                    writer.writerow([*row, *[""] * (width + len(names) - len(row))])
        if wanted:
            raise FormatProblem("it changed after it was read; run this again")


def find_layout(path: Path, assigned: Assigned) -> TableLayout:
    """The header is the first line that names an x and a y."""
    with _opened(path) as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_HEADER_LINE), ""), _HEADER_SEARCH_LINES))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    widest: list[str] = []
    for number, line in enumerate(lines, 1):
        try:
            separator = sniffer.sniff(re.sub(r"([,;|])[ \t]+", r"\1", line.strip()), _SEPARATORS).delimiter
            header = _cells(line.lstrip("# ") if separator == " " else line, separator)
        except csv.Error:
            continue
        roles = find_roles(header, assigned)
        # A title such as "x and y positions" is no header: blanks separate only beside a frame or a time.
        if roles and (separator != " " or roles.keys() & {"frame", "time"} or assigned):
            return TableLayout(path, separator, number, tuple(header), roles)
        widest = max(widest, header, key=len)
    if "\0" in "".join(lines) or not widest:
        raise FormatProblem("it has no header with columns x and y. Save it as CSV in UTF-8")
    raise FormatProblem(
        f"none of its first {_HEADER_SEARCH_LINES} lines is a header with columns x and y; one has "
        f"{listed([name[:30] for name in widest])}. Name x, y and any others with {how_to_assign('x')}"
    )


class _Headed(io.TextIOBase):
    """The rest of a file, under a header of our own."""

    def __init__(self, header: str, file: IO[str]) -> None:
        self._header, self._file = header, file

    def read(self, size: int | None = -1) -> str:
        header, self._header = self._header, ""
        return header + self._file.read(size or -1)


def _cells(line: str, separator: str) -> list[str]:
    return next(_reader(iter([line.rstrip("\r\n")]), separator), [])


def _reader(lines: Iterator[str], separator: str) -> Any:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


@contextmanager
def _opened(path: Path, errors: str = "backslashreplace", newline: str | None = None) -> Iterator[IO[str]]:
    try:
        with opener(path)(path, "rt", encoding="utf-8-sig", errors=errors, newline=newline) as file:
            yield file
    except csv.Error as error:
        raise FormatProblem(f"its rows cannot be parsed ({error})") from None
