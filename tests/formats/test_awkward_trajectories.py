"""Dumps and XYZ files with uneven steps, walls, changing boxes and few digits, before and after import."""

import gsd.hoomd
import numpy as np
import pytest
from dumps import AWKWARD, dump_text
from numpy.testing import assert_allclose

import hpcsim
from hpcsim.errors import DataError, InputError
from hpcsim.observables import diffusion, msd
from hpcsim.structure import psi6, voronoi


def inside(run):
    positions = run.positions[:]
    return ((positions >= 0) & (positions <= run.boxes[:, None])).all()


def test_logarithmic_steps(opened):
    run = opened(AWKWARD / "log-spaced.dump")
    curve = msd(run)
    assert {10, 19, 36, 66, 123, 231, 433, 811} <= set(curve.times)
    assert_allclose(curve.values, (curve.times / 1000) ** 2, rtol=1e-3)
    assert diffusion(run) > 0


@pytest.mark.parametrize("boundary", ["pp pp pp", "ff ff pp"])
def test_steps_near_a_grid_are_not_rounded(opened, saved, boundary):
    steps = [0, 1000, 2003, 3000, 4002]
    text = dump_text([[(1, step / 1000, 1)] for step in steps], "id xu yu", boundary=boundary, steps=steps)
    curve = msd(opened(saved(text, "a.dump"), dt=0.001))
    assert_allclose(curve.values, curve.times**2, rtol=1e-5)


def test_atooms_comments(opened):
    run = opened(AWKWARD / "step-in-comment.xyz")
    assert (run.periodic, run.box.tolist(), run.steps.tolist()) == (True, [10] * 3, [0, 1000, 2000, 3000])
    assert_allclose(run.times, [0, 1, 2, 3])


def test_rumd_comments(opened, saved):
    text = "".join(
        f"2\nioformat=2 timeStepIndex={100 * t} integrator=IntegratorNVT,0.004,1.5,0.2,0 "
        "sim_box=RectangularSimulationBox,6,7,8 mass=1,1 columns=type,x,y,z,imx,imy,imz,vx\n"
        f"0 -2 0 1 {t} 0 0 0.5\n1 2 1 -1 0 0 0 0.5\n"
        for t in range(3)
    )
    run = opened(saved(text, "a.xyz"))
    assert_allclose([run.box, run.times, run.unwrapped[:, 0, 0]], [[6, 7, 8], [0, 0.4, 0.8], [1, 7, 13]])
    with pytest.raises(InputError, match="tilted.*LeesEdwards"):
        opened(saved(text.replace("Rectangular", "LeesEdwards"), "a.xyz"))


@pytest.mark.parametrize(
    ("comment", "row", "box", "steps"),
    [
        ("step:5 columns:species,position cell:4.0,5.0", "A 1 2", [4, 5], [5]),
        ("ioformat=1 timeStepIndex=5 boxLengths=4,5,6 columns=type,x,y,z", "0 1 2 0", [4, 5], [5]),
        ("Step = 5, box: 4 5 6 90 90 90", "A 1 2 0", [4, 5], [5]),
        ('Note: Lattice="4 0 0 0 5 0 0 0 6" step=5', "A 1 2 0", [4, 5], [5]),
        ("step: final, cell: fcc, lattice: bcc, time: 12:30", "A 1 2 0", [1, 1], None),
    ],
)
def test_other_comments(saved, comment, row, box, steps):
    run = hpcsim.read(saved(f"1\n{comment}\n{row}\n", "a.xyz"))
    assert run.box.tolist() == box and np.array_equal(run.steps, steps)


def test_round_off_in_z_is_no_third_dimension(opened, saved):
    run = opened(AWKWARD / "z-roundoff.dump")
    assert run.dim == 2 and diffusion(run) == pytest.approx(7.5e-5, rel=1e-4)
    assert opened(saved("x,y,z\n0,0,1e-16\n3,4,-2e-16\n")).dim == 2
    assert opened(saved(dump_text([[(1, 1, 1, 0), (2, 2, 2, 10)]], "id x y z"), "a.dump")).dim == 2
    assert opened(saved(dump_text([[(1, 1, 1, 0), (2, 2, 2, 0.01)]], "id x y z"), "a.dump")).dim == 3


def test_positions_come_from_the_finer_column(opened, saved):
    run = opened(AWKWARD / "coarse-xu.dump")
    columns = np.loadtxt(AWKWARD / "coarse-xu.dump", skiprows=9)
    assert_allclose(np.abs(psi6(run.positions[0], run.box, device="cpu"))[[14, 15, 20, 21]], 1, atol=1e-3)
    assert_allclose(run.unwrapped[0], columns[:, 4:], atol=0.06)
    fine_xu = dump_text([[(1, "1.2", "2.3", "11.23456", "2.34567")]], "id x y xu yu")
    assert_allclose(opened(saved(fine_xu, "a.dump")).positions[0], [[1.23456, 2.34567]], rtol=1e-6)


def test_a_channel_is_periodic_along_its_length(opened):
    run = opened(AWKWARD / "channel.dump")
    cells = voronoi(run.positions[0], run.box, periodic=run.periodic, device="cpu")
    assert run.periodic == (True, False) and (~cells["edge"]).sum() == 24


def test_a_shrink_wrapped_box_is_a_window_around_all_frames(opened):
    run = opened(AWKWARD / "shrink-wrapped.dump")
    assert run.periodic is False and inside(run)
    assert_allclose(run.boxes, [[10.2, 10]] * 3, rtol=1e-5)
    assert_allclose(msd(run).values, [0.01, 0.04], rtol=1e-4)


@pytest.mark.parametrize("far", [4, 30])
def test_a_centred_xyz_without_origin(opened, saved, far):
    header = '2\nLattice="10 0 0 0 10 0 0 0 1" pbc="T F F"\n'
    run = opened(saved("".join(f"{header}A -4 -4 0\nA 4 {y} 0\n" for y in (3, far, 2)), "a.xyz"))
    assert run.periodic == (True, False) and inside(run) and (far > 5 or run.box.tolist() == [10, 10])
    assert_allclose(np.ptp(run.positions[:, :, 1], axis=1), [7, far + 4, 6], rtol=1e-6)


def test_a_dump_without_ids_has_no_paths_in_an_open_window_either(opened, saved):
    run = opened(saved(dump_text([[(1, 1), (2, 2)], [(2, 2), (1, 1)]], "x y", boundary="ff ff pp"), "a.dump"))
    with pytest.raises(DataError, match="no id"):
        msd(run)


@pytest.mark.parametrize("suffix", ["dump", "gsd", "npz"])
def test_constant_pressure(opened, saved, tmp_path, suffix):
    edges = np.array([10, 11, 9.5])
    paths = edges[:, None, None] * np.array([[0.3, -0.49], [2.25, 0.1]])
    path = tmp_path / f"a.{suffix}"
    if suffix == "dump":
        texts = (
            dump_text([[(k, *xy) for k, xy in enumerate(frame)]], "id xu yu", steps=[t]).replace(
                "0 10\n", f"{-edge / 2} {edge / 2}\n"
            )
            for t, (edge, frame) in enumerate(zip(edges, paths, strict=True))
        )
        saved("".join(texts), path.name)
    elif suffix == "npz":
        np.savez(path, unwrapped=paths, box=edges[:, None] * [1, 1, 0, 0, 0, 0])
    else:
        with gsd.hoomd.open(path, "w") as file:
            for edge, points in zip(edges, np.pad(paths, ((0, 0), (0, 0), (0, 1))), strict=True):
                frame, images = gsd.hoomd.Frame(), np.rint(points / edge).astype(np.int32)
                frame.configuration.box = [edge, edge, 0, 0, 0, 0]
                frame.particles.N, frame.particles.position = 2, points - images * edge
                file.file.write_chunk("particles/image", images)
                file.append(frame)
    run = opened(path)
    exported = [hpcsim.read(*hpcsim.export(run, tmp_path / name, values=[])) for name in ("b.gsd", "b.xyz")]
    for each in (run, *exported):
        assert each.boxes.tolist() == [[edge] * 2 for edge in edges] and inside(each)
        assert_allclose(each.unwrapped[:] - 5, paths, atol=1e-5)


def test_a_last_line_without_an_end_is_read_unless_it_is_a_stump(saved):
    text = dump_text([[(k, 1, 2.12345 + k / 2) for k in range(10)]], "id x y")
    assert hpcsim.read(saved(text[:-1], "a.dump")).n == 10
    with pytest.raises(InputError, match="cut short"):
        hpcsim.read(saved(text[:-5], "a.dump"))


@pytest.mark.parametrize("suffix", ["gsd", "xyz"])
def test_walls_and_missing_identities_survive_an_export(saved, tmp_path, suffix):
    def again(path):
        return hpcsim.read(*hpcsim.export(hpcsim.read(path), tmp_path / f"{path.stem}.{suffix}", values=[]))

    assert again(AWKWARD / "channel.dump").periodic == (True, False)
    assert not again(saved("frame,x,y\n0,1,1\n0,2,2\n1,2,2\n1,1,1\n")).tracked
