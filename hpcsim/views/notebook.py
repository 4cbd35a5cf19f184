"""How runs and data sets show themselves in a notebook."""

import base64
import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from matplotlib.figure import Figure

from hpcsim.store import Dataset
from hpcsim.trajectory import Run
from hpcsim.views.names import spelled, values_of
from hpcsim.views.showing import show

_ROW = '<tr><th style="text-align: left">{}</th><td style="text-align: left">{}</td></tr>'


def card(
    title: str, facts: Iterable[tuple[str, str]] = (), lines: Sequence[str] = (), figure: Figure | None = None
) -> str:
    """A heading over a table of facts or lines of text, with a figure beside them. All text is escaped."""
    rows = "".join(_ROW.format(escape(name), escape(value)) for name, value in facts if value)
    text = escape("\n".join(lines))
    body = f"<table>{rows}</table>" if rows else f'<pre style="white-space: pre-wrap">{text}</pre>'
    return (
        '<div style="display: flex; flex-wrap: wrap; gap: 1em; align-items: flex-start">'
        f'<div style="max-width: 46em"><b>{escape(title)}</b>{body}</div>{_image(figure)}</div>'
    )


def _image(figure: Figure | None) -> str:
    if figure is None:
        return ""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=180)
    content, width = base64.b64encode(picture.getvalue()).decode(), round(100 * figure.get_figwidth())
    return f'<img src="data:image/png;base64,{content}" alt="figure" width="{width}" style="max-width: 100%">'


def _listed(params: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {spelled(value)}" for name, value in params.items() if value != "")


def of_run(run: Run) -> str:
    """What the run holds, beside its last frame."""
    edges = " × ".join(f"{edge:.5g}" for edge in run.box)
    times, active = run.times, "" if run.active is None else f", {run.active.sum():,} active"
    stored = [name for name in ("positions", "images", "headings") if getattr(run, name) is not None]
    facts = {
        "Particles": f"{run.n:,} in {run.dim}D{active}",
        "Box": f"{edges}, {run.boundaries}",
        "Frames": f"{run.frames:,}" + (f", from t = {times[0]:g} to {times[-1]:g}" if run.frames else ""),
        "Holds": ", ".join((*stored, *run.observables)),
        "Parameters": _listed(run.params),
    }
    return card(run.name, facts.items(), figure=show(run) if run.frames and run.n else None)


def of_dataset(dataset: Dataset) -> str:
    """Its size, and the values of its parameters under the names that `select` takes."""
    values: dict[str, dict[str, object]] = {}
    for run in dataset:
        for name, value in {**run.params, "replica": run.replica}.items():
            values.setdefault(name, {})[repr(value)] = value
    swept = {name: values_of(list(found.values())) for name, found in values.items() if len(found) > 1}
    fixed = {name: next(iter(found.values())) for name, found in values.items() if len(found) == 1}
    facts = [
        ("Runs", f"{len(dataset):,}, with {sum(run.frames for run in dataset):,} frames"),
        ("State", "" if dataset.finished else "unfinished"),
        ("Failed", "; ".join(dataset.failed)),
        ("Lost", "; ".join(dataset.lost)),
        *swept.items(),
        ("Fixed", _listed(fixed)),
    ]
    return card(str(dataset.path), facts)
