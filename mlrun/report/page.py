"""The parts of the page, and the spelling of numbers and parameter names on it."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from mlrun.report.plots import Plot

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

ABSENT = "\N{EN DASH}"
_SYMBOLS = {
    "gamma": "Γ",
    "peclet": "Pe",
    "n": "N",
    "diffusion": "D",
    "psi6": "ψ₆",
    "q6": "q₆",
    "lindemann": "Lindemann slope",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    folded: bool = False

    @property
    def filled(self) -> list[int]:
        """The columns that hold something."""
        return [k for k in range(len(self.header)) if any(row[k] != ABSENT for row in self.rows)]


@dataclass(frozen=True)
class Section:
    """Parts that are None, and tables without rows, are left out; so is a section with nothing left."""

    title: str
    parts: Sequence[Plot | Table | str | None]

    @property
    def shown(self) -> list[Plot | Table | str]:
        return [part for part in self.parts if part and (not isinstance(part, Table) or part.rows)]


@dataclass(frozen=True)
class Chapter:
    """One method's results."""

    title: str
    findings: Sequence[str]
    warnings: Sequence[str]
    sections: Sequence[Section]
    notes: Sequence[str] = ()


def symbol(name: str) -> str:
    return _SYMBOLS.get(name, name.replace("_", " "))


def typeset(text: str) -> str:
    """A sentence that was written for a terminal."""
    return text.replace("+-", "±").replace("|mean q6|^2", "|⟨q₆⟩|²")


def number(value: float | None, spec: str = ".4g") -> str:
    return ABSENT if value is None else format(value, spec)


def measured(value: float | None, error: float | None, spec: str = ".4g") -> str:
    """``value ± error``: to the error's two leading digits, or to the places of a fixed-point ``spec``."""
    if value is None or not error:
        return number(value, spec)
    if spec.endswith("f"):
        return f"{value:{spec}} ± {error:{spec}}"
    rounded = float(f"{error:.2g}")
    return f"{round(value, max(0, 1 - math.floor(math.log10(rounded)))):g} ± {rounded:g}"


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def settings_table(title: str, settings: Mapping[str, Any]) -> Table:
    def text(value: Any) -> str:
        if isinstance(value, Mapping):
            return ", ".join(f"{key} = {text(item)}" for key, item in value.items()) or ABSENT
        return ABSENT if value is None else str(value)

    return Table(title, ("Setting", "Value"), [(key, text(v)) for key, v in settings.items()], folded=True)
