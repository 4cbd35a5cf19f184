"""Where a run stops and takes frames, whatever step it carries on from."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hpcsim.engine.schedule import EVEN, Schedule, logarithmic_block
from hpcsim.engine.stages import Change, Stage


@settings(derandomize=True)
@given(st.integers(2, 10**9), st.integers(1, 100))
def test_gaps_never_shrink_within_a_block(length, per_decade):
    block = logarithmic_block(length, per_decade)
    assert (block[0], block[1], block[-1]) == (0, 1, length)
    assert (np.diff(block, 2) >= 0).all()
    assert len(block) <= 2 + np.ceil(per_decade * np.log10(length))


def test_a_block_has_round_times_at_equal_ratios():
    assert logarithmic_block(100, 10) == (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 63, 79, 100)
    assert logarithmic_block(10_000, 1) == (0, 1, 10, 100, 1000, 10_000)


def stops(schedule, after, frames, stretch):
    last, found = schedule.of_frame(frames - 1).step_of(frames - 1), []
    while after < last:
        found += schedule.after(after).stops(after, frames, stretch)
        after = found[-1][0]
    return found


STAGE = st.tuples(st.integers(0, 4), st.integers(1, 60), st.booleans())


@settings(derandomize=True)
@given(st.integers(0, 50), st.lists(STAGE, max_size=3), st.integers(1, 40), st.booleans(), st.integers(1, 25))
def test_stops_do_not_depend_on_where_a_run_carries_on(equilibrate, shapes, frame_steps, in_blocks, stretch):
    stages = [Stage(1.0, frames, (Change("f", 0.0, float(ramps)),)) for frames, _, ramps in shapes]
    steps = [max(1, frames) * between for frames, between, _ in shapes]
    block = (0, 1, 3, 9) if in_blocks else EVEN
    schedule = Schedule.create(0.1, equilibrate, stages, steps, frame_steps, block)

    expected, step = [], equilibrate
    for (frames, between, _), length in zip(shapes, steps, strict=True):
        expected += [step + between * (k + 1) for k in range(frames)]
        step += length
    expected += [step + frame_steps * k for k in ((1, 2, 4, 10, 11) if in_blocks else (1, 2, 3, 4, 5))]

    whole = stops(schedule, 0, len(expected), stretch)
    assert [step for step, is_frame in whole if is_frame] == expected
    gaps = np.diff([0, *(step for step, _ in whole)])
    assert gaps.min() >= 1 and gaps.max() <= stretch
    for passed in range(0, len(whole), 1 + len(whole) // 20):
        step = whole[passed][0]
        assert stops(schedule, step, len(expected), stretch) == whole[passed + 1 :]
        assert schedule.after(step).frames_at(step) == sum(frame <= step for frame in expected)
