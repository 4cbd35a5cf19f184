"""What all structure functions share: batches, padding, wrapping, device arrays and refusals."""

import numpy as np
import pytest
from configurations import gas
from numpy.testing import assert_allclose, assert_array_equal

from hpcsim import backends, observables, structure
from hpcsim.errors import InputError

PER_PARTICLE = {
    "psi6": structure.psi6,
    "voronoi": lambda *args, **keywords: structure.voronoi(*args, **keywords).table[..., :10],
    "shells": structure.shells,
    "local_density": lambda *args, **keywords: structure.local_density(*args, 2.0, **keywords),
}
each_measure = pytest.mark.parametrize("measure", PER_PARTICLE.values(), ids=PER_PARTICLE)


@each_measure
@pytest.mark.parametrize("periodic", [True, False])
def test_padded_frames_with_their_own_boxes_equal_single_frames(measure, periodic, device):
    counts, boxes = [300, 0, 131], np.array([(17.0, 18), (5, 5), (12, 13)])
    frames = np.full((3, 300, 2), np.inf)
    for frame, count, box in zip(frames, counts, boxes, strict=True):
        frame[:count] = gas(count, box)[0]
    together = measure(frames, boxes, counts=counts, periodic=periodic, device=device)
    for result, frame, count, box in zip(together, frames, counts, boxes, strict=True):
        assert_array_equal(result[:count], measure(frame[:count], box, periodic=periodic, device=device))
        assert np.isnan(result[count:]).all()


@each_measure
def test_nan_rows_of_a_window_are_absent_particles(measure, device):
    positions, box = gas(300, (17, 17))
    seen = np.arange(300) % 7 > 0
    result = measure(np.where(seen[:, None], positions, np.nan), box, periodic=False, device=device)
    assert_array_equal(result[seen], measure(positions[seen], box, periodic=False, device=device))
    assert np.isnan(result[~seen]).all() and np.isfinite(result[seen]).any()


@each_measure
def test_order_of_particles_and_whole_boxes_do_not_matter(measure, device):
    (positions, box), rng = gas(100, (9, 11)), np.random.default_rng(0)
    order = rng.permutation(100)
    moved = (positions + box * rng.integers(-50, 50, (100, 2)))[order]
    assert_allclose(
        measure(moved, box, device=device), measure(positions, box, device=device)[order], atol=1e-4
    )


@each_measure
def test_device_arrays_stay_on_the_device(measure, device):
    backend, (positions, box) = backends.get(device), gas(100, (9, 11))
    result = measure(backend.to_device(positions), box, counts=backend.to_device([90]), device=device)
    assert isinstance(result, backend.xp.ndarray)
    assert_array_equal(backend.to_host(result), measure(positions, box, counts=[90], device=device))


@each_measure
def test_a_duplicate_is_an_error_that_names_frame_and_particles(measure, device):
    frames = gas(4 * 50, (7, 7))[0].reshape(4, 50, 2)
    frames[2, 41] = frames[2, 17]
    with pytest.raises(InputError, match="frame 2, particles 17 and 41 are at the same position"):
        measure(frames, (7, 7), device=device)


@each_measure
def test_no_frames_give_no_rows(measure, device):
    assert measure(np.zeros((0, 5, 2)), (7, 7), device=device).shape[:2] == (0, 5)


@pytest.mark.parametrize(
    ("positions", "box", "keywords", "message"),
    [
        ([[0, 0], [1, np.nan]], (3, 3), {}, "particle 1 is not finite"),
        ([[0, 0], [3, 3]], (3, 3), {}, "particles 0 and 1 are at the same position"),
        ([[1, 1], [-0.1, 1]], (3, 3), {"periodic": False}, "particle 1 lies outside the open window"),
        (np.zeros((20000, 2)), (3, 3), {}, "more than 16384 particles"),
        ([[0, 0]], (3, 3, 3), {}, "2 edge lengths"),
        ([[0, 0]], (3, 0), {}, "edge lengths must be from"),
        ([[0, 0]], (3, np.nan), {}, "edge lengths must be from"),
        ([[0, 0, 0], [1, 1, 0]], (30, 30, 1e-6), {}, "far thinner"),
        ([0, 0], (3, 3), {}, "must have the shape"),
        ([[[0, 0]], [[0, 0], [1, 1]]], (3, 3), {}, "Pad short frames"),
        ([["a", "b"]], (3, 3), {}, "real numbers"),
        ([[0, 0]], (3, 3), {"counts": [2]}, "counts must be"),
        ([[0, 0]], (3, 3), {"counts": [1, 1]}, "counts must have"),
        ([[0, 0]], (3, 3), {"types": [0, 1]}, "types must have"),
        ([[0, 0]], (3, 3), {"periodic": [True]}, "periodic must be"),
        ([[0, 0, 0]], (3, 3, 3), {"vertices": True}, "needs 2D"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(positions, box, keywords, message, device):
    with pytest.raises(InputError, match=message):
        structure.voronoi(positions, box, device=device, **keywords)


@pytest.mark.parametrize("unit", [1e-7, 1e5])
def test_results_do_not_depend_on_the_unit_of_length(unit, device):
    positions, box = gas(100, (9, 11))
    scaled = positions * unit, box * unit
    assert_allclose(
        structure.psi6(*scaled, device=device), structure.psi6(positions, box, device=device), atol=1e-4
    )
    volumes = structure.voronoi(positions, box, device=device)["volume"]
    assert_allclose(structure.voronoi(*scaled, device=device)["volume"], volumes * unit**2, rtol=1e-6)


def test_a_large_frame_fills_its_box(device):
    positions, box = gas(200_000, (500, 400))
    cells = structure.voronoi(positions, box, device=device)
    assert cells["volume"].sum(dtype=float) == pytest.approx(200_000, rel=1e-7)
    assert cells["neighbors"].mean() == 6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: structure.psi6(x, (9, 9), periodic="no"), "periodic must be"),
        (lambda x: structure.radial_distribution(x, (9, 9), "2"), "r_max must be"),
        (lambda x: structure.structure_factor(x, (9, 9), "2"), "k_max must be a number"),
        (observables.msd, "take one Run"),
        (observables.stationarity, "take one Run"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(np.random.default_rng(1).random((20, 2)) * 9)


ALL_MEASURES = {
    "psi6": (2, structure.psi6),
    "defects": (2, structure.defects),
    "g6": (2, structure.orientational_correlation),
    "steinhardt": (3, structure.steinhardt),
    "bragg_peak": (3, structure.bragg_peak),
    "positional_correlation": (2, structure.positional_correlation),
    "structure_factor": (2, structure.structure_factor),
    "coexisting_densities": (2, structure.coexisting_densities),
    "local_packing": (3, lambda *args, **keywords: structure.local_packing(*args, 1.0, **keywords)),
    "largest_cluster": (2, lambda *args, **keywords: structure.largest_cluster(*args, 1, 1.0, **keywords)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ALL_MEASURES)
@pytest.mark.parametrize("shape", [(0, 5), (2, 0), (2, 1), (2, 3), (2, 40)])
@pytest.mark.parametrize("bounds", [{}, {"periodic": False}, {"walls": [0, 1]}], ids=str)
def test_few_or_no_particles_raise_nothing_and_give_nothing_infinite(name, shape, bounds, device):
    dim, measure = ALL_MEASURES[name]
    positions, box = gas(shape[0] * shape[1], (9,) * dim)
    counts = [shape[1], 0][: shape[0]]
    found = measure(positions.reshape(*shape, dim), box, counts=counts, device=device, **bounds)
    assert not any(np.isinf(part).any() for part in (found if isinstance(found, tuple) else [found]))
