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
    of_models = ((getattr(run, "model", None) or run).params for run in runs)  # with no start or variable
    following = set.intersection(*map(models.followers, of_models)) if runs else set()
    names = dict.fromkeys(name for run in runs for name in run.params)
    counts = {name: len({_sortable(run.params.get(name)) for run in runs}) for name in names}
    return {name: count for name, count in counts.items() if count > 1 and name not in following}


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


def _sortable(value: Any) -> tuple[int, Any]:
    """Numbers first, in order; then everything else, as text."""
    return (0, value) if is_number(value) else (1, repr(value))
