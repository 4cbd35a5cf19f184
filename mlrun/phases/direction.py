"""Telling which parameter was searched along, where the settings left that open."""

from __future__ import annotations

from collections.abc import Sequence

from hpcsim.study.melting import MeltingSettings
from hpcsim.trajectory import Run
from mlrun.papers import melting as paper
from mlrun.phases.sweeps import choose_along, searchable, sweeps_along


def note_on_choice(runs: Sequence[Run], settings: MeltingSettings) -> str | None:
    """What was chosen, and what else the runs allow. Sizes are compared anyway, so they are no choice."""
    if settings.along is not None:
        return None
    along = choose_along(runs, None)
    if not (others := [name for name in searchable(runs) if name not in (along, "n")]):
        return None
    why = "the default" if along == paper.ALONG else "which has the most values"
    note = f"Searched along {along}, {why}, at each {' and '.join(others)}."
    for other in others:
        if sum(not sweep.shortage() for sweep in sweeps_along(runs, other)) > 1:
            both = f"For a map over both, use --set 'along=[{along},{other}]'"
            return f"{note} {both}, and to search along {other} instead, --set along={other}."
    return note
