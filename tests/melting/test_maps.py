"""Maps over two parameters: made-up systems whose regions are known, and a small real one."""

import numpy as np
import pytest
import synthetic_phases as made_up
from matplotlib.path import Path
from scipy.special import expit

import hpcsim
import mlrun
from hpcsim import study
from hpcsim.errors import InputError
from hpcsim.trajectory import ArrayRun
from mlrun import phases
from mlrun.phases import change
from mlrun.phases.maps.borders import borders
from mlrun.phases.maps.mesh import meshes
from mlrun.phases.sweeps import sweeps_along
from mlrun.refinement.judging import judge_all
from mlrun.refinement.lines import first_lines
from mlrun.refinement.trial import Evidence
from mlrun.representations.invariants import Description, columns

ALONG = ["gamma", "f"]
STUDY = """
[model]
kind = "yukawa"
n = 100
[[sweep]]
gamma = { from = 100, to = 200 }
f = { from = 10, to = 20 }
[melting]
tolerance = 0.01
"""


def rounds(order, contrast=lambda x, y: 0, text=STUDY, along=ALONG):
    """The loop on a made-up system, whose orientational order and density contrast are these functions."""
    lines, random = first_lines(study.parse(text), along), np.random.default_rng(0)
    positions = np.zeros((1, 2000, 2))

    def evidence(line):
        runs, described = [], []
        for x, effort in line.points().items():
            point = {name: line.params.get(name, x) for name in along}
            for replica in range(effort.replicas):
                runs.append(ArrayRun(positions, [1, 1], params=point, replica=replica))
                means = np.ones((8, len(hpcsim.structure.INVARIANTS)))
                levels = [order(*point.values()), 0.1 + contrast(*point.values())]
                means[:, columns("q6_long", "density_long")] = levels + random.normal(0, 0.003, (8, 2))
                described.append(Description(np.arange(8), means, np.empty(0)))
        (sweep,) = sweeps_along(runs, line.along)
        sweep.where.update({name: line.params[name] for name in along if name != line.along})
        survey = change.survey(sweep, described, {})
        at = {
            x: {name: curve.mean[k] for name, curve in survey.curves.items()}
            for k, x in enumerate(sweep.points)
        }
        return Evidence(survey, survey, {("random", x): levels for x, levels in at.items()})

    seen = {}
    for _ in range(30):
        seen |= {repr(line): evidence(line) for line in lines if repr(line) not in seen}
        surveys, following = judge_all(lines, [seen[repr(line)] for line in lines], along, 0.01)
        if following == lines:
            (mesh,) = meshes(surveys, along)
            return mesh, borders(mesh)
        lines = following
    pytest.fail("the rounds do not end")


def misplaced(border, is_high):
    """The share of the map that the border puts on the wrong side."""
    points = np.random.default_rng(1).uniform([100, 10], [200, 20], (4000, 2))
    inside = np.any([Path(polygon).contains_points(points) for polygon in border.area], axis=0)
    return np.mean(inside != is_high(*points.T))


def radius(x, y):
    return np.hypot((x - 147) / 100, (y - 14.6) / 10)


def test_an_island_gets_a_closed_line_and_each_stretch_is_refined_by_the_sweeps_across_it():
    _, (border,) = rounds(lambda x, y: 0.1 + 0.7 * expit((0.27 - radius(x, y)) / 0.005))
    (path,) = border.paths
    assert path[0] is path[-1] and misplaced(border, lambda x, y: radius(x, y) < 0.27) < 0.02
    refined = [passage for passage in path if not passage.change.grazing]
    assert {passage.track.axis for passage in refined} == {0, 1}
    for passage in refined:
        outside, inside = (radius(*end) for end in passage.band)
        assert passage.change.converged and inside - 0.002 < 0.27 < outside + 0.002


def test_sweeps_are_added_only_where_a_line_bends():
    def edge(y):
        return 126.5 + 10 * np.exp(-((y - 15) ** 2) / 0.5)

    mesh, (border,) = rounds(lambda x, y: 0.1 + 0.7 * expit((x - edge(y)) / 0.5))
    straight, _ = rounds(lambda x, y: 0.1 + 0.7 * expit((x - 100 - 3 * y) / 0.5))
    added = np.setdiff1d(mesh.values[1], straight.values[1])
    assert straight.shape == (9, 9) and len(added) and np.all(np.abs(added - 15) < 3)
    assert misplaced(border, lambda x, y: x > edge(y)) < 0.015


def test_two_steps_of_one_measure_and_a_line_across_them_are_three_lines():
    _, (contrast, lower, upper) = rounds(
        lambda x, y: 0.05 + 0.4 * expit((x - 131) / 0.5) + 0.4 * expit((x - 168) / 0.5),
        lambda x, y: 0.3 * expit((y - 15.6) / 0.05),
    )
    assert misplaced(contrast, lambda x, y: y > 15.6) < 0.015
    assert misplaced(lower, lambda x, y: x > 131) < 0.015 and misplaced(upper, lambda x, y: x > 168) < 0.015


def test_beyond_a_critical_point_a_line_claims_no_step():
    border = rounds(lambda x, y: 0.1 + 0.7 * expit((x - 145) / (1 if y > 15 else 80)))[1][-1]
    for passage in border.paths[0]:
        assert (passage.change is None) == (passage.point[1] <= 15)


@pytest.mark.parametrize("least", [0.05, 0.55])
def test_a_map_of_one_phase_has_no_line(least):
    assert not rounds(lambda x, y: least + (x + 10 * y - 200) / 500)[1]


def test_a_crystal_at_the_very_edge_gets_a_line_that_claims_no_step():
    _, (border,) = rounds(lambda x, y: 0.1 + 0.6 * np.exp((x - 200) / 15))
    assert misplaced(border, lambda x, y: x > 193.9) < 0.01
    assert not any(passage.change for passage in border.paths[0])


def test_a_line_through_a_parameter_of_zero_converges():
    text = STUDY.replace("f = { from = 10, to = 20 }", "chirality = { from = -5, to = 5 }")
    mesh, (border,) = rounds(
        lambda x, y: 0.1 + 0.7 * (y > (x - 150) / 300), text=text, along=["gamma", "chirality"]
    )
    assert mesh.shape == (9, 9) and max(len(track.survey.sweep.points) for track in mesh.every_track()) < 25
    for passage in border.paths[0]:
        x, y = passage.point
        assert passage.track.axis == 0 or (passage.change.converged and abs(y - (x - 150) / 300) < 0.01)


def test_no_line_is_drawn_in_a_corner_that_the_grid_leaves_out():
    block = (
        "[[sweep]]\ngamma = {{ from = 100, to = {}, step = 10 }}\nf = {{ from = {}, to = {}, step = 1 }}\n"
    )
    text = STUDY[: STUDY.index("[[sweep]]")] + block.format(200, 10, 14) + block.format(140, 15, 20)
    text += '[melting]\ntolerance = 0.01\nalong = ["gamma", "f"]'
    _, (border,) = rounds(lambda x, y: 0.1 + 0.7 * expit((x - 82 - 5 * y) / 0.4), text=text)
    assert misplaced(border, lambda x, y: (x > 82 + 5 * y) & (y < 14)) < 0.01


@pytest.mark.parametrize(
    "distance",
    [lambda x, y: (x - 147) * (y - 15.3) / 2.5, lambda x, y: 7 - abs(x - 10 * y)],
    ids=["saddle", "diagonal band"],
)
def test_lines_that_nearly_touch_keep_their_sides(distance):
    _, (border,) = rounds(lambda x, y: 0.1 + 0.7 * expit(distance(x, y) / 0.4))
    assert len(border.paths) == 2 and misplaced(border, lambda x, y: distance(x, y) > 0) < 0.025


def test_frames_on_a_fixed_grid_give_named_regions_with_a_snapshot_each():
    def phase(x, y):
        return made_up.crystal if x > 4 else made_up.stripe if y > 3 else made_up.gas

    rows = (made_up.sweep([phase(x, y) for x in range(1, 8)], frames=12, seed=y, y=y) for y in range(1, 7))
    found = phases.learn([run for row in rows for run in row], made_up.settings(along=["x", "y"], epochs=1))
    (diagram,) = found.maps
    for region, snapshot in zip(diagram.regions, found.snapshots, strict=True):
        (kind,) = {phase(*point) for point in region.points}
        assert (kind is made_up.crystal) == region.name.endswith("crystal")
        assert (kind is made_up.stripe) == (region.name == "clustered fluid")
        assert (snapshot.phase, snapshot.value, snapshot.where["y"]) == (region.name, *region.typical)
    assert len(diagram.regions) == 3 and {each.along for each in found.transitions} == {"x", "y"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tolerance", 'along = "f"\ntolerance', "refines f, and this study has no step for gamma and f"),
        ("[melting]", "density = { from = 1, to = 2 }\n[melting]", "one or two parameters"),
        ("tolerance", 'along = ["f", "f"]\ntolerance', "two different ones"),
        (
            "{ from = 10, to = 20 }\n[melting]",
            '[1, 2]\n[melting]\nalong = ["gamma", "f"]',
            "4 or more values of f",
        ),
    ],
)
def test_what_cannot_be_mapped_is_refused_before_any_work(old, new, message):
    with pytest.raises(InputError, match=message):
        hpcsim.plan(study.parse(STUDY.replace(old, new)), trial=False)


def test_a_real_map_reaches_its_report(tmp_path):
    text = """
    [model]
    kind = "yukawa"
    n = 36
    [[sweep]]
    gamma = [30, 60, 110, 300, 450, 600]
    f = [0, 0.5, 1, 1.5]
    [run]
    frames = 12
    frame_interval = 0.1
    [melting]
    along = ["gamma", "f"]
    tolerance = 0.3
    compare = []
    criterion = false
    epochs = 1
    """
    found = mlrun.run(study.parse(text), tmp_path, "cpu")["melting"]
    fluid, crystal = found["maps"][0]["regions"]
    assert (fluid["name"], crystal["name"]) == ("fluid", "crystal") and found["refinement"]["finished"]
    assert (60, 1) in fluid["points"] and (450, 1) in crystal["points"]
    assert "band on the low side" in (tmp_path / "figures" / "melting-map.csv").read_text()
    assert hpcsim.plan(
        study.parse(text), tmp_path, trial=False
    )  # The added points are no sweeps of their own.
