"""What is read, and what is refused by name."""

import bz2
import gzip
import lzma
import os
import tracemalloc

import gsd.hoomd
import numpy as np
import pytest
from dumps import dump_text, walk_text

import hpcsim
from hpcsim.errors import DataError, InputError

PAIR = [(1, 1, 1.0, 2.0), (2, 2, 3.0, 4.0)]
XYZ = '2\nLattice="10 0 0 0 10 0 0 0 10" Properties=species:S:1:pos:R:3\nA 1 2 3\nB 4 5 6\n'


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.dump", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return hpcsim.read(tmp_path / name, **options)

    return read


REFUSALS = {
    "tilted": (dump_text([PAIR], boundary="xy xz yz pp pp pp", box=("10 1", "10 0", "10 0")), "a.dump"),
    "frame 2: .*changing N.*frames :2": (dump_text([PAIR] * 2 + [PAIR[:1]] * 5), "a.dump"),
    "same id": (dump_text([[PAIR[0], PAIR[0]]]), "a.dump"),
    "ids differ": (dump_text([PAIR, [PAIR[0], (3, 2, 3, 4)]]), "a.dump"),
    "write an id column": (dump_text([[(1, 1, 2), (2, 3, 4)], [(2, 3, 4), (1, 1, 2)]], "type x y"), "a.dump"),
    "time does not advance at frame 2": (
        dump_text([PAIR, PAIR, [PAIR[0], (2, 2, 3, 5)]], steps=[0, 5, 5]),
        "a.dump",
    ),
    "frame 1: it is cut short.*frames :1": (dump_text([PAIR, PAIR])[:-2], "a.dump"),
    "frame 1: it is cut short in its header": (dump_text([PAIR]) + "ITEM: TIMESTEP\n1\n", "a.dump"),
    "values .nan": (dump_text([[PAIR[0], (2, 1, "nan", 1)]]), "a.dump"),
    "do not fit the columns": (dump_text([[PAIR[0], (2, 1, 3)]]), "a.dump"),
    "no full set": (dump_text([PAIR], "id type vx vy"), "a.dump"),
    "positive box edges": (dump_text([PAIR], box=(0, 10, 10)), "a.dump"),
    "compressed data is damaged": (gzip.compress(walk_text(0).encode())[:-200], "a.dump.gz"),
    "triclinic": (XYZ.replace("10 0 0 0 10", "10 0 0 1 10"), "a.xyz"),
    "species x y z": ("1\n\n1 2 3\n", "a.xyz"),
    "particle count": (XYZ + "A 7 8 9\n", "a.xyz"),
    "not a HOOMD-blue GSD": ("text", "a.gsd"),
    "plain NumPy arrays": ("not an array", "a.npy"),
    "empty": ("", "a.xyz"),
    "name does not end in": ("CORD", "a.dcd"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_file_and_the_cause(read, cause):
    with pytest.raises(InputError, match=f"{REFUSALS[cause][1]}.*{cause}"):
        read(*REFUSALS[cause]).positions[:]


def test_frames_before_damage_can_be_kept(read):
    assert read(dump_text([PAIR] * 3)[:-30], frames=":2").positions[:].tolist() == [[[1, 2], [3, 4]]] * 2


def test_3d_is_never_projected(read):
    with pytest.raises(InputError, match="not projected"):
        read(XYZ, "a.xyz", dim=2)
    flat, bumpy = [(1, 1, 2, 0), (2, 3, 4, 0)], [(1, 1, 2, 0), (2, 3, 4, 1)]
    run = read(dump_text([flat, bumpy, flat], "id x y z"))
    with pytest.raises(InputError, match=r"frame 1.*not projected"):
        run.positions[:]


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("a.dump.gz", gzip.compress),
        ("a.lammpstrj.bz2", bz2.compress),
        ("dump.melt.xz", lzma.compress),
        ("OUT.TXT", lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n") + b"\r\n"),
    ],
)
def test_compression_names_and_line_ends(read, name, pack):
    text = walk_text(1)
    np.testing.assert_array_equal(
        read(pack(text.encode()), name).unwrapped[[3, 0, 3]], read(text).unwrapped[[3, 0, 3]]
    )


def test_columns_may_change_order_between_frames(read):
    text = dump_text([PAIR]) + dump_text([[(0.4, 2, 0.3, 2), (0.2, 1, 0.1, 1)]], "ys type xs id", steps=[7])
    run = read(text, dt=0.5)
    assert run.positions[:].tolist() == [[[1, 2], [3, 4]]] * 2
    assert run.times.tolist() == [0, 3.5]


def test_fast_particles_need_image_flags(read):
    """At speed 8 in a box of 10, wrapped frames look exactly like speed -2."""
    frames = [[(1, 8 * t % 10, 1, 8 * t // 10, 0)] for t in range(6)]
    paths = read(dump_text(frames, "id x y ix iy")).unwrapped
    assert ((paths[5] - paths[0]) ** 2).sum() == 1600
    with pytest.raises(DataError, match="cannot be unwrapped reliably"):
        hpcsim.observables.msd(read(dump_text([[row[:3] for row in rows] for rows in frames], "id x y")))


def test_unwrapping_on_request_is_checked(read):
    def moving(speed):
        return read(dump_text([[(1, (1 + speed * t) % 10, 1)] for t in range(12)], "id x y"), unwrap=True)

    slow = moving(-2)
    assert [slow.unwrapped[k][0, 0] for k in (11, 3, 7)] == [-21, -5, -13]
    with pytest.raises(DataError, match=r"moves at least 0\.40 of the box"):
        moving(4).unwrapped[:]


def test_walls_are_not_wrapped(read):
    run = read(dump_text([[(1, 12, 3), (2, 1, 10.01)]], "id xu yu", boundary="pp ff pp"))
    assert run.periodic == (True, False)
    np.testing.assert_allclose(run.positions[0], [[2, 3], [1, 10.01]])
    np.testing.assert_allclose(run.unwrapped[0], [[12, 3], [1, 10.01]])


def test_gsd_images_that_only_frame_0_has_are_not_trusted(tmp_path):
    with gsd.hoomd.open(tmp_path / "a.gsd", "w") as file:
        for x in (4, -4):
            frame = gsd.hoomd.Frame()
            frame.configuration.box = [10, 10, 0, 0, 0, 0]
            frame.particles.N, frame.particles.position, frame.particles.image = 1, [[x, 0, 0]], [[1, 0, 0]]
            file.append(frame)
    run = hpcsim.read(tmp_path / "a.gsd")
    assert (run.images, run.times.tolist(), run.positions[:, 0, 0].tolist()) == (None, [0, 1], [9, 1])


def test_active_species_do_not_stay_a_feature(read):
    text = dump_text([[(k, k, k, k) for k in (1, 2, 3, 4)]])
    run = read(text, active=["3=1", "4=2"])
    assert (run.types.tolist(), run.active.tolist()) == ([0, 1, 0, 1], [False, False, True, True])
    with pytest.raises(InputError, match="which passive species"):
        read(text, active=["4"])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays(tmp_path, save, order):
    paths = np.random.default_rng(0).normal(0, 20, (5, 7, 2)).copy(order)
    arrays = {"unwrapped": paths, "box": np.array([10, 8, 0, 0, 0, 0]), "types": np.array([*"AABABBA"])}
    save(tmp_path / "a.npz", **arrays)
    np.save(tmp_path / "a.npy", paths)
    for run in (hpcsim.read(tmp_path / "a.npz"), hpcsim.read(arrays)):
        np.testing.assert_allclose(run.unwrapped[::-1] + run.origin, paths[::-1], atol=1e-5)
        assert (run.origin.tolist(), run.types.tolist()) == ([-5, -4], [0, 0, 1, 0, 1, 1, 0])
    for source in (tmp_path / "a.npy", paths):
        np.testing.assert_allclose(hpcsim.read(source, box=(10, 8)).positions[:], paths % [10, 8], atol=1e-5)


def test_pickles_are_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (open, (str(tmp_path / "sprung"), "w"))

    trap = np.full((1, 2), Trap(), object)
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "a.npz", positions=np.ones((1, 2)), types=trap)
    for name in ("a.npy", "a.npz"):
        with pytest.raises(InputError, match=r"real numbers|plain NumPy"):
            hpcsim.read(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_memory_does_not_grow_with_the_file(tmp_path):
    peaks = []
    for frames in (5, 50):
        np.save(tmp_path / "a.npy", np.ones((frames, 20_000, 2)))
        tracemalloc.start()
        assert (
            sum(frame.sum() for frame in hpcsim.read(tmp_path / "a.npy", box=(2, 2)).positions)
            == frames * 40_000
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_many_runs_hold_no_files_open(read):
    before = len(os.listdir("/proc/self/fd"))
    runs = [read(walk_text(k), f"{k}.dump") for k in range(20)]
    assert all(run.positions[:].shape == (4, 30, 2) for run in runs)
    assert len(os.listdir("/proc/self/fd")) <= before
