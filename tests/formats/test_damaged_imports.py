"""A damaged run in a data set costs later imports nothing."""

import pytest
from dumps import walk_text

import hpcsim
from hpcsim.store.folder import Folder


@pytest.mark.parametrize("part", ["positions", "records", "particles"])
def test_imports_go_on_and_replace_the_damaged_run(saved, tmp_path, part):
    files, folder = (
        [saved(walk_text(seed, frames=1), f"seed{seed}.dump") for seed in range(3)],
        tmp_path / "out",
    )
    hpcsim.import_files(files[:2], folder)
    with open(folder / "data.h5", "r+b") as file:
        file.seek(Folder.open(folder).files[0].segments()[0].offsets[part])
        file.write(b"damage")
    assert [run.replica for run in hpcsim.import_files(files[2], folder).added] == [2]
    assert [run.replica for run in hpcsim.import_files(files, folder).added] == [0]
    assert hpcsim.verify(folder).ok and len(hpcsim.Dataset(folder)) == 3
