"""What a user is told about a sweep: the numbers, the advice, and where a criterion answers."""

import numpy as np
import pytest
from synthetic_phases import BOX, crystal, gas, settings, sweep

import mlrun
from hpcsim.errors import InputError
from hpcsim.trajectory import ArrayRun
from mlrun import phases
from mlrun.phases import wording
from mlrun.phases.criterion.saved import FOLDER
from mlrun.phases.direction import note_on_choice
from mlrun.report import melting as report


def learnt(runs, out=None, **changes):
    return phases.learn(runs, settings(**changes), out)


def warm(jitter):
    return lambda random, frames: crystal(random, frames, jitter)


def test_a_narrow_range_far_from_zero_keeps_its_digits():
    runs = sweep([gas] * 3 + [crystal] * 3, 100_000 + np.arange(6) / 2, frames=12)
    found = learnt(runs, criterion=True)
    lines = "\n".join(wording.summary(found))
    assert "x = 100001.25 (100001.01 to 100001.49)" in lines and "add x = 100001.25" in lines
    assert "1e+05" not in lines + found.confusion[0].summary + report.chapter(found).findings[0]


def test_a_sweep_that_starts_at_zero_still_gets_advice():
    (verdict,) = learnt(sweep(list(map(warm, np.linspace(0.07, 0.02, 6))), range(6), frames=12)).sweeps
    assert verdict.answer == "none" and "below x = 0" in verdict.advice and not verdict.suggest


def test_a_crystal_is_sent_towards_its_warm_end_whatever_its_frozen_defects():
    def with_a_vacancy(random, frames):
        positions = crystal(random, frames, 0.01)
        positions[:, :3] += random.normal(0, 0.001, 2) + [0.45, 0.1]
        return positions

    runs = sweep([*map(warm, np.linspace(0.07, 0.05, 5)), *[with_a_vacancy] * 3], frames=12)
    (verdict,) = learnt(runs).sweeps
    order = verdict.order["orientational order"].values
    assert order[-1] < order[0] and verdict.answer == "none"
    assert max(verdict.suggest) < 1


def test_a_range_that_holds_both_phases_but_no_step_is_refined_and_not_extended():
    (verdict,) = learnt(sweep(list(map(warm, [0.2, 0.15, 0.115, 0.085, 0.055, 0.02])), frames=12)).sweeps
    order = verdict.order["orientational order"].values
    assert verdict.answer == "none" and order[0] < 0.3 and order[-1] > 0.9
    assert verdict.suggest and all(1 < point < 6 for point in verdict.suggest)


def test_a_jagged_curve_on_which_replicas_agree_needs_points_and_not_replicas():
    runs = sweep([gas] * 3 + [warm(0.12)] * 2 + [crystal] * 2 + [warm(0.23)] * 3, frames=12)
    (verdict,) = learnt(runs).sweeps
    assert verdict.answer == "found" or (7.5 in verdict.suggest and "replicas" not in verdict.advice)


def test_species_that_do_not_tell_the_phases_apart_do_not_limit_the_criterion(tmp_path):
    plain = sweep([gas] * 3 + [crystal] * 3, frames=12)
    mixed = [
        ArrayRun(run.positions[:], BOX, types=np.random.default_rng(k).permutation(run.n) % 2,
                 params=run.params, replica=run.replica)
        for k, run in enumerate(plain)
    ]  # fmt: skip
    learnt(mixed, tmp_path, criterion=True, epochs=20)
    assert mlrun.predict(tmp_path / FOLDER, plain[-1]).probability.min() > 0.9


def test_a_criterion_for_separation_does_not_call_a_uniform_crystal_separated(tmp_path):
    box, sites = np.array([36, 36 * 0.866]), np.indices((18, 18)).reshape(2, -1).T * [1, 0.866]
    sites[1::2, 0] += 0.5

    def run(x, replica):
        random = np.random.default_rng([x, replica])
        frames = random.random((10, 400, 2)) * box
        if x > 3:  # Most particles gather in a crystal, and a gas is left beside it.
            frames[:, :324] = sites + random.normal(0, 0.05, (10, 324, 2))
            frames[:, 324:, 0] = 19 + frames[:, 324:, 0] * 16 / 36
        return ArrayRun(frames % box, box, params={"x": x}, replica=replica)

    found = learnt([run(x, k) for x in range(1, 7) for k in range(2)], tmp_path, criterion=True, epochs=20)
    assert found.phases == ["uniform", "separated"]
    assert mlrun.predict(tmp_path / FOLDER, run(9, 0)).probability.min() > 0.9
    uniform = (sites + np.random.default_rng(0).normal(0, 0.07, (4, 324, 2))) % (box / 2)
    assert not (mlrun.predict(tmp_path / FOLDER, ArrayRun(uniform, box / 2)).probability > 0.5).any()


def test_the_criterion_learns_a_phase_that_comes_back_as_that_phase():
    runs = sweep([gas] * 3 + [crystal] * 4 + [warm(0.3)] * 3, frames=12)
    found = learnt(runs, criterion=True, epochs=20)
    assert len(found.transitions) == 2
    assert found.criterion.frames == sum(run.frames for run in runs)
    confidence = found.criterion.curves[0].confidence_high
    assert confidence[-3:] == pytest.approx(confidence[:3], abs=0.1)


def test_phases_keep_their_names_when_sweeps_run_in_opposite_directions(tmp_path):
    freezing, melting = [gas] * 3 + [crystal] * 3, [crystal] * 3 + [gas] * 3
    runs = [*sweep(freezing, frames=12, f=0), *sweep(melting, frames=12, f=1)]
    runs += sweep(freezing, frames=12, seed=1, f=2)
    found = learnt(runs, tmp_path, criterion=True, epochs=20, unseen={"f": [0]})
    for shown in found.snapshots:
        assert shown.phase in (None, "solid" if np.mean(shown.psi6) > 0.6 else "liquid")
    answer = mlrun.predict(tmp_path / FOLDER, runs[-1])
    assert "a frame is solid" in answer.summary[0] and answer.probability.min() > 0.9


def grid(name, points, other, values):
    """Runs at every combination of two parameters. They crystallise halfway along the first."""
    runs, half = [], len(points) // 2
    for value in values:
        for run in sweep([gas] * half + [crystal] * (len(points) - half), points, frames=6):
            run.params, run.name = {name: run.params["x"], other: value}, f"{run.name} at {value}"
            runs.append(run)
    return runs


def test_a_choice_between_two_parameters_is_told_with_the_way_to_a_map():
    runs = grid("density", range(5), "heat", range(4))
    (note,) = learnt(runs, epochs=1, hidden=[4]).notes
    assert note.startswith("Searched along density, which has the most values, at each heat.")
    assert "--set along=heat" in note and "--set 'along=[density,heat]'" in note


@pytest.mark.parametrize(("other", "along"), [("heat", "density"), ("n", None)])
def test_nothing_is_told_where_there_was_no_choice(other, along):
    assert not note_on_choice(grid("density", range(5), other, range(4)), settings(along=along))


def test_a_parameter_with_too_few_values_is_neither_chosen_nor_offered():
    note = note_on_choice(grid("density", range(5), "gamma", [1, 2]), settings())
    assert note == "Searched along density, which has the most values, at each gamma."


def test_two_parameters_with_as_many_values_are_asked_about():
    with pytest.raises(InputError, match=r"--set along=density.*--set 'along=\[density,heat\]'"):
        learnt(grid("density", range(4), "heat", range(4)))
