"""A study: which state points to simulate, for how long, and what to learn from them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from pydantic import Field

from hpcsim import models
from hpcsim.errors import InputError
from hpcsim.schema import Strict, suggest
from hpcsim.study import grid, source
from hpcsim.study.melting import MeltingSettings
from hpcsim.study.mixture import MixtureSettings

MAX_FRAMES = 100_000_000
_SECTIONS = ("seed", "model", "sweep", "run", "melting", "mixture")
Settings = TypeVar("Settings", bound=Strict)


class RunSettings(Strict):
    """The [run] table. Times are in the model's units."""

    replicas: int = Field(1, ge=1, le=grid.MAX_RUNS)
    equilibrate: float = Field(ge=0)
    frames: int = Field(ge=1, le=MAX_FRAMES)
    frame_interval: float = Field(gt=0)
    dt: float | None = Field(None, gt=0)
    integrator: Literal["leimkuhler-matthews", "euler"] = "leimkuhler-matthews"
    start: Literal["lattice", "random", "half"] = "lattice"
    headings: bool = False


@dataclass(frozen=True)
class Study:
    seed: int
    points: tuple[models.Model, ...] = field(repr=False)
    run: RunSettings
    melting: MeltingSettings | None
    mixture: MixtureSettings | None
    swept: tuple[str, ...]  # the parameters that [[sweep]] blocks name
    fixed: tuple[str, ...]  # those that only [model] names
    text: str = field(repr=False)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for model in self.points for note in model.notes))

    def label(self, model: models.Model) -> str:
        """A point by its swept parameters, such as 'f=4 gamma=350'."""
        return label(model.params, self.swept) or model.kind


def load(study: str | os.PathLike[str] | Study, first_release: bool = False) -> Study:
    """The study of a preset's name or a TOML file, checked before any work is done.

    `first_release` gives its models that release's defaults, which hold in the folders that it began.
    """
    if isinstance(study, Study):
        return parse(study.text, first_release) if first_release else study
    text = source.read_text(source.locate(study))
    with _within(os.fspath(study)):
        return parse(text, first_release)


def parse(text: str, first_release: bool = False) -> Study:
    """The study that this TOML text describes."""
    document = source.tables(text)
    for key in document:
        if key not in _SECTIONS:
            raise InputError(
                f"unknown key or table {key!r}: {suggest(key, _SECTIONS)} (only the seed stands above "
                "the first table; other keys go under [model], [[sweep]], [run], [melting] or [mixture])"
            )
    for name in ("model", "run"):
        if name not in document:
            raise InputError(f"the [{name}] table is missing. `hpcsim init` writes a study to start from.")
    seed = document.get("seed", 1)
    if type(seed) is not int or not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number from 0 to 2^63 - 1, not {seed!r}.")
    base, blocks = _table(document, "model"), _blocks(document)
    for key, value in base.items():
        if isinstance(value, list | dict):
            raise InputError(f"[model] {key} takes one value. Put several values in a [[sweep]] block.")
    run = _settings(RunSettings, document, "run")
    swept = tuple(dict.fromkeys(key for block in blocks for key in block))
    return Study(
        seed=seed,
        run=run,
        melting=_settings(MeltingSettings, document, "melting") if "melting" in document else None,
        mixture=_settings(MixtureSettings, document, "mixture") if "mixture" in document else None,
        points=_points(list(grid.expand(base, blocks)), swept, run.replicas, first_release),
        swept=swept,
        fixed=tuple(key for key in base if key not in swept),
        text=text,
    )


def _points(
    grid_points: list[dict[str, Any]], swept: Sequence[str], replicas: int, first_release: bool
) -> tuple[models.Model, ...]:
    if len(grid_points) * replicas > grid.MAX_RUNS:
        raise InputError(
            f"{len(grid_points):,} points with {replicas:,} replicas each are over the limit of "
            f"{grid.MAX_RUNS:,} runs. Use fewer of either."
        )
    unique: dict[str, models.Model] = {}
    for params in grid_points:
        with _within(f"[model] at {label(params, swept)}" if swept else "[model]"):
            model = models.restore(params) if first_release else models.create(params)
        unique.setdefault(model.identity, model)
    return tuple(unique.values())


def _table(document: Mapping[str, Any], name: str) -> dict[str, Any]:
    table = document[name]
    if not isinstance(table, dict):
        raise InputError(f"{name} must be a table: a line [{name}] in single brackets, followed by its keys.")
    return table


def _blocks(document: Mapping[str, Any]) -> list[dict[str, Any]]:
    sweep = document.get("sweep", [])
    blocks = sweep if isinstance(sweep, list) else [sweep]  # a single [sweep] can only mean one block
    if not all(isinstance(block, dict) for block in blocks):
        raise InputError("sweep must be a block: a line [[sweep]], followed by parameters and their values.")
    return blocks


def _settings(cls: type[Settings], document: Mapping[str, Any], name: str) -> Settings:
    table = _table(document, name)
    with _within(f"[{name}]"):
        return cls(**table)


def label(params: Mapping[str, Any], names: Sequence[str]) -> str:
    """The named parameters as text, such as 'f=4 gamma=350'."""
    values = ((name, params[name]) for name in names if name in params)
    return " ".join(f"{k}={v:.12g}" if isinstance(v, float) else f"{k}={v}" for k, v in values)


@contextmanager
def _within(place: str) -> Iterator[None]:
    """Say where a mistake is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
