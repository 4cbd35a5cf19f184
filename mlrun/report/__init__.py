"""The report: one self-contained HTML page drawn from results.json, with each figure also as PDF and CSV."""

import os
from collections.abc import Callable
from pathlib import Path

from hpcsim.files import user_path
from hpcsim.views.page import Chapter, Page
from hpcsim.views.style import styled
from mlrun.report import melting, mixture
from mlrun.results.whole import Results

__all__ = ["write"]

_CHAPTERS: dict[str, Callable[..., Chapter]] = {"melting": melting.chapter, "mixture": mixture.chapter}


@styled()
def write(folder: str | os.PathLike[str]) -> Path:
    """Write ``report.html`` and ``figures/`` beside ``results.json``, and return the page's path."""
    folder = user_path(folder)
    found = Results.read(folder)
    page = Page(
        title=f"Report on {folder.resolve().name}",
        about=f"{found.data.frames:,} frames in {found.data.runs:,} runs. Learned by hpcsim "
        f"{found.version} on {found.device} with {found.ranks} rank{'s' * (found.ranks != 1)}. Every number "
        "here is in results.json.",
        chapters=[_CHAPTERS[name](part) for name, part in found.methods.items()],
        failed=[f"{run}: {reason}" for run, reason in found.data.failed.items()],
        study=found.study,
    )
    return page.write(folder / "report.html", ".written")
