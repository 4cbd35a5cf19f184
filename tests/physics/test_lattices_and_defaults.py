"""The model chooses its crystal, its box and its cutoff."""

import numpy as np
import pytest
from reference import forces
from scipy.spatial import KDTree

import hpcsim
from hpcsim import models
from hpcsim.errors import InputError
from hpcsim.measuring.grouping import swept
from hpcsim.models import WCA, Custom, KobAndersen, Yukawa

# Sites in a unit cell, nearest neighbours, and their distance at density 1.
LATTICES = {
    "triangular": (2, 6, (4 / 3) ** (1 / 4)),
    "square": (1, 4, 1.0),
    "fcc": (4, 12, 2 ** (1 / 6)),
    "bcc": (2, 8, 3 ** (1 / 2) / 2 ** (2 / 3)),
    "sc": (1, 6, 1.0),
}
KINDS = [
    {"kind": "yukawa"},
    {"kind": "kob-andersen"},
    {"kind": "wca"},
    {"kind": "custom", "potential": "r**-12", "cutoff": 1.8},
]


def distances(sim, count):
    """From each particle to its nearest others, in units in which the density is 1."""
    found, _ = KDTree(sim.positions, boxsize=sim.box).query(sim.positions, count + 1)
    return found[:, 1:] * sim.model.density ** (1 / sim.model.dim)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind["kind"])
@pytest.mark.parametrize("along", [6, 9, 18])
@pytest.mark.parametrize("lattice", LATTICES)
def test_every_kind_starts_on_a_perfect_lattice_in_a_box_of_its_aspect(lattice, along, kind):
    sites, neighbours, nearest = LATTICES[lattice]
    dim = 2 if lattice in ("triangular", "square") else 3
    aspect = along / 6 / (3**0.5 if lattice == "triangular" else 1)
    n = sites * along * 6 ** (dim - 1)
    sim = hpcsim.Simulation(models.create(kind | {"n": n, "dim": dim, "lattice": lattice, "aspect": aspect}))
    np.testing.assert_allclose(sim.box[0] / sim.box[1:], aspect)
    assert n / sim.box.prod() == pytest.approx(sim.model.density)
    found = distances(sim, neighbours + 1)
    np.testing.assert_allclose(found[:, :-1], nearest, rtol=1e-6)
    assert found[:, -1].min() > 1.1 * nearest
    assert "vacancies" not in sim.model.notes[0]


@pytest.mark.parametrize(("n", "vacancies"), [(432, 68), (500, 0), (512, 352)])
def test_n_does_not_choose_the_lattice_which_is_printed(n, vacancies, tmp_path, capsys):
    study = tmp_path / "study.toml"
    model = f'[model]\nkind = "yukawa"\ndim = 3\nn = {n}\n'
    study.write_text(model + "[run]\nequilibrate = 0\nframes = 1\nframe_interval = 0.001")
    (run,) = hpcsim.simulate(study, tmp_path / "out")
    assert run.params["lattice"] == "fcc"
    for text in capsys.readouterr().out, str(hpcsim.plan(study, trial=False)):
        assert "The lattice is fcc" in text
        assert f"{vacancies} vacancies" in text if vacancies else "vacancies" not in text


def test_a_box_that_strains_the_crystal_says_so():
    assert "6 x 4 x 4 unit cells that the box strains by 7%" in WCA(n=384, dim=3, aspect=1.6).notes[0]


@pytest.mark.parametrize(
    "model",
    [
        Yukawa(n=1024),
        KobAndersen(n=1024, lattice="square"),
        Custom(potential="r**-12", cutoff=1.8, n=1728, dim=3, aspect=2, density=1.18),
        WCA(n=1458, dim=3, lattice="bcc"),
    ],
    ids=lambda model: model.lattice,
)
def test_the_half_start_is_a_crystal_beside_a_liquid_of_its_density(model, device):
    sim = hpcsim.Simulation(model, seed=1, device=device, start="half")
    off_site, _ = KDTree(model.crystal.sites * model.box, boxsize=model.box).query(sim.positions)
    x = sim.positions[:, 0] / model.box[0]
    assert np.mean(off_site < 1e-6) == 0.5
    assert (x[off_site < 1e-6] < 0.5).all()
    assert np.mean(x > 0.5) == pytest.approx(0.5, abs=0.02)
    assert np.median(off_site[x > 0.5]) > 0.3 * model.spacing  # about 0.4 for uniform points
    assert distances(sim, 1).min() > 0.8 * model.spacing * model.density ** (1 / model.dim)
    assert abs(sim.types[x > 0.5].mean() - sim.types.mean()) < 0.06  # four standard errors
    sim.advance(300)
    assert sim.retries == 0


def test_the_default_cutoff_is_2_for_the_papers_model():
    sweep = [Yukawa(gamma=gamma, f=f, n=n) for gamma in (1, 1000) for f in (0, 10) for n in (36, 4096)]
    assert {model.cutoff for model in sweep} == {2}


@pytest.mark.parametrize(("screening", "density"), [(3.5, 1), (0.5, 1), (1.5, 1), (3.5, 0.2), (0.1, 0.05)])
def test_the_default_cutoff_leaves_out_little_of_the_force(screening, density, device):
    """In a shaken crystal, beside a sum over half the box."""
    model = Yukawa(n=900, gamma=1e4, screening=screening, density=density)
    positions = model.crystal.sites * model.box
    positions += np.random.default_rng(1).normal(0, 0.1 * model.spacing, positions.shape)
    uncut = forces.all_pairs(forces.yukawa(1e4, screening, model.box.min() / 2), positions, model.box).forces
    found, _ = hpcsim.pair_forces(model, positions, device=device)
    assert np.linalg.norm(found - uncut) < 0.05 * np.linalg.norm(uncut)


def test_a_box_too_small_for_the_potentials_reach_is_refused():
    assert 0.98 < 2 * Yukawa(n=144, screening=0.5).cutoff / Yukawa(n=144).box.min() <= 1
    with pytest.raises(InputError, match="twice the cutoff.*raise n"):
        Yukawa(n=64, screening=0.5)


def test_a_default_cutoff_is_not_a_second_swept_parameter():
    def runs(*points):
        return [hpcsim.trajectory.ArrayRun(np.zeros((1, 1, 2)), [1, 1], params=p.params) for p in points]

    assert swept(runs(Yukawa(screening=1), Yukawa(screening=2))) == {"screening": 2}
    assert swept(runs(Yukawa(), Yukawa(cutoff=3))) == {"cutoff": 2}
