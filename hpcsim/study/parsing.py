"""From the tables of a study file to a checked `Study`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

from hpcsim.errors import InputError, within
from hpcsim.schema import Strict, suggest
from hpcsim.study import grid, source, tolerance
from hpcsim.study.melting import MeltingSettings
from hpcsim.study.mixture import MixtureSettings
from hpcsim.study.protocol import Protocol
from hpcsim.study.runs import RunSettings
from hpcsim.study.study import NO_TOLERANCE, Study

_SETTINGS = "[run]"  # stands for a block's own settings among its parameters; no parameter has this name
_SECTIONS = ("seed", "model", "sweep", "stage", "run", "melting", "mixture")
Settings = TypeVar("Settings", bound=Strict)


def load(study: str | os.PathLike[str] | Study, first_release: bool | None = None) -> Study:
    """The study of a preset's name or a TOML file, checked before any work is done.

    `first_release` gives its models that release's defaults, which hold in the folders that it began.
    If it is None, a `Study` keeps those that it has.
    """
    if isinstance(study, Study):
        return (
            study if first_release in (None, study.first_release) else parse(study.text, bool(first_release))
        )
    text = source.read_text(source.locate(study))
    with within(os.fspath(study)):
        return parse(text, bool(first_release))


def parse(text: str, first_release: bool = False, diameter_files: Mapping[str, str] | None = None) -> Study:
    """The study that this TOML text describes.

    The files in `diameter_files` are not read: they count as a data set has them described.
    """
    document = source.tables(text)
    _check_sections(document)
    melting = _settings(MeltingSettings, document, "melting") if "melting" in document else None
    protocol, refined = Protocol.read(document.get("stage", [])), melting and melting.tolerance
    run_table = _table(document, "run") if "run" in document else {}
    if refined and (protocol.tables or "blocks" in run_table):
        raise InputError(NO_TOLERANCE)
    for name in ("model",) if refined or protocol.tables else ("model", "run"):
        if name not in document:
            raise InputError(f"the [{name}] table is missing. `hpcsim init` writes a study to start from.")
    seed = _seed(document)
    base, *blocks = (
        _with_files_described(table, diameter_files or {})
        for table in (_table(document, "model"), *_blocks(document))
    )
    for key, value in base.items():
        if isinstance(value, list | dict) and key != "walls":
            raise InputError(f"[model] {key} takes one value. Put several values in a [[sweep]] block.")
    if melting and melting.tolerance:
        blocks, melting = tolerance.first_round(blocks, melting)
        run_table = tolerance.with_defaults(run_table, base, blocks)
    run = _run_settings(run_table, protocol)
    blocks = list(_with_own_settings(blocks, run))
    swept = tuple(dict.fromkeys(key for block in blocks for key in block if key != _SETTINGS))
    points = [(params, params.pop(_SETTINGS, run)) for params in grid.expand(base, blocks)]
    return Study(
        seed=seed,
        run=run,
        melting=melting,
        mixture=_settings(MixtureSettings, document, "mixture") if "mixture" in document else None,
        points=(),
        runs={},
        swept=swept,
        fixed=tuple(key for key in base if key not in swept),
        text=text,
        asked=(),
        first_release=first_release,
        protocol=protocol,
    ).with_points(points)


def _check_sections(document: Mapping[str, Any]) -> None:
    for key in document:
        if key not in _SECTIONS:
            raise InputError(
                f"unknown key or table {key!r}: {suggest(key, _SECTIONS)} (only the seed stands above "
                "the first table; other keys go under [model], [[sweep]], [[stage]], [run], [melting] "
                "or [mixture])"
            )


def _seed(document: Mapping[str, Any]) -> int:
    seed = document.get("seed", 1)
    if type(seed) is not int or not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number from 0 to 2^63 - 1, not {seed!r}.")
    return seed


def _run_settings(run_table: dict[str, Any], protocol: Protocol) -> RunSettings:
    if protocol.tables:
        run_table = {"equilibrate": 0.0, **run_table}
    with within("[run]"):
        run = RunSettings(**run_table)
    if protocol.tables:
        protocol.check_end(run_has_frames=run.all_frames > 0)
    elif not run.all_frames:
        raise InputError("[run]: 'frames' is missing; 'frame_interval' is missing")
    return run


def _with_files_described(table: dict[str, Any], files: Mapping[str, str]) -> dict[str, Any]:
    def described(value: Any) -> Any:
        if isinstance(value, list):
            return [described(item) for item in value]
        return files.get(value, value) if isinstance(value, str) else value

    return {key: described(value) if key == "diameters" else value for key, value in table.items()}


def _with_own_settings(blocks: Sequence[dict[str, Any]], run: RunSettings) -> Iterator[dict[str, Any]]:
    """The blocks, each with its `run` table applied to [run]. A range of that name is a potential's."""
    for number, block in enumerate(blocks, 1):
        if isinstance(changes := block.get("run"), dict) and "from" not in changes:
            with within(f"[[sweep]] {number}, run"):
                parameters = {key: value for key, value in block.items() if key != "run"}
                block = {**parameters, _SETTINGS: run.for_block(changes)}
        yield block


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
    with within(f"[{name}]"):
        return cls(**table)
