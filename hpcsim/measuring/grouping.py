"""Sorting runs into groups by their parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hpcsim import models
from hpcsim.schema import is_number
from hpcsim.trajectory import Run


@dataclass(frozen=True)
class Group:
    """Runs that share the parameters in `where`."""

    where: dict[str, Any]
    runs: tuple[Run, ...]


def label(where: Mapping[str, Any]) -> str:
    parts = (
        f"{name} = {value:g}" if is_number(value) else f"{name} = {value}" for name, value in where.items()
    )
    return ", ".join(parts) or "all runs"


def swept(runs: Sequence[Run] | Sequence[models.Model]) -> dict[str, int]:
    """The parameters that differ between runs, each with its number of values.

    Left out are those that only follow others, as the default Yukawa cutoff follows the screening.
    """
    tables = [run.params for run in runs]
    names = dict.fromkeys(name for table in tables for name in table)
    counts = {name: _distinct([table.get(name) for table in tables]) for name in names}
    differing = [name for name, count in counts.items() if count > 1]
    of_models = ((getattr(run, "model", None) or run).params for run in runs)  # with no start or variable
    return {name: counts[name] for name in not_in_all(differing, map(models.followers, of_models))}


def not_in_all(names: Sequence[str], sets: Iterable[set[str]]) -> list[str]:
    """The names that some set lacks. The sets are slow to make, so no more are taken than that needs."""
    in_all = set(names)
    for each in sets:
        in_all &= each
        if not in_all:
            break
    return [name for name in names if name not in in_all]


def group_by(runs: Iterable[Run], names: Sequence[str]) -> list[Group]:
    """A group for each combination of these parameters and of the dimension, in the order of their values."""
    members: dict[tuple[Any, ...], list[Run]] = {}
    for run in runs:
        key = (*(_sortable(run.params.get(name)) for name in names), run.dim)
        members.setdefault(key, []).append(run)
    return [
        Group({name: members[key][0].params.get(name) for name in names}, tuple(members[key]))
        for key in sorted(members)
    ]


def _distinct(values: Sequence[Any]) -> int:
    """Most values are the very same object in all runs, and need looking at only once."""
    return len({_sortable(value) for value in {id(value): value for value in values}.values()})


def _sortable(value: Any) -> tuple[int, Any]:
    """Numbers first, in order; then everything else, as text."""
    return (0, value) if is_number(value) else (1, repr(value))
