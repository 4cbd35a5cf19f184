"""The effective speed and the pressures of simulated swimmers."""

import numpy as np
import pytest

import hpcsim
from hpcsim.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:Runs were still changing")
FREE = 'kind = "yukawa"\ngamma = 0\nn = 200\ndensity = 0.1\nf = 4\nrotational_diffusion = 1.5\n'
WCA = 'kind = "wca"\npeclet = 20\npacking_fraction = 0.4\n'


def simulate(folder, model, equilibrate, frames, interval, device, extra="headings = true"):
    text = f"[model]\n{model}\n[run]\nreplicas = 1\nequilibrate = {equilibrate}\nframes = {frames}\n"
    hpcsim.simulate(
        hpcsim.study.parse(f"{text}frame_interval = {interval}\n{extra}"), folder, device=device, quiet=True
    )
    return hpcsim.Dataset(folder)[0]


@pytest.mark.parametrize(
    ("dim", "swimmer", "z"),
    [
        (2, "chirality = 3", 1.5 - 3j),
        (3, "tumble_rate = 1", 4),
        (2, 'propulsion = "ornstein-uhlenbeck"', 1.5),
    ],
)
def test_swimmers_in_a_trap(dim, swimmer, z, tmp_path, device):
    """If p has the correlation f^2 Re exp(-z t), then <p . r> = f^2 Re 1 / (k + z). Here k = 2."""
    trap = " + ".join(f"({x} - L{x}/2)**2" for x in "xyz"[:dim])
    run = simulate(tmp_path, f'{FREE}dim = {dim}\n{swimmer}\nexternal = "{trap}"', 4, 60, 0.3, device)
    (row,) = hpcsim.measure(
        run, ["swim_pressure", "effective_speed", "total_pressure"], device=device
    ).itertuples()
    virial = 16 * np.real(1 / (2 + z))
    assert abs(row.swim_pressure - 0.1 * virial / dim) < 4 * row.swim_pressure_error < 0.1 * row.swim_pressure
    assert abs(row.effective_speed - (4 - 2 * virial / 4)) < 4 * row.effective_speed_error < 0.3
    assert row.total_pressure == pytest.approx(row.swim_pressure + 0.1)


def test_repulsive_swimmers_match_plain_numpy(tmp_path, device):
    run = simulate(tmp_path, WCA + "n = 100\nactive_fraction = 0.5", 0.5, 5, 0.05, device)
    apart = run.positions[:][:, :, None].astype(float) - run.positions[:][:, None]
    apart -= run.box * np.rint(apart / run.box)
    r2 = (apart**2).sum(axis=3) + 9 * np.eye(100)
    forces = (np.where(r2 < 2 ** (1 / 3), 48 / r2**7 - 24 / r2**4, 0)[..., None] * apart).sum(axis=2)
    speed = 24 + (forces * run.headings[:]).sum(axis=2)[:, run.active].mean()
    (row,) = hpcsim.measure(run, ["effective_speed", "swim_pressure"], device=device).itertuples()
    assert row.effective_speed == pytest.approx(speed, rel=1e-4) and speed < 22
    assert row.swim_pressure == pytest.approx(50 / run.box.prod() * 24 * speed / (2 * 3.6), rel=1e-4)


def test_the_total_pressure_is_what_the_walls_of_a_closed_box_feel(tmp_path, device):
    """The virial theorem. The walls act on the particles' centres, about a radius inside the box."""
    run = simulate(tmp_path, WCA + 'n = 200\nwalls = ["x", "y"]', 2, 200, 0.05, device)
    (row,) = hpcsim.measure(run, ["total_pressure", "wall_pressure", "pressure"], device=device).itertuples()
    felt = row.wall_pressure * (1 - 1 / run.box[0])
    assert (
        abs(row.total_pressure - felt)
        < 4 * np.hypot(row.total_pressure_error, row.wall_pressure_error)
        < 0.2 * felt
    )
    assert row.pressure < 0.6 * felt


def test_each_stage_has_its_own_propulsion(tmp_path, device):
    stages = "".join(f"\n[[stage]]\nduration = 0.1\nframes = 2\nf = {f}" for f in (2, 0))
    text = f"[model]\n{FREE}{stages}\n[run]\nreplicas = 1\nequilibrate = 0\nheadings = true"
    hpcsim.simulate(hpcsim.study.parse(text), tmp_path, device=device, quiet=True)
    table = hpcsim.measure(tmp_path, ["effective_speed", "swim_pressure"], device=device)
    assert table["effective_speed"].tolist() == pytest.approx([2, 0], abs=1e-5)
    assert table["swim_pressure"].tolist() == pytest.approx([0.1 * 4 / 3, 0], abs=1e-5)


def test_a_run_without_headings_says_how_to_store_them(tmp_path, device):
    simulate(tmp_path, FREE, 0, 2, 0.01, device, extra="")
    with pytest.raises(InputError, match="headings = true"):
        hpcsim.measure(tmp_path, "swim_pressure")
