"""Finite size (appendix E): the transitions of sweeps that differ only in the number of particles."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from mlrun.phases.groups import label


def compare(confusion: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """One entry for each family of sizes. They are consistent if every two error bars meet."""
    families: dict[str, dict[str, Any]] = {}
    for index, entry in enumerate(confusion):
        where = dict(entry["where"])
        if (n := where.pop("n", None)) is not None:
            family = families.setdefault(
                label(where), {**where, "label": label(where), "where": where, "sizes": []}
            )
            family["sizes"].append({"n": n, "value": entry["value"], "error": entry["error"], "index": index})
    return [
        {**family, "consistent": all(itertools.starmap(_agree, itertools.combinations(family["sizes"], 2)))}
        for family in families.values()
        if len(family["sizes"]) > 1
    ]


def _agree(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    if one["value"] is None or other["value"] is None:
        return one["value"] == other["value"]
    return abs(one["value"] - other["value"]) <= one["error"] + other["error"]
