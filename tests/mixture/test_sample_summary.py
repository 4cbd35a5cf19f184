"""What the summary of `predict` says about a sample."""

import pytest

from mlrun.prediction.particle_summary import about
from mlrun.results.mixture import Sample


@pytest.mark.parametrize(
    ("noise", "missed", "doubted"), [(0.03, 0.05, False), (0.06, 0, True), (0, 0.1, True)]
)
def test_a_sample_too_small_to_refuse_is_told_of_its_poor_camera(noise, missed, doubted):
    rates = {"false_positive_rate": 0.01, "sensitivity": 0.1, "precision": None}
    faults = {"noise": noise, "missed": missed, "strays": 0.0}
    sample = Sample(name="t.csv", active_fraction=0.05, interval=(0, 0.2), assumed=0.05, **faults, **rates)
    assert any("beyond the limit" in line for line in about(sample)) == doubted
