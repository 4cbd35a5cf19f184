"""A ramp's constants are its models', its lists are complete, and nothing but its spec decides its bits."""

import numpy as np
import pytest

import hpcsim
from hpcsim import backends
from hpcsim.engine import Job, RunSpec, State, Tuning, stream
from hpcsim.engine.integrators import choose_step
from hpcsim.engine.ramps import Ramp
from hpcsim.engine.stages import Change, Stage, changeable_parameters
from hpcsim.errors import InputError
from hpcsim.models import WCA, Custom, KobAndersen, Yukawa

MODELS = {
    "yukawa": Yukawa(n=400, f=4),
    "kob-andersen": KobAndersen(n=1000, dim=3),
    "wca": WCA(n=400),
    "typed": Custom(
        n=400, potential="a * (s / r)**12", a=1, s=0.8, s_ab=0.9, cutoff=2, fraction_b=0.5, shifted=True
    ),
    "confined": KobAndersen(n=400, walls="y", external="g * y", g=1, g_b=2, f_b=3, polydispersity=0.1),
}
PARAMETERS = [
    (kind, name)
    for kind, model in MODELS.items()
    for name in changeable_parameters(model)
    if (name, model.dim) != ("chirality", 3)
]


def ramped(model, duration, frames, *changes, **options):
    return RunSpec.create(model, 1, 0, 0, None, stages=(Stage(duration, frames, changes),), **options)


def assert_rows_are_the_models(spec):
    (period,) = spec.schedule.periods
    system_at = spec.systems_in(period)
    stops, moments = Ramp(period, system_at, None).moments(0, list(period.stops(0, 30, spec.stretch)))
    for (step, is_frame), row in zip(stops, moments.rows, strict=True):
        if is_frame:
            exact = system_at(step / period.steps).row(moments.lists.skin, moments.lists.cells)
            differ = np.frombuffer(exact, np.uint32) != row.view(np.uint32)
            np.testing.assert_allclose(row[differ], np.frombuffer(exact, np.float32)[differ], rtol=3e-6)
    assert len(np.unique(moments.rows.view(np.uint32), axis=0)) > 1


@pytest.mark.parametrize(("kind", "name"), PARAMETERS)
def test_each_parameter_reaches_the_kernels_to_single_precision(kind, name):
    value = MODELS[kind].params[name]
    assert_rows_are_the_models(ramped(MODELS[kind], 1.0, 30, Change(name, 0.7 * value, 1.2 * value or 1.0)))


@pytest.mark.parametrize(
    "change",
    [Change("gamma", 0.0, 900.0), Change("gamma", 900.0, 0.0), Change("temperature", 10.0, 1e-4, True)],
)
def test_so_does_one_that_spans_decades_or_ends_at_zero(change):
    assert_rows_are_the_models(ramped(MODELS["yukawa"], 1.0, 30, change))


def frames_of(spec, frames, device, tuning=None, each=None):
    """The bytes of all frames and of the last state, from one job or from one for `each` so many frames."""
    chunks, state = [], None
    for count in range(each or frames, frames + 1, each or frames):
        chunks += stream([Job(spec, count, state)], backends.get(device), tuning=tuning)
        state = State.from_bytes(spec.model, chunks[-1].state.to_bytes())
    columns = [[c.positions, c.images, c.boxes, *c.observables.values()] for c in chunks]
    return [np.concatenate(parts).tobytes() for parts in zip(*columns, strict=True)], state.to_bytes()


def test_skins_lists_and_drivers_give_the_same_bits_while_box_and_cutoff_change(device):
    changes = Change("cutoff", 3.0, 2.0), Change("density", 0.4, 1.6), Change("f", 0.0, 20.0)
    spec = ramped(Yukawa(n=301, gamma=20), 0.3, 6, *changes)
    expected = frames_of(spec, 6, device)
    for tuning in Tuning(skin=0.02), Tuning(skin=1.5), Tuning(team_blocks=2, capacity=1):
        assert frames_of(spec, 6, device, tuning) == expected
    assert frames_of(spec, 6, device, each=1) == expected


def test_lists_follow_a_box_that_shrinks_round_particles_at_rest(device):
    """Nothing moves in box edges, so only the change of the box can cause a rebuild."""
    model = Yukawa(n=256, temperature=0, density=0.5, cutoff=2)
    spec = ramped(model, 0.01, 10, Change("density", 0.5, 3.0))
    (chunk,) = stream([Job(spec, 10)], backends.get(device), tuning=Tuning(skin=0.05))
    frames = zip(chunk.positions, chunk.boxes, strict=True)
    fresh = [hpcsim.pair_forces(model, positions, box, device=device)[1].mean() for positions, box in frames]
    np.testing.assert_allclose(chunk.observables["energy"], fresh, rtol=1e-5)


def test_a_ramp_is_retried_and_resumes_across_retries_with_the_same_bits(device):
    model = KobAndersen(n=400, active_fraction=0.5, f=100)
    spec = ramped(model, 1.0, 10, Change("f", 100.0, 150.0), dt=1.3e-4)
    whole = frames_of(spec, 10, device)
    assert State.from_bytes(model, whole[1]).retries > 0
    assert frames_of(spec, 10, device, each=1) == whole


def test_the_step_suits_the_stiffest_moment_and_a_longer_one_is_refused():
    soft, stiff = Yukawa(n=100, gamma=10), Yukawa(n=100, gamma=5000)
    stages = tuple(Stage(1.0, 1, (Change("gamma", *ends),)) for ends in [(10.0, 5000.0), (5000.0, 10.0)])
    spec = RunSpec.create(soft, 1, 0, 1.0, None, stages=stages)
    safe = choose_step(stiff, None, spec.integrator)
    assert all(0.99 * safe < period.clock.dt <= safe for period in spec.schedule.periods)
    with pytest.raises(InputError, match=rf"\[\[stage\]\] 1: dt = .* is too long.* {safe:g} is safe"):
        RunSpec.create(soft, 1, 0, 1.0, None, choose_step(soft, None, spec.integrator), stages=stages)
