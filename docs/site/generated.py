"""Markdown that is made from the code when the site is built, and so cannot fall behind it."""

import functools
import importlib
import inspect
import json
import pkgutil
from pathlib import Path
from typing import Any

import griffe
import typer
from pydantic.fields import FieldInfo

from hpcsim.cli.app import app
from hpcsim.models import Model
from hpcsim.models.population import Population
from hpcsim.models.propulsion import Propelled
from hpcsim.views.names import heading

ROOT = Path(__file__).parents[2]
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_HUGE = 1e12  # Limits at this and at its inverse only keep the arithmetic safe.
_KINDS = {"integer": "whole number", "boolean": "true or false", "string": "text", "object": "table"}


def commands() -> str:
    """Each command's `--help`."""
    parts = []
    for name, command in typer.main.get_command(app).commands.items():
        context = command.context_class(command, info_name=f"hpcsim {name}", terminal_width=90)
        parts.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```")
    return "\n\n".join(parts)


def names(module: str) -> str:
    """The public functions and classes of a module, for mkdocstrings to describe."""
    imported = importlib.import_module(module)
    public = getattr(imported, "__all__", None) or dir(imported)
    return "\n\n".join(f"::: {module}.{name}" for name in public if callable(getattr(imported, name)))


def settings(path: str) -> str:
    """A class's docstring, and a table of the settings that it declares itself."""
    table = pkgutil.resolve_name(path)
    schema = table.model_json_schema()["properties"]
    declared = _members(table)
    if table is Model:  # Its parts have no table of their own.
        declared = {**_members(Population), **_members(Propelled), **declared}
    rows = ["| key | values | default | meaning |", "|---|---|---|---|"]
    for name, field in table.model_fields.items():
        if name in declared and declared[name].is_attribute and name != "kind":
            cells = f"`{name}`", _values(schema[name]), _default(field), _meaning(declared[name])
            rows.append(f"| {' | '.join(cells)} |")
    return "\n".join([inspect.cleandoc(vars(table).get("__doc__") or ""), "", *rows])


def _members(cls: type) -> dict[str, Any]:
    return _package()[f"{cls.__module__.removeprefix('hpcsim.')}.{cls.__name__}"].members


@functools.cache
def _package() -> Any:
    return griffe.load("hpcsim", search_paths=[ROOT])


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return "; or ".join(_values(each) for each in schema["anyOf"] if each.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{json.dumps(value)}`" for value in schema["enum"])
    if schema.get("type") == "array":
        return f"list of: {_values(schema.get('items', {}))}"
    limits = {sign: schema[key] for key, sign in _BOUNDS.items() if abs(schema.get(key, _HUGE)) < _HUGE}
    bounds = ["> 0" if limit == 1 / _HUGE else f"{sign} {limit:,.10g}" for sign, limit in limits.items()]
    kind = schema.get("type", "table")
    return " ".join([_KINDS.get(kind, kind), ", ".join(bounds)]).strip()


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", [], {}) else f"`{json.dumps(value, default=str)}`"


def _meaning(attribute: Any) -> str:
    """Its docstring, or else the comment at the end of its line, or else what figures call it."""
    text = attribute.docstring.value if attribute.docstring else attribute.source.partition("  # ")[2]
    text = text or heading(attribute.name)
    return " ".join(text.split()).replace("|", "&#124;").replace("[", r"\[")


def notebook(name: str) -> str:
    """The cells of a notebook in docs/, after its title."""
    cells = json.loads((ROOT / "docs" / name).read_text("utf-8"))["cells"][1:]
    texts = (("".join(cell["source"]), cell["cell_type"]) for cell in cells)
    return "\n\n".join(f"```py\n{text}\n```" if kind == "code" else text for text, kind in texts)
