"""Studies with a tolerance: their first round, the decisions of later ones, and stopping and resuming."""

import shutil
import subprocess
import sys

import launch
import numpy as np
import pytest
from scipy.special import expit

import hpcsim
import mlrun
from hpcsim import study
from hpcsim.errors import InputError
from hpcsim.observables.settling import settling_frames
from hpcsim.trajectory import ArrayRun
from mlrun import results
from mlrun.phases import change
from mlrun.phases.sweeps import sweeps_along
from mlrun.refinement import judging
from mlrun.refinement.lines import Effort, first_lines, halfway
from mlrun.refinement.trial import Evidence
from mlrun.representations.invariants import Description, columns

STUDY = """
[model]
kind = "yukawa"
n = 100
[[sweep]]
gamma = { from = 60, to = 600 }
[run]
frames = 40
[melting]
tolerance = 0.08
compare = []
criterion = false
epochs = 1
"""


def test_a_bare_range_starts_as_a_coarse_grid_and_needs_no_run_table():
    found = study.parse(STUDY.replace("[run]\nframes = 40", ""))
    assert [model.gamma for model in found.points] == pytest.approx(np.geomspace(60, 600, 9), rel=0.02)
    assert (found.melting.along, found.run.equilibrate, found.run.frame_interval) == ("gamma", 0, 0.2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tolerance = 0.08", "", "only with .melting. tolerance"),
        ("gamma = {", "n = {", "cannot refine n"),
        ("to = 600", "to = 60", "is empty"),
    ],
)
def test_what_cannot_be_refined_is_refused(old, new, message):
    with pytest.raises(InputError, match=message):
        study.parse(
            STUDY.replace(old, new).replace("[run]", "[run]\nequilibrate = 0.0\nframe_interval = 1.0")
        )


def test_runs_too_short_to_halve_are_lengthened():
    (line,) = first_lines(study.parse(STUDY.replace("frames = 40", "frames = 12")), ["gamma"])
    assert {run.frames for _, run in line.asked()} == {40}


@pytest.mark.parametrize("seed", range(20))
def test_a_new_point_lies_well_inside_its_gap(seed):
    random = np.random.default_rng(seed)
    low = random.choice([-1, 1]) * 10 ** random.uniform(-6, 6)
    gap = abs(low) * 10 ** random.uniform(-4, 0)
    assert low + 0.3 * gap < halfway(low, low + gap) < low + 0.7 * gap


def test_the_settling_time_follows_the_relaxation():
    noise = np.random.default_rng(0).normal(0, 0.02, 1000)
    quick, slow = (settling_frames(np.exp(-np.arange(1000) / time) + noise) for time in (5, 70))
    assert quick <= 200 and 300 <= slow <= 500


def surveyed(line, order, share=1, noise=0.1, seed=0):
    """A made-up system whose runs have `order(x, start, frames)` and some noise, in a `share` of each run."""
    runs, described, random = [], [], np.random.default_rng(seed)
    for x, effort in line.points().items():
        for replica in range(effort.replicas):
            runs.append(ArrayRun(np.zeros((1, 2000, 2)), [1, 1], params={line.along: x}, replica=replica))
            means = np.ones((8, len(hpcsim.structure.INVARIANTS)))
            level = order(x, line.starts[0], share * effort.frames)
            means[:, columns("q6_long")[0]] = level + random.normal(0, noise / np.sqrt(effort.frames), 8)
            described.append(Description(np.arange(8), means, np.empty(0)))
    return change.survey(sweeps_along(runs, line.along)[0], described, {})


def rounds(order, tolerance=0.02, noise=0.1, text=STUDY):
    """The loop on such a system."""
    planned, random = study.parse(text), np.random.default_rng(0)
    (line,) = first_lines(planned, planned.melting.directions)
    for _ in range(40):
        levels = {
            (start, x): {"orientational order": order(x, start, effort.frames)}
            for (start, x), effort in line.efforts.items()
        }
        evidence = Evidence(*(surveyed(line, order, share, noise, random) for share in (1, 0.5)), levels)
        (survey,), (following,) = judging.judge_all([line], [evidence], [line.along], tolerance)
        if following == line:
            return survey, line
        line = following
    pytest.fail("the rounds do not end")


def test_points_are_added_only_near_the_transition():
    survey, line = rounds(lambda x, *_: 0.1 + 0.7 * expit((x - 237) / 3))
    (found,) = survey.transitions()
    assert found.converged and found.starts == "agree" and found.low < 237 < found.high < found.low * 1.041
    assert len(line.points()) <= 9 + 7 and all(170 < x < 330 for x in line.points("random"))


def test_runs_are_lengthened_until_slow_starts_meet():
    def order(x, start, frames):
        return 0.1 + 0.7 * expit(
            (x - 237 - (-1 if start == "lattice" else 1) * 40 * np.exp(-frames / 60)) / 5
        )

    survey, line = rounds(order)
    (found,) = survey.transitions()
    assert found.converged and found.low < 237 < found.high
    lengths = [effort.frames for effort in line.points().values()]
    assert max(lengths) >= 160 and lengths[0] == lengths[-1] == 40


def test_a_lattice_that_lasts_long_just_below_the_transition_is_waited_for():
    def order(x, start, frames):
        return 0.1 + 0.7 * (x > (228 if start == "lattice" and frames < 600 else 238))

    (found,) = rounds(order)[0].transitions()
    assert found.converged and found.starts == "agree" and found.low < 238 < found.high


def test_a_start_that_stays_only_partly_ordered_is_overruled_in_the_end():
    def order(x, start, frames):
        return 0.1 + (0.3 if start == "random" else 0.7) * (x > 237)

    (found,) = rounds(order)[0].transitions()
    assert found.converged and found.starts == "half" and found.low < 237 < found.high


def test_the_half_start_decides_where_the_others_never_meet():
    survey, _ = rounds(
        lambda x, start, _: 0.1 + 0.7 * (x > {"lattice": 170, "half": 237, "random": 1e9}[start])
    )
    (found,) = survey.transitions()
    assert found.converged and found.starts == "half" and found.low < 237 < found.high
    assert found.hysteresis == pytest.approx(170, abs=25)


def test_a_range_with_no_transition_is_searched_once_more_and_left():
    survey, line = rounds(lambda x, *_: x / 2000)
    assert not survey.changes and len(line.points()) == 17


@pytest.mark.parametrize("place", [0, 0.03])
def test_a_transition_near_zero_is_placed_to_a_share_of_the_range(place):
    text = STUDY.replace("gamma = { from = 60, to = 600 }", "gamma = 200\nchirality = { from = -4, to = 6 }")
    survey, line = rounds(lambda x, *_: 0.1 + 0.7 * expit((x - place) / 0.02), text=text)
    (found,) = survey.transitions()
    assert found.converged and found.low < place < found.high <= found.low + 2 * 0.02 * 1
    assert max(effort.frames for effort in line.efforts.values()) <= 80


def test_short_runs_far_away_are_lengthened_before_long_ones_are_doubled_again():
    """Where they hide the step in the first halves, no amount of time at the transition can help."""
    (line,) = first_lines(study.parse(STUDY.replace("[run]", '[run]\nstart = "half"')), ["gamma"])
    line = line.with_effort(range(228, 248, 4), Effort(2, 32 * 40))
    whole, halves = surveyed(line, lambda x, *_: 0.1 + 0.7 * (x > 237)), surveyed(line, lambda *_: 0.1)
    lengths = []
    for _ in range(2):
        (survey,), (line,) = judging.judge_all([line], [Evidence(whole, halves, {})], ["gamma"], 0.02)
        assert not survey.changes[0].converged
        frames = [effort.frames for effort in line.efforts.values()]
        lengths.append((min(frames) // 40, max(frames) // 40))
    assert lengths == [(8, 32), (8, 64)]


def test_a_peak_that_is_many_tolerances_wide_is_placed_within_one():
    (found,) = rounds(lambda x, *_: 0.1 + 0.7 * expit(np.log(x / 190) / 0.04), 0.005)[0].transitions()
    assert found.converged and found.value == pytest.approx(190, rel=0.005)


def test_many_close_points_inside_a_step_do_not_hide_it():
    (line,) = first_lines(study.parse(STUDY), ["gamma"])
    line = line.with_effort(np.arange(220, 253), line.base)
    (found,) = surveyed(line, lambda x, *_: 0.1 + 0.7 * expit((x - 237) / 12)).transitions()
    assert 225 < found.value < 249


def test_a_transition_that_the_first_halves_lack_is_not_taken_for_another_that_has_moved():
    def order(x, start, frames):
        return 0.1 + 0.4 * (x > 150) + 0.4 * (x > 330 and frames >= 40)

    (line,) = first_lines(study.parse(STUDY.replace("[run]", '[run]\nstart = "half"')), ["gamma"])
    line = line.with_effort(range(60, 600, 20), line.base)
    whole, halves = (surveyed(line, order, share) for share in (1, 0.5))
    assert (len(whole.changes), len(halves.changes)) == (2, 1)
    (survey,), _ = judging.judge_all([line], [Evidence(whole, halves, {})], ["gamma"], 0.1)
    first, second = survey.transitions()
    assert first.converged and not second.converged and 320 <= second.low < second.high <= 340


def test_a_search_for_a_transition_that_has_faded_keeps_to_the_longest_runs():
    (line,) = first_lines(study.parse(STUDY), ["gamma"])
    scattered = surveyed(line, lambda *_: 0.5, noise=20)
    line = line.with_effort(list(line.points())[3:5], Effort(2, 256 * 40))
    _, (following,) = judging.judge_all([line], [Evidence(scattered, scattered, {})], ["gamma"], 0.02)
    assert {effort.frames for effort in following.efforts.values()} == {80, 256 * 40}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refined")
    (folder / "study.toml").write_text(STUDY)
    return folder, mlrun.run(folder / "study.toml", folder / "out", "cpu")["melting"]


def test_a_real_range_converges(unbroken):
    (found,), progress = unbroken[1]["transitions"], unbroken[1]["refinement"]
    assert found["converged"] and found["starts"] == "agree" and progress["finished"]
    assert found["high"] - found["low"] <= 2 * 0.08 * found["value"] * 1.05 and 170 < found["value"] < 230
    assert mlrun.learn(unbroken[0] / "out", "cpu")["melting"]["transitions"] == [found]


def test_score_reads_the_settled_runs(unbroken):
    (own,) = mlrun.score(unbroken[0] / "out", lambda run: run.times[0])
    assert min(own["curves"][0]["values"]) > 0.2 * 4  # A tenth of 40 frames, or more, was dropped.


def test_a_study_that_needs_no_new_run_is_still_the_one_that_counts(unbroken, tmp_path):
    folder = shutil.copytree(unbroken[0] / "out", tmp_path / "out")
    found = mlrun.run(study.parse(STUDY.replace("compare = []", 'compare = ["psi6"]')), folder, "cpu")[
        "melting"
    ]
    assert found["refinement"] == unbroken[1]["refinement"] and found["evaluation"][0]["name"] == "psi6"


KILLED = """
import importlib, itertools, os, signal, sys
import mlrun
from mlrun.refinement import rounds

module, name, turn = sys.argv[3].split(":")
module, calls = importlib.import_module(module), itertools.count(1)
original = getattr(module, name)

def dying(*arguments, **keywords):
    if next(calls) == int(turn):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments, **keywords)

setattr(module, name, dying)
mlrun.run(sys.argv[1], sys.argv[2], "cpu")
"""


def test_kills_in_every_stage_and_other_ranks_change_nothing(unbroken, tmp_path):
    source, expected = unbroken[0] / "study.toml", unbroken[1]
    stages = (
        "hpcsim.store.writer:write_commit:9",  # in the first round's simulation
        "mlrun.representations.invariants:_describe:5",  # while it is described
        "hpcsim.sweep.simulation:advance:1",  # with the second round laid out
        "mlrun.refinement.rounds:judge_all:2",  # before that round is judged
        "mlrun.phases.confusion:describe:1",  # while it learns from the last round
    )
    for stage in stages:
        done = subprocess.run([sys.executable, "-c", KILLED, source, tmp_path, stage], capture_output=True)
        assert done.returncode == -9, (stage, done.stderr.decode())
    done = launch.run(2, "-m", "hpcsim", "run", str(source), "-o", str(tmp_path), "--device", "cpu")
    assert done.returncode == 0, done.stderr
    found = results.read(tmp_path)["melting"]
    assert (found["transitions"], found["refinement"]) == (expected["transitions"], expected["refinement"])


def test_a_budget_stops_with_a_wider_interval_and_the_same_call_carries_on(unbroken, tmp_path):
    brief, (expected,) = study.parse(STUDY + "budget = 1e-9"), unbroken[1]["transitions"]
    first = mlrun.run(brief, tmp_path, "cpu")["melting"]
    (found,) = first["transitions"]
    assert (
        not (found["converged"] or first["refinement"]["finished"])
        and "carries on" in first["sweeps"][0]["advice"]
    )
    assert found["high"] - found["low"] > expected["high"] - expected["low"]
    for _ in range(unbroken[1]["refinement"]["rounds"] - 1):
        refined = mlrun.refine(brief, tmp_path, "cpu")
    assert refined.progress.finished and refined.surveys[0].transitions()[0].model_dump() == expected
