"""The report: one self-contained HTML page drawn from results.json, with each figure also as PDF and CSV."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path

import jinja2
import matplotlib.style

from hpcsim.files import replacing, user_path
from mlrun.report import melting, mixture
from mlrun.report.page import Chapter, Table
from mlrun.report.plots import STYLE, Plot
from mlrun.results.whole import Results

__all__ = ["write"]

_CHAPTERS: dict[str, Callable[..., Chapter]] = {"melting": melting.chapter, "mixture": mixture.chapter}


def write(folder: str | os.PathLike[str]) -> Path:
    """Write ``report.html`` and ``figures/`` beside ``results.json``, and return the page's path."""
    folder = user_path(folder)
    found = Results.read(folder)
    with matplotlib.style.context(["default", STYLE]):
        chapters = [_CHAPTERS[name](part) for name, part in found.methods.items()]
        parts = (part for chapter in chapters for section in chapter.sections for part in section.shown)
        pictures = {part.name: part.save(folder / "figures") for part in parts if isinstance(part, Plot)}
    _remove_stale(folder / "figures", list(pictures))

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
    page = templates.get_template("report.html").render(
        name=folder.resolve().name,
        results=found,
        chapters=chapters,
        pictures=pictures,
        next_figure=itertools.count(1).__next__,
    )
    path = folder / "report.html"
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return path


def _remove_stale(figures: Path, names: list[str]) -> None:
    """Figures of an earlier report would pass for current ones. Only files that we listed are removed."""
    listing = figures / ".written"
    earlier = listing.read_text().split() if listing.exists() else []
    for name, suffix in itertools.product(set(earlier) - set(names), ("pdf", "csv")):
        (figures / f"{Path(name).name}.{suffix}").unlink(missing_ok=True)
    with replacing(listing) as draft:
        draft.write_text("\n".join(names))
