import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_mixtures import lattice, made_up
from scipy.spatial import Voronoi

from hpcsim import structure
from hpcsim.trajectory import ArrayRun
from mlrun.activity import sampling
from mlrun.activity.extraction import RunRows, gather
from mlrun.representations.surroundings import neighborhood, pseudo_static
from mlrun.representations.surroundings.sets import FeatureSet, columns_of
from mlrun.representations.surroundings.snapshots import Describer


def described(part, positions, box, types, device, periodic=True):
    everyone = np.ones((1, len(positions)), bool)
    return Describer.on([positions], box[None], periodic, device).describe(
        part, positions[None], box[None], types, everyone
    )


def extracted(run, features, cache, device, rows=200):
    return gather([RunRows(run, rows, rows, True, cache, device)], features)


@given(st.integers(0, 2**32), st.integers(2, 40))
def test_pseudo_static_statistics_are_numpys_in_any_order(seed, frames):
    rng = np.random.default_rng(seed)
    series = rng.normal(size=(3, frames, 11)).astype(np.float32)
    series[..., -1] = [[0], [1], [0]]
    shape = series[..., :-1].astype(float)
    expected = [
        shape.mean(1),
        shape.std(1),
        *np.percentile(shape, [5, 25, 50, 75, 95], axis=1),
        series[:, 0, -1:],
    ]
    found = pseudo_static.statistics(series)
    assert found.shape[1] == len(columns_of("pseudo-static")) == 71
    assert found == pytest.approx(np.concatenate(expected, axis=1), abs=1e-6)
    assert np.array_equal(found, pseudo_static.statistics(series[:, rng.permutation(frames)]))


@given(st.integers(0, 2**32), st.integers(1, 50), st.integers(1, 12), st.integers(1, 3000), st.floats(0, 1))
def test_samples_are_balanced_within_each_frame_and_species(seed, frames, window, pairs, fraction):
    rng = np.random.default_rng(seed)
    active, types = rng.random(200) < fraction, rng.integers(0, 3, 200)
    run = ArrayRun(np.zeros((frames, 200, 2)), [1, 1], active=active)
    sample = sampling.balanced(run, types, window, pairs, rng)
    excess = np.zeros((frames, 3))
    np.add.at(excess, (sample.frame, types[sample.particle]), np.where(active[sample.particle], 1, -1))
    assert not excess.any()
    assert len(set(zip(sample.frame, sample.particle, strict=True))) == len(sample.frame) <= 2 * pairs
    assert (sample.frame + window <= frames).all()
    assert bool(len(sample.frame)) == (frames >= window and sampling.matched(active, types).any())


def test_neighborhood_features_match_loops_over_qhulls_cells(device):
    run = made_up(0, frames=1)
    positions, n = run.positions[0], run.n
    images = np.concatenate([positions + run.box * (a, b) for a in (0, -1, 1) for b in (0, -1, 1)])
    diagram, bonds = Voronoi(images), [[] for _ in range(n)]
    for pair, ends in zip(diagram.ridge_points, diagram.ridge_vertices, strict=True):
        for i, j in (pair, pair[::-1]):
            if i < n:
                face = np.linalg.norm(np.subtract(*diagram.vertices[ends]))
                bonds[i].append((j % n, images[j] - images[i], face))
    lengths = {0: [], 1: [], 2: []}
    for i in range(n):
        for j, vector, _ in bonds[i]:
            lengths[run.types[i] + run.types[j]].append(np.linalg.norm(vector))
    contact = {pair: sorted(values)[len(values) // 10] for pair, values in lengths.items()}
    load, push = np.zeros(n), np.zeros((n, 2))
    for i in range(n):
        for j, vector, _ in bonds[i]:
            strength = (contact[run.types[i] + run.types[j]] / np.linalg.norm(vector)) ** 13
            load[i] += strength
            push[i] -= strength * vector / np.linalg.norm(vector)

    def near(values):
        return np.array([np.average([values[b[0]] for b in own], 0, [b[2] for b in own]) for own in bonds])

    size = np.linalg.norm(push, axis=1)
    cluster = push + [sum(push[b[0]] for b in own) for own in bonds]
    expected = {
        "load": load,
        "push": size,
        "near_load": near(load),
        "push_less_near": np.linalg.norm(push - near(push), axis=1),
        "far_push_along_push": (near(near(push)) * push).sum(axis=1) / size,
        "cluster_push": np.linalg.norm(cluster, axis=1),
        "near_push_max": [max(size[b[0]] for b in own) for own in bonds],
    }
    found = dict(
        zip(
            neighborhood.COLUMNS,
            described("neighborhood", positions, run.box, run.types, device).T,
            strict=True,
        )
    )
    for name, values in expected.items():
        assert found[name] == pytest.approx(np.array(values), rel=1e-3, abs=2e-3), name


def test_a_perfect_lattice_has_load_and_no_push(device):
    sites, box = lattice()
    x = described("neighborhood", sites, box, np.zeros(len(sites), int), device)
    assert x[:, neighborhood.COLUMNS.index("load")] == pytest.approx(6, abs=1e-3)
    assert x[:, neighborhood.COLUMNS.index("push")] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("part", ["voronoi", "neighborhood", "shells"])
def test_features_ignore_units_orientation_and_numbering(part, device):
    run = made_up(1, frames=1)
    order = np.random.default_rng(0).permutation(run.n)
    moved = ((run.positions[0] + 3.3) % run.box)[order, ::-1] * 37.0
    before = described(part, run.positions[0], run.box, run.types, device)
    after = described(part, moved, run.box[::-1] * 37.0, run.types[order], device)
    np.testing.assert_allclose(after, before[order], rtol=2e-3, atol=2e-3)


def test_an_open_window_that_is_part_empty_takes_its_scale_from_its_cells(device):
    run = made_up(2, frames=1)
    inside = np.linalg.norm(run.positions[0] - run.box / 2, axis=1) < 6.5
    whole = described("voronoi", run.positions[0], run.box, run.types, device)[inside]
    disc = described("voronoi", run.positions[0][inside] * 9, run.box * 9, run.types[inside], device, False)
    kept = ~np.isnan(disc[:, 1])
    assert 60 < kept.sum() < inside.sum()
    assert np.median(disc[kept, 1] / whole[kept, 1]) == pytest.approx(1, abs=0.02)


def test_rows_hold_the_features_of_the_frames_and_particles_that_they_name(tmp_path, device):
    run = made_up(3)
    scale = (run.n / run.box.prod() / 1.2) ** 0.5
    cells = structure.voronoi(run.positions[:] * scale, run.box * scale, run.types, device=device).table
    rows = extracted(run, FeatureSet("voronoi"), tmp_path, device)
    assert len(rows) == 192 == 2 * rows.active.sum()
    assert np.array_equal(rows.active, run.active[rows.particle])
    np.testing.assert_allclose(rows.x, cells[rows.frame, rows.particle], atol=1e-5)

    rows = extracted(run, FeatureSet("pseudo-static", frames=8), tmp_path, device)
    volumes = [cells[k : k + 8, i, 1].mean() for k, i in zip(rows.frame, rows.particle, strict=True)]
    assert rows.x[:, columns_of("pseudo-static").index("volume_mean")] == pytest.approx(volumes, abs=1e-5)


def test_rows_at_an_open_edge_or_absent_are_dropped(tmp_path, device):
    run = made_up(4)
    positions = run.positions[:].copy()
    positions[::2, np.flatnonzero(run.active)[0]] = np.nan
    window = ArrayRun(positions, run.box, types=run.types, active=run.active, periodic=False)
    rows = extracted(window, FeatureSet("neighborhood"), tmp_path, device, rows=10_000)
    places = positions[rows.frame, rows.particle]
    assert 100 < len(rows) == 2 * rows.active.sum() and np.isfinite(rows.x).all()
    assert (np.minimum(places, run.box - places) > 2).all()


def test_short_tracks_are_sampled_and_counted_where_they_are():
    positions = np.full((10, 110, 2), np.nan)
    positions[:, :10] = 1.0  # ten active particles throughout, and ten other passive ones in each frame
    positions[np.arange(100) // 10, 10 + np.arange(100)] = 1.0
    run = ArrayRun(positions, [2, 2], active=np.arange(110) < 10, periodic=False)
    sample = sampling.balanced(run, run.types, 1, 1000, np.random.default_rng(0))
    assert len(sample.frame) == 200 and np.isfinite(positions[sample.frame, sample.particle]).all()
    assert sampling.base_rate(run) == 0.5


def test_the_cache_serves_only_the_same_data_and_mends_itself(tmp_path, device, monkeypatch):
    calls, describe, features = [], Describer.describe, FeatureSet("voronoi")
    monkeypatch.setattr(Describer, "describe", lambda *arguments: calls.append(1) or describe(*arguments))
    first = extracted(made_up(5), features, tmp_path, device)
    assert np.array_equal(extracted(made_up(5), features, tmp_path, device).x, first.x) and len(calls) == 1

    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:500])
    assert np.array_equal(extracted(made_up(5), features, tmp_path, device).x, first.x) and len(calls) == 2

    other = made_up(5, frozen=True)  # the same name and parameters
    assert not np.array_equal(extracted(other, features, tmp_path, device).x, first.x)
    assert list(tmp_path.iterdir()) == [path]
