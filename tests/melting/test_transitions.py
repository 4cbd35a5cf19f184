"""Transitions from order: curves with known steps, made-up phases in 2D and 3D, and what must not matter."""

import numpy as np
import pytest
from scipy.special import expit
from synthetic_phases import crystal, gas, settings, sweep

from hpcsim.trajectory import ArrayRun
from mlrun import phases
from mlrun.phases import change, steps
from mlrun.phases.location import locate
from mlrun.phases.sweeps import sweeps_along
from mlrun.phases.verdict import verdict
from mlrun.representations import invariants

GRID = np.linspace(1, 12, 12)
FCC = np.array([[0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]]) / 2
BCC = np.array([[0, 0, 0], [1, 1, 1]]) / 2


def curve(points, values, replicas=2, scatter=0.01, seed=0):
    """Each run keeps its own offset for good, so its frames say nothing of the scatter."""
    point = np.repeat(np.arange(len(points)), replicas)
    runs = np.asarray(values)[point] + np.random.default_rng(seed).normal(0, scatter, len(point))
    return steps.SweepCurve(np.asarray(points, float), point, np.repeat(runs[:, None], 4, axis=1))


def places(found):
    sure = [step for step in steps.candidates(found, 0.2) if step.evidence >= 1]
    return sorted((locate(found, step) for step in steps.distinct(sure)), key=lambda place: place.value)


@pytest.mark.parametrize("seed", range(12))
def test_a_step_on_a_slope_is_found_on_any_grid(seed):
    random = np.random.default_rng(seed)
    points = np.cumsum(random.uniform(1, 2, random.integers(10, 80)))
    centre, span = points[0] + random.uniform(0.35, 0.65) * np.ptp(points), np.ptp(points)
    values = random.choice([-1, 1]) * (0.5 * expit((points - centre) / span * 40) + 0.1 * points / span)
    (place,) = places(curve(points, values, replicas=1 + seed % 3, seed=seed))
    assert place.value == pytest.approx(centre, abs=1 + span / 50)


def test_every_step_of_a_staircase_and_of_a_hump_is_found():
    points = np.arange(1.0, 21)
    for second in (0.4, -0.4):
        found = places(curve(points, 0.4 * (points > 6) + second * (points > 13)))
        assert [place.value for place in found] == pytest.approx([6.5, 13.5], abs=0.05)


def test_steps_that_crowd_a_short_sweep_do_not_pass_for_each_others_noise():
    found = places(curve(np.arange(1, 11), [0.12, 0.11, 0.14, 0.6, 0.58, 0.93, 0.92, 0.14, 0.15, 0.13]))
    assert 3 < found[0].value < 6 and found[-1].value == pytest.approx(7.5, abs=0.1)


@pytest.mark.parametrize(
    ("points", "values"),
    [
        (GRID, GRID / 12),
        (GRID, (GRID / 12) ** 4),
        (GRID, 1 - np.exp(-GRID / 2)),
        ([1, 2, 3, 4, 10, 11, 12], np.array([1, 2, 3, 4, 10, 11, 12]) / 12),  # a gap in the grid
        (np.geomspace(1e-3, 1e3, 13), 1 - 1 / (1 + np.geomspace(1e-3, 1e3, 13))),  # a crossover over decades
        (GRID, 0.6 * (GRID == 6)),  # one odd point
    ],
)
def test_smooth_change_and_a_lone_point_are_no_steps(points, values):
    assert places(curve(points, values, scatter=0.002)) == []


def test_runs_that_only_scatter_seldom_make_a_step():
    assert sum(bool(places(curve(GRID, 0 * GRID, 1 + seed % 2, 0.1, seed))) for seed in range(300)) <= 3


def test_intervals_hold_the_true_place_and_narrow_with_replicas():
    points, widths = np.linspace(0, 20, 21), []
    for replicas in (1, 4, 16):
        centres = np.random.default_rng(replicas).uniform(9, 11, 60)
        found = [
            places(curve(points, expit(points - c), replicas, 0.04, k))[0] for k, c in enumerate(centres)
        ]
        # 95% of 60 is 57, with a standard error of 1.7.
        assert sum(place.low <= c <= place.high for place, c in zip(found, centres, strict=True)) >= 53
        widths.append(np.mean([place.high - place.low for place in found]))
    assert widths[0] > 1.3 * widths[1] and widths[1] > 1.1 * widths[2]  # The grid sets a floor.


def test_a_jump_may_lie_anywhere_between_its_two_points():
    (place,) = places(curve(GRID, 0.6 * (GRID > 4), replicas=8))
    assert (place.low, place.value, place.high) == pytest.approx((4.025, 4.5, 4.975), abs=0.02)


def learnt(runs, **changes):
    return phases.learn(runs, settings(**changes))


def test_a_re_entrant_sweep_has_two_transitions_and_a_criterion_for_both():
    found = learnt(sweep([gas] * 3 + [crystal] * 4 + [gas] * 3, frames=12), criterion=True, epochs=20)
    assert [each.value for each in found.transitions] == pytest.approx([3.5, 7.5], abs=0.02)
    assert all({"orientational order", "defects"} <= set(each.changes) for each in found.transitions)
    assert found.criterion.curves[0].crossings == pytest.approx([3.5, 7.5], abs=0.1)
    (entry,) = found.confusion
    assert sorted([entry.value, *entry.weaker]) == [each.value for each in found.transitions]


def test_order_changes_across_no_gap_but_a_transitions():
    (found,) = sweeps_along(sweep([gas] * 5 + [crystal] * 5, frames=12), "x")
    survey = change.survey(found, invariants.describe(found.runs, None, "cpu"), {})
    assert "defects" in survey.changes[0].measures
    assert {4} <= {gap for gap in range(9) if survey.changes_across(gap)} <= {3, 4, 5}


def test_the_w_on_particles_is_the_ideal_one():
    (entry,) = learnt(sweep([gas] * 4 + [crystal] * 6, frames=12), epochs=10).confusion
    assert [entry.accuracy[split - 1] for split in (4, 2, 7)] == pytest.approx([1, 0.8, 0.7], abs=0.03)


def test_a_fluid_is_not_sent_towards_the_ideal_gas():
    """Bond order is only noise there, and that noise falls as the particles begin to keep their distance."""
    runs = sweep([gas] * 6, frames=12)
    described = invariants.describe(runs, None, "cpu")
    for run, each in zip(runs, described, strict=True):
        falling = np.array([0.14, 0.14, 0.8]) - 0.01 * run.params["x"]
        each.means[:, invariants.columns("q6_long", "q4_long", "defect")] = falling
    found = verdict(change.survey(sweeps_along(runs, "x")[0], described, {}))
    assert found.answer == "none" and "upper end" in found.summary and min(found.suggest) > 6


def test_no_transition_and_too_few_runs_are_different_answers():
    def warm(jitter):
        return lambda random, frames: crystal(random, frames, jitter)

    (solid,) = learnt(sweep([warm(jitter) for jitter in np.linspace(0.07, 0.02, 6)], frames=12)).sweeps
    assert solid.answer == "none" and max(solid.suggest) < 1  # towards the warm end
    (cut_off,) = learnt(sweep([gas] * 5 + [crystal], frames=12)).sweeps
    assert cut_off.answer == "none" and "upper end" in cut_off.summary and min(cut_off.suggest) > 6

    def either(random, frames):
        return (gas, crystal)[random.integers(2)](random, frames)

    (unsure,) = learnt(sweep([either] * 8, frames=12)).sweeps
    assert unsure.answer == "undecided" and "4 replicas" in unsure.advice


def in_space(basis, jitter, random, frames=10):
    """At density 1. A large jitter leaves a gas."""
    cells = 4 if basis is FCC else 5
    sites = (np.indices((cells,) * 3).reshape(3, -1, 1).T + basis[:, None]).reshape(-1, 3) / cells
    edge = len(sites) ** (1 / 3)
    return (sites * edge + random.normal(0, jitter, (frames, *sites.shape))) % edge, [edge] * 3


def test_gas_bcc_and_fcc_are_three_phases_to_confusion_and_the_probe():
    random, states = np.random.default_rng(0), [(BCC, 1)] * 3 + [(BCC, 0.05)] * 3 + [(FCC, 0.05)] * 3
    runs = [
        ArrayRun(*in_space(*state, random), params={"x": x}, replica=replica, name=f"{x} {replica}")
        for x, state in enumerate(states)
        for replica in range(2)
    ]
    found = learnt(runs, probe=True, compare=None, epochs=10)
    assert [each.value for each in found.transitions] == pytest.approx([2.5, 5.5], abs=0.02)
    assert [each.changes[0] for each in found.transitions] == ["orientational order", "fourfold order"]
    assert [peak.value for peak in found.probe[0].transitions] == pytest.approx([2.5, 5.5], abs=0.2)
    assert [(each.name, each.best.score) for each in found.evaluation] == [("q6", found.ceiling)]


def test_species_that_demix_are_a_transition():
    random, runs = np.random.default_rng(0), []
    for run in sweep([crystal] * 6, frames=12):
        types = np.arange(run.n) >= run.n / 2
        types = types if run.params["x"] > 3 else random.permutation(types)
        runs.append(ArrayRun(run.positions[:], run.box, types=types, params=run.params, replica=run.replica))
    (found,) = learnt(runs).transitions
    assert (found.value, found.changes) == (pytest.approx(3.5, abs=0.05), ["mixing"])


@pytest.mark.parametrize("seed", range(4))
def test_turning_shifting_rescaling_and_relabelling_change_no_answer(seed):
    """A periodic box turns by right angles only. An open field turns by any angle, in a new window."""
    random, periodic = np.random.default_rng(seed), seed % 2 == 0
    sites = np.indices((14, 14)).reshape(2, -1).T * [1, 0.866]
    sites[1::2, 0] += 0.5
    box, angle = np.array([14, 14 * 0.866]), np.pi / 2 if periodic else random.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    unit, order, shift = (
        10 ** random.uniform(-6, 3),
        random.permutation(len(sites)),
        random.uniform(20, 30, 2),
    )
    new_box = unit * (box[::-1] if periodic else np.array([60.0, 60]))

    plain, changed = [], []
    for x, jitter in enumerate([0.4, 0.37, 0.34, 0.2, 0.09, 0.07, 0.06]):
        for replica in range(2):
            frames = (sites + 0.3 + random.normal(0, jitter, (12, *sites.shape))) % box
            moved = (frames @ turn + shift)[:, order] * unit % new_box
            about = {"params": {"x": x}, "replica": replica, "periodic": periodic}
            plain.append(ArrayRun(frames, box, **about))
            changed.append(ArrayRun(moved, new_box, **about))
    one, other = (learnt(runs, criterion=True) for runs in (plain, changed))
    (before,), (after,) = one.transitions, other.transitions
    assert (after.value, after.low, after.high) == pytest.approx(
        (before.value, before.low, before.high), abs=1e-3
    )
    assert after.changes == before.changes
    assert other.confusion[0].accuracy == pytest.approx(one.confusion[0].accuracy, abs=5e-3)
    curves = [found.criterion.curves[0].confidence_high for found in (one, other)]
    assert curves[1] == pytest.approx(curves[0], abs=5e-3)
