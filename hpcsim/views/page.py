"""One self-contained HTML page: its parts, the spelling of numbers on it, and its files."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import jinja2

from hpcsim.files import replacing
from hpcsim.views.names import as_html, plain, with_symbols
from hpcsim.views.plots import Plot
from hpcsim.views.style import styled

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

ABSENT = "\N{EN DASH}"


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


@dataclass(frozen=True)
class Page:
    title: str
    about: str
    chapters: Sequence[Chapter]
    failed: Sequence[str] = ()  # runs, each with its reason
    study: str | None = None

    @styled()
    def write(self, path: Path, listing: str) -> Path:
        """Write the page, and each figure into figures/ beside it, where the file `listing` names them."""
        figures = path.parent / "figures"
        sections = (section for chapter in self.chapters for section in chapter.sections)
        parts = (part for section in sections for part in section.shown)
        pictures = {part.name: part.save(figures) for part in parts if isinstance(part, Plot)}
        _remove_stale(figures / listing, list(pictures))

        templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.tests.update(
            plot=lambda part: isinstance(part, Plot), table=lambda part: isinstance(part, Table)
        )
        templates.filters.update(typed=as_html, named=lambda text: plain(with_symbols(text)))
        text = templates.get_template("page.html").render(
            page=self, pictures=pictures, next_figure=itertools.count(1).__next__
        )
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8", errors="replace")
        return path


def _remove_stale(listing: Path, names: list[str]) -> None:
    """Figures of an earlier page would pass for current ones. Only files that we listed are removed."""
    earlier = listing.read_text(encoding="utf-8").split() if listing.exists() else []
    for name, suffix in itertools.product(set(earlier) - set(names), ("pdf", "csv")):
        (listing.parent / f"{Path(name).name}.{suffix}").unlink(missing_ok=True)
    with replacing(listing) as draft:
        draft.write_text("\n".join(names), encoding="utf-8")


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
    places = max(0, 1 - math.floor(math.log10(rounded)))
    return f"{round(value, places):.12g} ± {rounded:g}"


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
