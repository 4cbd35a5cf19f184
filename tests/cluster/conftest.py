import private_slurm
import pytest


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """A cluster for each file, so that the workers can wait side by side."""
    with private_slurm.started(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster
