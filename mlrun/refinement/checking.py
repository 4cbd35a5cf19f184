"""The runs that check the transitions of a study with no tolerance, where it names no start.

They are a data set of their own inside its folder, so the study's data set holds just what it asked for.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import hpcsim
from hpcsim.errors import DataError, SimulationError
from hpcsim.study import Study
from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun.data.cache import melting_cache
from mlrun.data.sharing import say
from mlrun.phases import change, starts, sweeps
from mlrun.representations import invariants

_FOLDER = "other-starts"
_STARTS = ("random", "half")


def simulate_checks(study: Study, folder: Path, settings: MeltingSettings, device: str) -> None:
    """Collective. One run from each other start, at the points beside each transition."""
    if any(run.names_starts for _, run in study.asked):
        return
    stored = hpcsim.Dataset(folder).without_failed()
    planned = {id(run): study.runs.get(run.key) for run in stored}
    points = []
    for sweep in sweeps.in_every_direction(list(stored), settings):
        survey = change.survey(sweep, invariants.describe(sweep.runs, melting_cache(folder), device), {})
        for run in (run for found in survey.changes for run in starts.runs_beside(survey, found)):
            if own := planned[id(run)]:
                alike = study.run.for_block({**own.length, "replicas": 1, "start": _STARTS})
                points.append((own.params, alike))
    if points:
        say(f"Checking {len(points)} points beside the transitions from other starts")
        checks = replace(study, melting=None).with_points(points)
        try:
            hpcsim.simulate(checks, folder / _FOLDER, device, quiet=True)
        except SimulationError:  # The study's own runs are sound, so they are still learnt from.
            say(f"Some of these runs failed, and check nothing. See: hpcsim status {folder / _FOLDER}")


def stored_checks(folder: Path) -> Sequence[Run]:
    """Those that have been made."""
    try:
        checks = hpcsim.Dataset(folder / _FOLDER).without_failed()
    except DataError:  # There are none.
        return ()
    return list(checks) if checks.finished else ()
