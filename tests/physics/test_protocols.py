"""Ramps and quenches against closed forms."""

import numpy as np
import pytest
from physics_tools import assert_mean, free

from hpcsim import backends
from hpcsim.engine import Job, RunSpec, stream
from hpcsim.engine.stages import Change, Stage

DIMENSIONS = pytest.mark.parametrize("dim", [2, 3])


def paths(model, stages, device, dt=1e-3):
    """The unwrapped start and frames in box edges, and the frames' boxes."""
    spec = RunSpec.create(model, 1, 0, 0, None, dt, "euler", stages=stages)
    chunks = list(stream([Job(spec, sum(stage.frames for stage in stages))], backends.get(device)))
    frames = np.concatenate([chunk.positions / chunk.boxes[:, None] + chunk.images for chunk in chunks])
    start = spec.initial_state()
    return start.fractions + start.images, frames, np.concatenate([chunk.boxes for chunk in chunks])


def squared_moves(model, stages, device):
    start, frames, _ = paths(model, stages, device)
    return np.sum(((frames - start) * model.box) ** 2, axis=-1)


@DIMENSIONS
@pytest.mark.parametrize("geometric", [False, True])
def test_free_particles_spread_by_the_integral_of_a_ramped_temperature(dim, geometric, device):
    ramp = Stage(1.0, 4, (Change("temperature", 4.0, 0.1, geometric),))
    quench = Stage(1.0, 1, (Change("temperature", 1.0, 1.0),))
    t, rate = np.arange(1, 5) / 4, np.log(40)
    heat = 4 * (1 - np.exp(-rate * t)) / rate if geometric else 4 * t - 3.9 * t**2 / 2
    moves = squared_moves(free(dim, 8192), (ramp, quench), device)
    for found, integral in zip(moves, [*heat, heat[-1] + 1], strict=True):
        assert_mean(found, 2 * dim * integral)


@DIMENSIONS
def test_straight_swimmers_travel_the_integral_of_a_ramped_speed(dim, device):
    """With no noise this is exact, but only if the steps between two stops take the speed of their middle."""
    model = free(dim, 64, temperature=0, rotational_diffusion=0)
    moves = squared_moves(model, (Stage(1.0, 4, (Change("f", 0.0, 10.0),)),), device)
    np.testing.assert_allclose(np.sqrt(moves).T, np.tile(5 * (np.arange(1, 5) / 4) ** 2, (64, 1)), rtol=1e-4)


@DIMENSIONS
def test_turning_swimmers_under_a_ramped_speed(dim, device):
    """<r^2> is the double integral of f(s) f(u) exp(-g |s - u|), for f = a t."""
    a, t, g = 10.0, np.arange(1, 5) / 2, (dim - 1) * 2.0
    model = free(dim, 4096, temperature=0, rotational_diffusion=2.0)
    expected = 2 * a**2 * (t**3 / (3 * g) - t**2 / (2 * g**2) + (1 - (1 + g * t) * np.exp(-g * t)) / g**4)
    moves = squared_moves(model, (Stage(2.0, 4, (Change("f", 0.0, 2 * a),)),), device)
    for found, msd in zip(moves, expected, strict=True):
        assert_mean(found, msd)


def test_a_shrinking_box_carries_its_particles_along(device):
    """In box edges, a free particle's variance grows at 2 T / L^2, where 1 / L^2 is the density over N."""
    model = free(2, 8192, aspect=1.0)
    start, frames, boxes = paths(model, (Stage(1.0, 2, (Change("density", 1.0, 9.0),)),), device)
    np.testing.assert_allclose(boxes.prod(axis=1), 8192 / np.array([5, 9]), rtol=2e-6)
    for frame, integral in zip(frames, [1.5, 5.0], strict=True):
        assert_mean(np.sum((frame - start) ** 2, axis=-1), 4 * integral / 8192)


@DIMENSIONS
def test_a_trapped_cloud_lags_behind_a_ramped_temperature(dim, device):
    """d<x^2>/dt = 2 T - 2 k <x^2>. With T = 1 + a t, the cloud ends up lagging by the time 1 / 2k."""
    k, a, t = 2.0, 8.0, np.arange(1, 5) / 4
    trap = " + ".join(f"({axis} - L{axis} / 2)**2" for axis in "xyz"[:dim])
    model = free(dim, 8192, external=f"k * ({trap}) / 2", k=k)
    settle = Stage(5.0, 0, (Change("temperature", 1.0, 1.0),))
    _, frames, _ = paths(model, (settle, Stage(1.0, 4, (Change("temperature", 1.0, 1 + a),))), device)
    expected = (1 + a * (t - (1 - np.exp(-2 * k * t)) / (2 * k))) / k
    for frame, variance in zip(frames, expected, strict=True):
        assert_mean(((frame % 1 - 0.5) * model.box) ** 2, variance)


def test_headings_turn_by_the_integral_of_a_chirality_that_is_ramped_from_zero(device):
    model = free(2, 64, f=1, temperature=0, rotational_diffusion=0)
    spec = RunSpec.create(model, 1, 0, 0.1, None, stages=(Stage(1.0, 4, (Change("chirality", 0.0, 4.0),)),))
    chunks = stream([Job(spec, 4)], backends.get(device), headings=True)
    headings = np.concatenate([chunk.headings for chunk in chunks]) @ [1, 1j]
    turned = np.angle(headings / (spec.initial_state().headings @ [1, 1j]))
    np.testing.assert_allclose(turned.T, np.tile(2 * (np.arange(1, 5) / 4) ** 2, (64, 1)), atol=1e-4)
