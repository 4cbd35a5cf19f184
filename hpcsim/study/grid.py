"""[[sweep]] blocks: each is a grid over model parameters, and the study is their union."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from hpcsim.errors import InputError
from hpcsim.schema import is_finite_number

MAX_RUNS = 100_000
FIRST_POINTS = 9
_RANGE = "{ from = 310, to = 390, step = 10 }"


def expand(base: Mapping[str, Any], blocks: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """The parameters of every point: `base`, overridden by each combination of each block's values."""
    grids, total = [], 0
    for number, block in enumerate(blocks, 1):
        if not block:
            raise InputError(f"[[sweep]] {number} is empty. Give it a parameter, such as f = [0, 2, 4].")
        grids.append({key: _axis(f"[[sweep]] {number}, {key}", value) for key, value in block.items()})
        total += math.prod(len(values) for values in grids[-1].values())
        _within_limit(f"[[sweep]] {number}", total)
    for grid in grids or [{}]:
        for values in itertools.product(*grid.values()):
            yield {**base, **dict(zip(grid, values, strict=True))}


def is_bare(value: Any) -> bool:
    """Whether this is a range with no step, which a tolerance fills in."""
    return isinstance(value, dict) and set(value) == {"from", "to"}


def first_points(where: str, table: Mapping[str, Any]) -> list[float]:
    """The coarse grid of a bare range: by equal ratios if it spans a factor of 3, else by equal steps."""
    _check_numbers(where, table)
    low, high = sorted(table.values())
    if low == high:
        raise InputError(f"{where}: the range from {low} to {high} is empty.")
    spread = np.geomspace if 0 < low <= high / 3 else np.linspace
    points = spread(low, high, FIRST_POINTS)
    digits = 1 - np.floor(np.log10(np.diff(points))).astype(int)  # Round numbers, to a tenth of a step.
    return [
        float(low),
        *(round(float(x), int(d)) for x, d in zip(points[1:-1], digits, strict=False)),
        float(high),
    ]


def _axis(where: str, value: Any) -> list[Any]:
    """The values of one parameter: a single value, a range, or a list of both."""
    items = value if isinstance(value, list) else [value]
    if not items:
        raise InputError(f"{where}: the list is empty. Give at least one value, or remove the line.")
    values: list[Any] = []
    for item in items:
        if isinstance(item, list):
            raise InputError(f"{where}: a list inside a list. Write numbers and ranges such as {_RANGE}.")
        values += _range(where, item) if isinstance(item, dict) else [item]
        _within_limit(where, len(values))
    return values


def _range(where: str, table: Mapping[str, Any]) -> list[Any]:
    """from, from + step, ... up to and including `to`, in decimal arithmetic so that 3 x 0.1 is 0.3."""
    if set(table) != {"from", "to", "step"}:
        found = ", ".join(table) or "none"
        hint = (
            " Only a whole axis may have no step, and only with [melting] tolerance."
            if is_bare(table)
            else ""
        )
        raise InputError(
            f"{where}: a range has the keys from, to and step (found: {found}), as in {_RANGE}.{hint}"
        )
    _check_numbers(where, table)
    first, last, step = (Decimal(repr(table[key])) for key in ("from", "to", "step"))
    if step == 0 or (last - first) / step < 0:
        sign = "negative" if last < first else "positive"
        raise InputError(f"{where}: steps of {step} never lead from {first} to {last}. Use a {sign} step.")
    count = int((last - first) / step) + 1
    _within_limit(where, count)
    number = int if type(table["from"]) is type(table["step"]) is int else float
    return [number(first + index * step) for index in range(count)]


def _check_numbers(where: str, table: Mapping[str, Any]) -> None:
    for key, value in table.items():
        if not is_finite_number(value):
            raise InputError(f"{where}: `{key}` must be a finite number, not {value!r}.")


def _within_limit(where: str, points: int) -> None:
    if points > MAX_RUNS:
        shown = f"{points:,}" if points < 10**15 else "over 10^15"
        raise InputError(
            f"{where}: {shown} points, but a study has at most {MAX_RUNS:,} runs. "
            "Use a larger step or fewer values."
        )
