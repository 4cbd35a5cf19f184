"""When a run takes its frames, and where it stops in between."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcsim.engine.stages import Stage
from hpcsim.engine.state import TimeOrigin
from hpcsim.models.interaction import Floats

EVEN = (0, 1)  # the block of evenly spaced frames


def logarithmic_block(length: int, per_decade: int) -> tuple[int, ...]:
    """The times of a block's frames in frame intervals, from 0, followed by its length.

    The gaps never shrink within a block, so that a reader can tell from the times where the next one begins.
    """
    powers = 10.0 ** (np.arange(math.ceil(per_decade * math.log10(length)) + 1) / per_decade)
    times = np.unique(np.rint(powers).astype(np.int64))
    gaps = sorted(np.diff(times[times < length], prepend=0).tolist())
    if gaps and length - sum(gaps) < gaps[-1]:
        gaps.pop()
    return (0, *itertools.accumulate(gaps), length)


@dataclass(frozen=True, eq=False)
class Period:
    """A part of a run that has one time step: its equilibration, a stage, or the sampling at its end.

    Its first frame is `frame_steps` after its beginning, and the others follow in blocks.
    """

    stage: Stage
    number: int  # of the stage, from 0; -1 for the equilibration
    clock: TimeOrigin
    begin: int  # a step
    steps: float  # infinite for the sampling, which can be extended
    first_frame: int
    frame_steps: int = 0  # 0 if it has no frames
    block: tuple[int, ...] = EVEN

    @property
    def end(self) -> float:
        return self.begin + self.steps

    @property
    def end_frame(self) -> float:
        """One past its last frame."""
        return self.first_frame + (self.steps / self.frame_steps if self.frame_steps else 0)

    def step_of(self, frame: int) -> int:
        blocks, place = divmod(frame - self.first_frame, len(self.block) - 1)
        return self.begin + self.frame_steps * (1 + blocks * self.block[-1] + self.block[place])

    def values(self, frames: range) -> tuple[Floats, dict[str, Floats]]:
        """The times of some of its frames, and the parameters that stages set."""
        steps = np.array([self.step_of(frame) for frame in frames], np.int64)
        done, whole = np.array(frames) + 1 - self.first_frame, self.stage.frames
        times = self.clock.time + (steps - self.clock.step) * self.clock.dt
        return times, {change.name: change.at(done, whole) for change in self.stage.changes}

    def frames_at(self, step: int) -> int:
        """How many frames the run has taken when it has reached this step of the period."""
        if not self.frame_steps or step < self.begin + self.frame_steps:
            return self.first_frame
        blocks, time = divmod((step - self.begin) // self.frame_steps - 1, self.block[-1])
        return self.first_frame + blocks * (len(self.block) - 1) + bisect.bisect_right(self.block, time)

    def stops(self, after: int, frames: int, stretch: int) -> Iterator[tuple[int, bool]]:
        """Its steps past `after`, until the run has `frames` frames, and whether each is a frame.

        They are at most `stretch` apart, and do not depend on `after`. A ramp changes its parameters at each
        stop, so it has about as many stops as there are steps between two of them, or more.
        """
        if self.stage.ramps:
            stretch = min(stretch, math.isqrt(int(self.steps)))
        if not self.frame_steps:
            passed = (after - self.begin) // stretch
            first, end = self.begin + (passed + 1) * stretch, int(self.end)
            yield from ((step, False) for step in itertools.chain(range(first, end, stretch), [end]))
            return
        taken = self.frames_at(after)
        start = self.step_of(taken - 1) if taken > self.first_frame else self.begin
        for frame in range(taken, int(min(frames, self.end_frame))):
            gap = self.step_of(frame) - start
            parts = math.ceil(gap / stretch)
            # Part k ends k * gap // parts steps into the gap. Count those that end by the steps done.
            done = max(0, after - start)
            passed = ((done + 1) * parts - 1) // gap
            for part in range(passed + 1, parts + 1):
                yield start + part * gap // parts, part == parts
            start += gap


@dataclass(frozen=True)
class Schedule:
    """The periods of a run, in order. None is empty, and only the last can be endless."""

    periods: tuple[Period, ...]

    @classmethod
    def create(
        cls,
        dt: float,
        equilibrate_steps: int,
        stages: Sequence[Stage],
        stage_steps: Sequence[int],
        frame_steps: int,
        block: tuple[int, ...],
    ) -> Self:
        """`stage_steps` has a count for each stage that has a duration."""
        unchanged = Stage(0.0, 0, ())
        clock = TimeOrigin(0.0, 0, dt)
        periods = [Period(unchanged, -1, clock, begin=0, steps=equilibrate_steps, first_frame=0)]
        step, time, frame = equilibrate_steps, equilibrate_steps * dt, 0
        for number, (stage, steps) in enumerate(zip(stages, stage_steps, strict=False)):
            clock = TimeOrigin(time, step, stage.duration / steps)
            between = steps // stage.frames if stage.frames else 0
            periods.append(
                Period(stage, number, clock, begin=step, steps=steps, first_frame=frame, frame_steps=between)
            )
            step, time, frame = step + steps, time + stage.duration, frame + stage.frames
        if frame_steps:
            sampling = Period(
                stage=stages[-1].held() if stages else unchanged,
                number=len(stage_steps),
                clock=TimeOrigin(time, step, dt) if stages else periods[0].clock,
                begin=step,
                steps=math.inf,
                first_frame=frame,
                frame_steps=frame_steps,
                block=block,
            )
            periods.append(sampling)
        return cls(tuple(period for period in periods if period.steps))

    @property
    def sampled(self) -> list[Period]:
        return [period for period in self.periods if period.frame_steps]

    @property
    def samples_evenly(self) -> bool:
        """Whether all frames are evenly spaced and come after any stages, as a test for drift assumes."""
        return all(period.steps == math.inf and period.block == EVEN for period in self.sampled)

    def after(self, step: int) -> Period:
        """The period in which a run carries on from this step."""
        return next((period for period in self.periods if step < period.end), self.periods[-1])

    def of_frame(self, frame: int) -> Period:
        return next(period for period in self.periods if frame < period.end_frame)
