"""A film whose table comes in several files is one run."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hpcsim
from hpcsim.errors import InputError
from hpcsim.observables import msd


def film(seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 100, (40, 2)) + rng.normal(0, 0.3, (8, 40, 2)).cumsum(axis=0)


def table(paths, frames, ids=range(40)):
    rows = (f"{t},{k},{x},{y}\n" for t in frames for k, (x, y) in zip(ids, paths[t], strict=True))
    return "frame,particle,x,y\n" + "".join(rows)


@pytest.mark.parametrize(
    "parts", [(range(4), range(4, 8)), (range(5), range(4, 8)), [[t] for t in range(8)]], ids=str
)
def test_tracks_go_on_from_file_to_file(opened, saved, parts):
    run = opened([saved(table(film(), frames), f"part{frames[0]}.csv") for frames in reversed(parts)])
    assert run.steps.tolist() == [*range(8)]
    assert_allclose(run.unwrapped[:], film() - film().min(axis=(0, 1)), atol=1e-4)


def test_files_that_were_linked_apart_share_no_track(opened, saved):
    ids = [1, 0, *range(2, 40)]
    run = opened([saved(table(film(), range(4)), "1.csv"), saved(table(film(), range(4, 8), ids), "2.csv")])
    assert (run.frames, run.n) == (8, 80)
    assert msd(run, times=[1]).values == pytest.approx(0.18, rel=0.2)


def test_a_file_for_each_frame_needs_no_column_of_frames(opened, saved):
    texts = ("x,y\n" + "".join(f"{x},{y}\n" for x, y in frame[t:]) for t, frame in enumerate(film()))
    run = opened(sorted(saved(text, f"image{t + 7}.csv") for t, text in enumerate(texts)))
    assert np.isfinite(run.positions[:][..., 0]).sum(axis=1).tolist() == [*range(40, 32, -1)]


def test_a_species_that_one_file_lacks_keeps_its_name(saved):
    texts = "frame,type,x,y\n0,B,1,1\n0,B,5,5\n", "frame,type,x,y\n1,B,1,1\n1,A,5,5\n"
    run = hpcsim.read([saved(text, f"{k}.csv") for k, text in enumerate(texts)])
    assert [run.type_names[k] for k in run.tracks.types] == ["B", "B", "B", "A"]


def test_other_films_stay_apart(saved, tmp_path):
    films = [saved(table(film(k), range(4)), f"film{k}.csv") for k in range(2)]
    stills = [saved("x,y\n" + "".join(f"{x},{y}\n" for x, y in film(k)[0]), f"{k}.csv") for k in range(2)]
    assert len(hpcsim.import_files([*films, *stills], tmp_path / "out").dataset) == 4
    with pytest.raises(InputError, match="not pieces of one film"):
        hpcsim.read(films)


def test_the_user_decides_where_only_the_frame_numbers_go_on(saved, tmp_path):
    files = [saved(table(film(k), range(4 * k, 4 * k + 4)), f"{k}.csv") for k in range(2)]
    with pytest.raises(InputError, match="--join.*--no-join"):
        hpcsim.import_files(files, tmp_path / "out")
    for join, runs in ((True, 1), (False, 2)):
        assert len(hpcsim.import_files(files, tmp_path / str(join), join=join).dataset) == runs


def test_many_films_in_pieces_each_find_their_own(saved, tmp_path):
    files = [
        saved(table(film(k), range(t, t + 4)), f"well{k}/from{t}.csv") for k in range(70) for t in (0, 4)
    ]
    assert [run.frames for run in hpcsim.import_files(files, tmp_path / "out").dataset] == [8] * 70
