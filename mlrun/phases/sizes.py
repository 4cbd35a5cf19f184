"""Finite size (appendix E): the transitions of sweeps that differ only in the number of particles."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from hpcsim.measuring.grouping import label
from hpcsim.schema import is_number
from mlrun.results.melting import Confusion, Size, SizeFamily
from mlrun.results.values import Where


def compare(confusion: Sequence[Confusion]) -> list[SizeFamily]:
    """One entry for each family of sizes. They are consistent if every two error bars meet."""
    families: dict[str, tuple[Where, list[Size]]] = {}
    for index, entry in enumerate(confusion):
        where = dict(entry.where)
        if is_number(n := where.pop("n", None)):
            _, sizes = families.setdefault(label(where), (where, []))
            sizes.append(Size(n=n, value=entry.value, error=entry.error, index=index))
    return [
        SizeFamily(
            label=name,
            where=where,
            sizes=sizes,
            consistent=all(itertools.starmap(_agree, itertools.combinations(sizes, 2))),
        )
        for name, (where, sizes) in families.items()
        if len(sizes) > 1
    ]


def _agree(one: Size, other: Size) -> bool:
    if one.value is None or other.value is None:
        return one.value == other.value
    return abs(one.value - other.value) <= (one.error or 0) + (other.error or 0)
