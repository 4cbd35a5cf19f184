"""`read`: the one way in for other programs' files."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.files import user_path
from hpcsim.formats.arrays import ArraySource
from hpcsim.formats.films import as_one_table, into_films
from hpcsim.formats.frame import FormatProblem, Source
from hpcsim.formats.hoomd import GsdSource
from hpcsim.formats.joining import Joined, without_repeats
from hpcsim.formats.lammps import LammpsSource
from hpcsim.formats.options import ReadOptions, naming
from hpcsim.formats.pieces import Piece, in_one_run, into_runs
from hpcsim.formats.run import FileRun
from hpcsim.formats.text import OPENERS, opener, plain_suffix
from hpcsim.formats.track_run import TrackRun
from hpcsim.formats.tracks import read_tracks
from hpcsim.formats.xyz import XyzSource
from hpcsim.trajectory import Run

Files = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
"""Paths, or patterns with * and ?."""

_BINARY: dict[str, Callable[[Path], Source]] = {".gsd": GsdSource, ".npy": ArraySource, ".npz": ArraySource}


def read(source: Files | np.ndarray | Mapping[str, Any], **options: Any) -> FileRun | TrackRun:
    """Open a GSD file, LAMMPS dump, XYZ file, table of tracks or NumPy array as a `Run`.

    Several files are the pieces of one run. Frames are read when indexed. The keywords are the fields of
    `ReadOptions`.
    """
    settings = read_options(options)
    source = list(source) if isinstance(source, Iterator) else source  # such as Path.glob gives
    if names_files(source):
        (run,) = read_runs(paths_of(source), settings, join=True)  # type: ignore[arg-type]
        return run
    with naming("array"):
        arrays = source if isinstance(source, Mapping) else {"positions": source}
        return FileRun(ArraySource(arrays), ["array"], settings)


def read_runs(
    paths: Sequence[Path], options: ReadOptions, join: bool | None = None
) -> list[FileRun | TrackRun]:
    """The runs in some files, in their order. Pieces of one run are found, unless `join` is all or none."""
    pieces, tables, runs = [], [], list[FileRun | TrackRun]()
    for path in paths:
        with naming(path):
            reader = _reader(path)
            if reader is None:
                tables.append(read_tracks(path, options.window, options.columns))
                continue
            source = without_repeats(reader(path))
            source.close()
            if len(source.index) == 0:
                raise FormatProblem("it has no frames")
            pieces.append(Piece(str(path), source))
    if join and tables and pieces:
        raise InputError(f"The table {tables[0].files[0]} and {pieces[0].name} are not pieces of one run.")
    for film in into_films(tables, join):
        with naming(film[0].files[0]):
            runs.append(TrackRun(as_one_table(film, options.window), options))
    chains = into_runs(pieces) if join is None else [in_one_run(pieces)] if join else [[p] for p in pieces]
    for chain in filter(None, chains):
        names = [piece.name for piece in chain]
        with naming(names[0]):
            runs.append(FileRun(Joined(chain, names) if len(chain) > 1 else chain[0], names, options))
    place = {str(path): k for k, path in enumerate(paths)}
    return sorted(runs, key=lambda run: place[run.name])


def joining_note(runs: Iterable[Run]) -> list[str]:
    """A sentence on the runs that were joined from pieces, if there are any."""
    joined = [run for run in runs if isinstance(run, FileRun | TrackRun) and len(run.files) > 1]
    if not joined:
        return []
    return [
        f"{first_and_more(joined)}: {len(joined[0].files):,} files are pieces of one run, and were joined. "
        "If they are independent, pass join=False or --no-join."
    ]


def first_and_more(runs: Sequence[Run]) -> str:
    return runs[0].name + (f" and {len(runs) - 1} more" if len(runs) > 1 else "")


def read_options(keywords: Mapping[str, Any]) -> ReadOptions:
    if unknown := keywords.keys() - ReadOptions.__annotations__.keys():
        raise InputError(f"read takes {', '.join(ReadOptions.__annotations__)}; not {', '.join(unknown)}.")
    return ReadOptions(**keywords)


def names_files(source: object) -> bool:
    """Whether `source` is a path or a list of paths, rather than arrays or runs."""
    items = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(item, str | os.PathLike) for item in items)


def paths_of(files: Files) -> list[Path]:
    """A name that no file has is taken as a pattern. If nothing matches, opening it reports that."""
    paths = []
    for path in map(user_path, [files] if isinstance(files, str | os.PathLike) else files):
        matches = [] if os.path.exists(path) else sorted(glob.glob(str(path)))
        paths += [Path(match) for match in matches] or [path]
    return paths


def _reader(path: Path) -> Callable[[Path], Source] | None:
    """None for a table. LAMMPS dumps go by any name (dump.melt, out.txt), so their first word decides."""
    with opener(path)(path, "rb") as file:
        start = file.read(64)
    suffix = plain_suffix(path)
    if not start:
        raise FormatProblem("it is empty")
    if suffix in _BINARY:
        if path.suffix.lower() in OPENERS:
            raise FormatProblem(f"a {suffix} file cannot be read while compressed; unpack it first")
        return _BINARY[suffix]
    if b"ITEM: " in start:
        return LammpsSource
    if suffix in (".xyz", ".extxyz", ".exyz"):
        return XyzSource
    if suffix in (".csv", ".tsv", ".txt"):
        return None
    raise FormatProblem(
        "it is not a LAMMPS text dump, and its name does not end in .gsd, .xyz, .extxyz, .csv, .tsv, .txt, "
        ".npy or .npz. Save it in one of these formats"
    )
