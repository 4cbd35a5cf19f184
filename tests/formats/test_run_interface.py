"""What every `Run` promises about walls, changing boxes and particles without identity."""

import numpy as np
import pytest

from hpcsim.errors import DataError, InputError
from hpcsim.trajectory import ArrayRun

PATHS = np.array([[[1.0, 2.0]], [[12.0, 3.0]], [[-1.0, 4.0]]])


@pytest.mark.parametrize(
    ("given", "periodic"), [([True, True], True), ((0, 0), False), (np.array([True, False]), (True, False))]
)
def test_periodic_is_a_tuple_only_where_axes_differ(given, periodic):
    run = ArrayRun(PATHS, [20, 20], periodic=given)
    assert run.periodic == periodic and type(run.periodic) is type(periodic)
    assert run.periodic_axes.tolist() == [bool(flag) for flag in given]
    with pytest.raises(InputError, match="periodic must have the shape"):
        ArrayRun(PATHS, [20, 20], periodic=[*given, True])


def test_each_frame_is_wrapped_into_its_own_box():
    boxes = [[10, 3], [11, 3], [8, 3]]
    run = ArrayRun.from_unwrapped(PATHS, boxes, periodic=(True, False))
    assert run.box.tolist() == boxes[0] and run.boxes.tolist() == boxes
    assert run.positions[:, 0].tolist() == [[1, 2], [1, 3], [7, 4]]
    assert np.array_equal(run.unwrapped[:], PATHS)


def test_particles_without_identity_have_no_paths():
    with pytest.raises(DataError, match="have no ids"):
        _ = ArrayRun(PATHS, [20, 20], periodic=False, tracked=False).unwrapped
