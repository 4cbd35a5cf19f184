import itertools

import pytest

import hpcsim


@pytest.fixture(params=["read", "imported"])
def opened(request, tmp_path):
    """Opens files as one run, directly or through a data set: the answers must be the same."""
    folders = (tmp_path / f"set{k}" for k in itertools.count())

    def imported(files, **options):
        (run,) = hpcsim.import_files(files, next(folders), **options).dataset
        return run

    return hpcsim.read if request.param == "read" else imported


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="t.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return saved
