"""Files into a data set, each labelled with its state point."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcsim.errors import InputError
from hpcsim.formats.catalogue import Catalogue
from hpcsim.formats.reading import Files, first_and_more, joining_note, paths_of, read_options, read_runs
from hpcsim.formats.run import FileRun
from hpcsim.formats.track_run import TrackRun
from hpcsim.store import Dataset, add_runs
from hpcsim.store.folder import data_files

_UNSIGNED = r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_SPARSEST_TABLE = 100
"""Stored places for each detection. A long film of short tracks would fill a disk with gaps."""
_DENSITY_SPREAD = 1.04
"""The highest density of replicas over the lowest. Boxes that a barostat left behind differ by less."""


@dataclass(frozen=True)
class Imported:
    dataset: Dataset
    added: tuple[FileRun | TrackRun, ...]
    notes: tuple[str, ...]


def import_files(
    files: Files,
    output: str | os.PathLike[str],
    *,
    pattern: str | None = None,
    params: Mapping[str, Any] | None = None,
    join: bool | None = None,
    **options: Any,
) -> Imported:
    """Copy files into the data set ``output``, a few frames at a time: all of them, or none.

    ``params`` labels every file, and a ``pattern`` such as "f{f}/gamma{gamma}.dump" takes labels from the
    end of each path. Files with equal labels are joined where one goes on from another, and are replicas
    otherwise; ``join`` makes them all one or the other. A run that is there already is left out. The other
    keywords are those of `read`.
    """
    paths = paths_of(files)
    if not paths:
        raise InputError("There are no files to import.")
    known = Catalogue(Dataset(output) if data_files(output) else ())
    added, notes = [], []
    for labels, group in _by_labels(paths, pattern, params or {}):
        replica = labels.pop("replica", options.get("replica"))
        if replica is not None and not (isinstance(replica, int) and replica >= 0):
            raise InputError(f"{group[0]}: replica must be a whole number from 0, not {replica!r}.")
        runs = read_runs(group, read_options({**options, "params": labels}), join)
        if pattern is not None and replica is None and join is None:
            _require_one_density(runs)
        for run in runs:
            _require_storable(run)
            if twin := known.twin_of(run):
                other_name = "" if twin.name == run.name else f", as {twin.name}"
                notes.append(f"{run.name} is there already{other_name}.")
                continue
            if replica is None and join is None:
                known.refuse_piece(run)
            run.replica = known.next_replica(run) if replica is None else replica
            known.add(run)
            added.append(run)
    place = {str(path): k for k, path in enumerate(paths)}
    added.sort(key=lambda run: place[run.name])
    dataset = add_runs(output, added) if added else Dataset(output)
    return Imported(dataset, tuple(added), (*notes, *_notes(added)))


def _by_labels(
    paths: list[Path], pattern: str | None, params: Mapping[str, Any]
) -> list[tuple[dict[str, Any], list[Path]]]:
    groups: dict[tuple[Any, ...], list[Path]] = {}
    for path in paths:
        labels = {} if pattern is None else labels_from(path, pattern)
        groups.setdefault(tuple(labels.items()), []).append(path)
    return [({**params, **dict(labels)}, group) for labels, group in groups.items()]


def parse_labels(texts: Iterable[str]) -> dict[str, Any]:
    """Texts like "f=4" and "gamma=350,kind=soft" as a dict, with numbers as numbers."""
    labels = {}
    for item in (item for text in texts for item in text.split(",")):
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value):
            raise InputError(f"{item!r} should be NAME=VALUE, as in gamma=350,f=0.5.")
        if name in labels:
            raise InputError(f"{name} is given twice; give one value.")
        labels[name] = _value(value)
    return labels


def labels_from(path: Path, pattern: str) -> dict[str, Any]:
    """The numbers at each {name} of a pattern that matches the end of the path; * stands for any text."""
    pieces = re.split(r"(\{[A-Za-z_][A-Za-z0-9_]*\}|\*+)", pattern)
    names = [piece[1:-1] for piece in pieces[1::2] if piece[0] == "{"]
    if not names or len(set(names)) < len(names) or pattern.count("*") > 4:
        raise InputError(
            f"The pattern {pattern!r} needs one or more distinct names in braces and at most four *, as in "
            "'f{f}_gamma{gamma}_*.dump'."
        )
    expression = ""
    for k, piece in enumerate(pieces):
        if k % 2 == 0:
            expression += re.escape(piece)
        elif piece[0] == "*":
            expression += "[^/]*?"
        else:  # After a *, a dash is more likely a separator than a sign.
            sign = "-?" if pieces[k - 1] or k == 1 else ""
            expression += rf"(?<![0-9])(?<![0-9]\.)(?P<{piece[1:-1]}>{sign}{_UNSIGNED})(?![0-9])"
    match = re.search(f"(?:^|/){expression}$", os.path.abspath(path))
    if match is None:
        raise InputError(
            f"{path} does not match the pattern {pattern!r}. It must cover the whole file name; each "
            f"{{name}} stands for a number and * for any text."
        )
    return {name: _value(text) for name, text in match.groupdict().items()}


def _value(text: str) -> int | float | str:
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number):
        raise InputError(f"A parameter must be finite, not {text}.")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _require_one_density(runs: list[FileRun | TrackRun]) -> None:
    """A pattern that leaves out the density would make replicas of different state points."""
    closed = [run for run in runs if run.periodic_axes.all()]
    fixed = {run.name: run.n / math.prod(run.box) for run in closed if (run.boxes == run.box).all()}
    if fixed and max(fixed.values()) > _DENSITY_SPREAD * min(fixed.values()):
        low, high = min(fixed, key=fixed.__getitem__), max(fixed, key=fixed.__getitem__)
        raise InputError(
            f"{low} and {high} get the same parameters, but their number densities are {fixed[low]:.4g} and "
            f"{fixed[high]:.4g}. Put what sets them apart in the pattern, which may include folders, as in "
            "'rho{density}/T{temperature}.dump'. If they are replicas, pass --no-join."
        )


def _require_storable(run: FileRun | TrackRun) -> None:
    if run.unwrap_problem and run.tracked and not run.periodic_axes.any():
        # A data set takes positions in an open window to be the paths travelled.
        raise InputError(f"{run.name} cannot be imported as it is: {run.unwrap_problem}.")
    if isinstance(run, TrackRun) and run.frames * run.n > _SPARSEST_TABLE * run.counts.sum():
        raise InputError(
            f"{run.name} has {run.n:,} tracks but only {run.counts.mean():.0f} detections a frame, so a data "
            "set would be over 99% gaps. Import fewer frames at a time, or give the table to `hpcsim "
            "predict` as it is."
        )


def _notes(runs: list[FileRun | TrackRun]) -> list[str]:
    notes = joining_note(runs)
    tables = [run for run in runs if isinstance(run, TrackRun)]
    if gappy := [run for run in tables if not run.tracks.usable.all()]:
        lines = gappy[0].tracks.lines[~gappy[0].tracks.usable]
        of_which = " of its file" if len(gappy[0].files) > 1 else ""
        notes.append(
            f"{first_and_more(gappy)}: rows that have no position or repeat another are left out: "
            f"{len(lines):,}, the first on line {lines[0]}{of_which}."
        )
    if split := [
        run for run in tables if (run.tracks.usable & ~run.tracks.linked & (run.tracks.track >= 0)).any()
    ]:
        notes.append(
            f"{first_and_more(split)}: a track that is in two places at once is not followed from there on."
        )
    if stuck := [run for run in runs if run.unwrap_problem and run.frames > 1]:
        notes.append(
            f"No MSD, D or Lindemann parameter for {first_and_more(stuck)}: {stuck[0].unwrap_problem}."
        )
    if unitless := [run for run in runs if not run.has_time_unit and run.frames > 1]:
        notes.append(
            f"Times in {first_and_more(unitless)} count steps, so D is per step; dt gives the time per step."
        )
    if bare := [run for run in runs if not run.params]:
        notes.append(
            f"No parameters for {first_and_more(bare)}; finding a transition needs them (--param, --pattern)."
        )
    return notes
