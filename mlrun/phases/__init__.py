"""Finding phase transitions from snapshots: from order itself, and by the methods of Guo, Ai and He."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hpcsim.errors import require
from hpcsim.study.melting import MeltingSettings
from mlrun.phases.wording import summary

if TYPE_CHECKING:
    from hpcsim.trajectory import Run
    from mlrun.phases.change import Survey
    from mlrun.results.melting import Melting

__all__ = ["learn", "summary"]


def learn(
    dataset: Iterable[Run],
    settings: MeltingSettings | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    surveyed: Sequence[Survey] = (),
    checks: Sequence[Run] = (),
) -> Melting:
    """The "melting" part of results.json for any runs. Every rank calls this and gets the same answer.

    With `out`, the criterion is saved there, as is the cache that lets an interrupted call resume.
    `surveyed` are sweeps whose transitions have been judged already; then only their runs are used.
    `checks` are runs from other starts, at points beside the transitions.
    """
    # torch's threads spin by default, which made learning many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    require("torch", extra="networks")
    from mlrun.phases.analysis import analyse

    folder = None if out is None else Path(out)
    return analyse(dataset, settings or MeltingSettings(), folder, device, surveyed, checks)
