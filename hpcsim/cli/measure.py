"""The command `measure`."""

import math
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hpcsim import parallel
from hpcsim.cli.arguments import DeviceOption, FolderArgument, settings

if TYPE_CHECKING:
    import pandas as pd

_PRINTED_ROWS = 60
_QUIET_SECONDS = 20  # between two lines of progress


class _Progress:
    def __init__(self) -> None:
        self._said = time.monotonic()

    def __call__(self, share: float) -> None:
        if time.monotonic() > self._said + _QUIET_SECONDS:
            self._said = time.monotonic()
            print(f"{share:.0%} measured", file=sys.stderr, flush=True)


def _list(wanted: bool) -> None:
    if wanted:
        from hpcsim.observables.registry import OBSERVABLES

        width = max(map(len, OBSERVABLES))
        for name, each in OBSERVABLES.items():
            kind = (
                f" (a curve over {each.abscissa})" if each.abscissa else " (default)" if each.default else ""
            )
            print(f"{name:{width}}  {each.title}{kind}")
        raise typer.Exit


def measure(
    folder: FolderArgument,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Observables, or FILE.py:FUNCTION. Default: the usual few."),
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE,...", help="Only the runs with these parameters.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="A setting, as in --set wavenumber=7.2. May be repeated."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="The folder to write. Default: DIR.")
    ] = None,
    device: DeviceOption = "auto",
    list_names: Annotated[
        bool, typer.Option("--list", callback=_list, is_eager=True, help="Show the observables.")
    ] = False,
) -> None:
    """Measure observables with their errors: write measure.csv and measure.html. No learning."""
    from hpcsim.files import user_path
    from hpcsim.formats.importing import parse_labels
    from hpcsim.measuring.measurement import Task
    from hpcsim.measuring.tables import write_csv
    from hpcsim.observables.options import Options
    from hpcsim.store import Dataset

    options = Options(**{"device": device, **settings(changes)})
    dataset = Dataset(folder).select(**parse_labels(where or []))
    task = Task.of(dataset, names, options)
    out = dataset.path if output is None else user_path(output)
    out.mkdir(parents=True, exist_ok=True)
    found = task.run(_Progress() if parallel.world().is_root else None)
    if not parallel.world().is_root:
        return

    tables = found.tables()
    for name, table in tables.items():
        write_csv(table, out / name)
    if "measure.csv" in tables:
        print(_as_text(tables["measure.csv"]))
    for remark in (*(f"Warning: {warning}" for warning in found.warnings), *found.notes):
        print(remark)
    print(f"Tables: {', '.join(str(out / name) for name in tables)}", flush=True)

    from hpcsim.views import write_measurements

    page = write_measurements(
        out / "measure.html", list(tables.values()), notes=found.notes, warnings=found.warnings
    )
    print(f"Page: {page}")


def _as_text(table: "pd.DataFrame") -> str:
    """The parameters that vary, and each value beside its error."""
    shown = table[table.attrs["parameters"]].copy()
    for name in (name for name in table if f"{name}_error" in table):
        shown[name] = list(map(_with_error, table[name], table[f"{name}_error"]))
    return str(shown.to_string(index=False, max_rows=_PRINTED_ROWS))


def _with_error(value: float, error: float) -> str:
    """To the error's second digit."""
    if not 1e-9 < error < 1e6:
        return "-" if math.isnan(value) else f"{value:.6g}"
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{decimals}f} +- {error:.{decimals}f}"
