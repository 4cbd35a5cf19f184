"""All of results.json."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from hpcsim.errors import DataError
from mlrun.results import files
from mlrun.results.melting import Melting
from mlrun.results.mixture import Mixture
from mlrun.results.values import Value


class Data(Value):
    runs: int
    frames: int
    failed: dict[str, str] = {}  # why, by run


class Results(Value):
    version: str
    study: str | None
    device: str
    ranks: int
    data: Data
    seconds: float = 0.0
    melting: Melting | None = None
    mixture: Mixture | None = None

    @classmethod
    def read(cls, folder: str | Path) -> Results:
        try:
            return cls(**files.read(folder))
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise DataError(
                f"{files.NAME} in {folder} is damaged at {place}. Run `hpcsim learn` to write it again."
            ) from None

    @property
    def methods(self) -> dict[str, Value]:
        """The parts that are there, by name."""
        return {name: part for name, part in self if isinstance(part, Melting | Mixture)}

    def plain(self) -> dict[str, Any]:
        """As in the file, where a method that was not applied has no key."""
        absent = {"melting", "mixture"} - set(self.methods)
        return {"format": files.FORMAT, **self.model_dump(exclude=absent)}
