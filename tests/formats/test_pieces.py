"""The pieces of one run are joined, and replicas are not."""

import numpy as np
import pytest
from dumps import AWKWARD, dump_text
from numpy.testing import assert_allclose

import hpcsim
from hpcsim.errors import InputError


def walk(seed, stride=0.1):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 10, (20, 2)) + rng.normal(0, stride, (12, 20, 2)).cumsum(axis=0)


def piece(paths, frames, steps=None):
    rows = [[(k, *xy) for k, xy in enumerate(paths[t])] for t in frames]
    return dump_text(rows, "id xu yu", steps=steps or [100 * t for t in frames])


def test_a_file_for_each_frame(opened):
    for files in (AWKWARD / "per-frame.*.dump", sorted(AWKWARD.glob("per-frame.*"), reverse=True)):
        run = opened(files)
        assert run.steps.tolist() == [0, 100, 200]
        assert_allclose(run.unwrapped[:, 0, 0], [1, 1.1, 1.2], rtol=1e-6)


def test_a_restart_appended_to_its_file(opened):
    assert opened(AWKWARD / "appended-restart.dump").steps.tolist() == [0, 100, 200, 300, 400]


@pytest.mark.parametrize("stride", [0.1, 5])
@pytest.mark.parametrize("second", [range(4, 9), range(5, 9), range(2, 9)], ids=["repeat", "next", "earlier"])
def test_restart_segments(opened, saved, second, stride):
    paths = walk(0, stride)
    files = [saved(piece(paths, second), "after.dump"), saved(piece(paths, range(5)), "before.dump")]
    assert_allclose(opened(files, frames="1:").unwrapped[:], paths[1:9], atol=1e-5)


def test_a_restart_that_forgot_its_images_and_its_steps(opened, saved):
    paths = walk(0, 5)
    anew = paths - 10 * np.floor(paths[4] / 10)
    files = saved(piece(paths, range(5)), "1.dump"), saved(piece(anew, range(4, 7), [0, 100, 200]), "2.dump")
    run = opened(files)
    assert run.steps.tolist() == list(range(0, 700, 100))
    assert_allclose(run.unwrapped[:], paths[:7], atol=1e-5)


@pytest.mark.parametrize("cut", [1, 5, 11])
def test_a_restart_that_forgot_its_images_and_repeats_no_frame(opened, saved, cut):
    paths = walk(0, 0.5) + 10 * np.arange(20)[:, None] % 30
    anew = paths - 10 * np.floor(paths[cut - 1] / 10)
    files = saved(piece(paths, range(cut)), "1.dump"), saved(piece(anew, range(cut, 12)), "2.dump")
    assert_allclose(opened(files).unwrapped[:], paths, atol=1e-5)


def test_files_without_steps_go_in_order_of_their_numbers(opened, saved):
    paths = walk(0)
    texts = ["20\ncell:10,10\n" + "".join(f"A {x} {y}\n" for x, y in frame) for frame in paths]
    files = sorted(saved(text, f"conf{t}.xyz") for t, text in enumerate(texts))
    assert_allclose(opened(files, unwrap=True).positions[:], paths % 10, atol=1e-5)


@pytest.mark.parametrize("length", [1, 3])
def test_replicas_in_pieces_stay_apart(saved, tmp_path, length):
    walks = [walk(seed, stride=5) for seed in range(2)]
    files = [
        saved(piece(paths, range(t, t + length)), f"job{seed}/run.{100 * t}.dump")
        for seed, paths in enumerate(walks)
        for t in range(0, 12, length)
    ]
    done = hpcsim.import_files(files, tmp_path / "out")
    assert [run.replica for run in done.dataset] == [0, 1] and "were joined" in done.notes[0]
    assert_allclose([run.unwrapped[:] for run in done.dataset], walks, atol=1e-5)
    assert not hpcsim.import_files(files, tmp_path / "out").added


@pytest.mark.parametrize("second", [range(5), range(4, 9), range(5, 9), range(8, 12)])
def test_unrelated_runs_are_replicas_whatever_their_steps(saved, tmp_path, second):
    files = saved(piece(walk(0), range(5)), "1.dump"), saved(piece(walk(1), second), "2.dump")
    assert [run.replica for run in hpcsim.import_files(files, tmp_path / "out").dataset] == [0, 1]


def test_a_pause_parts_crystals_but_not_a_slow_liquid(saved, tmp_path):
    crystal = walk(0)[0] + np.random.default_rng(1).normal(0, 0.05, (12, 20, 2))
    for name, paths, runs in (("crystal", crystal, 2), ("liquid", walk(0), 1)):
        files = [saved(piece(paths, range(t, t + 5)), f"{name}{t}.dump") for t in (0, 7)]
        assert len(hpcsim.import_files(files, tmp_path / name).dataset) == runs


def test_snapshots_go_by_their_names(saved, tmp_path):
    for stem, runs in (("snap", 1), ("seed", 3)):
        files = [saved(piece(walk(k), [k]), f"{stem}{k}.dump") for k in range(3)]
        assert len(hpcsim.import_files(files, tmp_path / stem).dataset) == runs


def test_a_restart_replaces_the_frame_that_was_cut_short(opened, saved):
    files = saved(piece(walk(0), range(5))[:-99], "1.dump"), saved(piece(walk(0), range(4, 9)), "2.dump")
    assert_allclose(opened(files).unwrapped[:], walk(0)[:9], atol=1e-5)


def test_runs_from_one_start_are_never_one_run(saved, tmp_path):
    other = walk(1) - walk(1)[0] + walk(0)[0]
    texts = piece(walk(0), range(3)), piece(other, range(5))
    files = saved(texts[0], "1.dump"), saved(texts[1], "2.dump")
    assert len(hpcsim.import_files(files, tmp_path / "out").dataset) == 2
    with pytest.raises(InputError, match="not pieces of one run"):
        hpcsim.read(files)
    with pytest.raises(InputError, match="time does not advance at frame 3"):
        hpcsim.read(saved("".join(texts), "both.dump"))


def test_a_piece_that_comes_later_is_no_replica(saved, tmp_path):
    hpcsim.import_files(saved(piece(walk(0), range(5)), "1.dump"), tmp_path / "out")
    later = saved(piece(walk(0), range(4, 9)), "2.dump")
    with pytest.raises(InputError, match="2.dump goes on from .*1.dump"):
        hpcsim.import_files(later, tmp_path / "out")
    assert len(hpcsim.import_files(later, tmp_path / "out", join=False).dataset) == 2


def test_damage_in_a_piece_names_its_file(saved):
    files = [saved(piece(walk(0), frames), f"{frames[0]}.dump") for frames in (range(4), range(4, 8))]
    files[1].write_text(files[1].read_text()[:-100])
    with pytest.raises(InputError, match="frame 7: in .*4.dump, it is cut short"):
        hpcsim.read(files)
