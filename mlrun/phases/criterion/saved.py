"""A criterion as its folder holds it, and what any criterion answers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
import safetensors.numpy

from hpcsim.errors import DataError
from hpcsim.files import unused_path
from hpcsim.measuring.cache import Arrays
from hpcsim.trajectory import Run
from mlrun import results
from mlrun.results.files import checksum, write_summed
from mlrun.results.values import Value, Where

FOLDER = "models/criterion"
_WEIGHTS = "weights.safetensors"


class Labelled(Value):
    where: Where
    transition: float


class Card(Value):
    """model.json."""

    kind: Literal["criterion"] = "criterion"
    key: str  # names the training
    along: str
    phases: list[str]
    image: str | None  # how frames are drawn; None for a criterion on invariants
    network: dict[str, Any]
    domain: dict[str, Any]  # what its kind of criterion remembers of the training data
    trained_on: list[Labelled]
    checksum: str | None = None  # SHA-256 of the weights' file. Format 1 has none.


@dataclass(frozen=True)
class Answers:
    """The probability of the upper phase in some frames of a run; NaN where there is no answer."""

    frames: np.ndarray  # (frames,)
    problems: list[str | None]  # why a frame has none
    particles: np.ndarray | None = None  # (frames, N), from a criterion on invariants
    edge: np.ndarray | None = None  # (frames, N): absent, or at the rim of the field


class SavedCriterion(Protocol):
    @property
    def card(self) -> Card: ...

    def answer(self, run: Run, frames: np.ndarray) -> Iterator[Answers]:
        """The answers for these frames, a few at a time."""


@contextmanager
def undamaged() -> Iterator[None]:
    """Around the code that takes a card or its weights at their word."""
    try:
        yield
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise DataError(
            f"The criterion is missing or damaged ({error}). Run `hpcsim learn` again."
        ) from error


def read(folder: Path) -> tuple[Card, Arrays]:
    with undamaged():
        card, content = Card(**results.read_json(folder / "model.json")), (folder / _WEIGHTS).read_bytes()
        with safetensors.safe_open(folder / _WEIGHTS, "numpy") as file:
            if (file.metadata() or {}).get("key") != card.key:
                raise ValueError(f"the weights in {folder} belong to another model")
        if card.checksum not in (None, checksum(content)):
            raise ValueError(f"the weights in {folder} do not match their checksum")
        return card, safetensors.numpy.load(content)


def write(folder: Path, card: Card, weights: Arrays) -> None:
    # Not `save_file`, whose files only their owner may read.
    summed = write_summed(folder / _WEIGHTS, safetensors.numpy.save(weights, {"key": card.key}))
    results.write_json(folder / "model.json", {**card.model_dump(), "checksum": summed})


def set_aside(out: Path) -> str:
    """Move the saved criterion out of `predict`'s way, and return its new name."""
    return (out / FOLDER).rename(unused_path(out, FOLDER + "-earlier-{}")).name
