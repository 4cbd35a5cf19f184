"""The base of every result: a frozen value that goes to JSON and back unchanged."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict

from mlrun.results.files import plain

Numbers = list[float | None]
"""None stands for NaN, which JSON lacks."""
Where = dict[str, Any]
"""Parameters by name. The names are the user's, so they are never the keys of a result itself."""


class Value(BaseModel):
    """Takes NumPy's arrays and scalars for lists and numbers, and NaN for None."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def __init__(self, /, **fields: Any) -> None:
        super().__init__(**plain(fields))


class OfSweep(Value):
    """A result of the sweep that has the parameters in `where`."""

    label: str
    where: Where
