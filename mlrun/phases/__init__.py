"""Finding a phase transition from snapshots: the methods of Guo, Ai and He, one to a module."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcsim.errors import require
from mlrun.phases.wording import summary

if TYPE_CHECKING:
    from hpcsim.study.melting import MeltingSettings
    from hpcsim.trajectory import Run

__all__ = ["learn", "summary"]


def learn(
    dataset: Iterable[Run],
    settings: MeltingSettings | None = None,
    out: str | Path | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """The "melting" part of results.json for any 2D runs. Every rank calls this and gets the same answer.

    With `out`, the criterion is saved there, as are the checkpoints that let an interrupted call resume.
    """
    # torch's threads spin by default, which made learning many times slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    require("torch", extra="networks")
    from mlrun.phases.analysis import analyse

    return analyse(dataset, settings, None if out is None else Path(out), device)
