"""The part of a run that comes after it has settled."""

from __future__ import annotations

from hpcsim.observables.settling import Excerpt, settling_frames
from hpcsim.trajectory import Run


class Settled(Excerpt):
    """The first `frames` frames of a simulated run, less those in which it was still settling."""

    def __init__(self, run: Run, frames: int) -> None:
        super().__init__(run, settling_frames(run.observable("energy")[:frames]), frames)
        self.params = {name: value for name, value in run.params.items() if name != "start"}
