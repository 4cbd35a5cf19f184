import json

import launch
import numpy as np
import pytest
import trees_on_ranks
from trees_on_ranks import accuracies, problem

from hpcsim.errors import InputError
from hpcsim.parallel import World
from mlrun.learners.trees import Recipe, division, fit


@pytest.fixture(scope="module")
def alone():
    return accuracies(World())["even"]


def test_one_process_comes_close_to_the_best_possible_accuracy(alone):
    assert 0.8413 - 0.02 < alone < 0.8413 + 3 * 0.0026


@pytest.mark.parametrize("ranks", [2, 4])
def test_accuracy_depends_on_neither_ranks_nor_shards(ranks, alone):
    done = launch.run(ranks, trees_on_ranks.__file__)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found == pytest.approx(dict.fromkeys(["even", "uneven", "empty", "by class"], alone), abs=0.01)


def test_a_failure_inside_a_collective_stops_every_rank():
    done = launch.run(2, trees_on_ranks.__file__, "fail")
    assert done.returncode != 0
    assert "the link is down" in done.stderr


@pytest.mark.parametrize(
    ("rows", "ranks", "shared", "whole"),
    [
        ([5_000_000], 2, [0], []),
        ([50_000], 2, [], [0]),
        ([5_000_000] * 4, 2, [], [0, 1, 2, 3]),
        ([1000, 5_000_000, 50_000], 8, [1], [2, 0]),
        ([5_000_000], 1, [], [0]),
    ],
)
def test_only_a_large_model_that_would_keep_the_ranks_waiting_is_shared(rows, ranks, shared, whole):
    assert division.divide([(count, 11) for count in rows], ranks, ranks) == (shared, whole)


def test_one_class_is_refused():
    x, y = problem(100, 1)
    with pytest.raises(InputError, match="one class only"):
        fit(x[y], y[y], (x, y), Recipe(), World())


def test_training_stops_early_on_noise():
    x, y = problem(2000, 1)
    y = np.random.default_rng(0).permutation(y)
    trees = fit(x[:1000], y[:1000], (x[1000:], y[1000:]), Recipe(trees=500), World())
    assert trees.text.count("\nTree=") <= 10


def test_shap_values_add_up_to_the_log_odds():
    x, y = problem(1000, 1)
    trees = fit(x, y, problem(500, 2), Recipe(trees=20), World())
    p = trees.probability(x)
    assert np.ptp(np.log(p / (1 - p)) - trees.shap(x).sum(axis=1)) < 1e-9
