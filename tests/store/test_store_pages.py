"""Each page of a small folder is damaged in turn: at most one run is lost, none is misread, and it mends.

The folders in tests/data/formats have two files each. Those of format 1 were written by the first release.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hpcsim
from hpcsim.errors import DataError
from hpcsim.store import add_runs
from hpcsim.store.folder import Folder
from hpcsim.store.records import PAGE

STORED = Path(__file__).parent.parent / "data" / "formats"
pytestmark = pytest.mark.filterwarnings("ignore:.*(is damaged|study that made the data)")


def readable(folder):
    """All that can be read of each run, by name. A run that raises an error is left out."""
    found = {}
    for run in hpcsim.Dataset(folder):
        try:
            arrays = [
                run.positions[:],
                run.times,
                run.types,
                run.boxes,
                *map(run.observable, run.observables),
            ]
            arrays += [np.asarray(array) for array in (run.images, run.active) if array is not None]
        except DataError:
            continue
        found[run.name] = [run.params, run.spec, run.periodic, run.tracked, *(a.tobytes() for a in arrays)]
    return found


def flip_a_bit(page):
    return page[:40] + bytes([page[40] ^ 1]) + page[41:]


def fill_with_noise(page):
    return np.random.default_rng(1).bytes(len(page))


def damaged_copies(original, copy, damage):
    """Yields the file and the position of each page, while `copy` has that page damaged."""
    for path in sorted(original.iterdir()):
        data = path.read_bytes()
        for at in range(0, len(data), PAGE):
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(original, copy)
            page = data[at : at + PAGE]
            (copy / path.name).write_bytes(
                data[:at] + damage(page.ljust(41))[: len(page)] + data[at + PAGE :]
            )
            yield path.name, at


@pytest.mark.parametrize("damage", [flip_a_bit, fill_with_noise])
@pytest.mark.parametrize("kind", ["extended", "imported"])
@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_damaged_page_costs_at_most_one_run(tmp_path, version, kind, damage):
    original, copy = STORED / version / kind, tmp_path / "copy"
    expected, losses = readable(original), 0
    # Only its manifest has the names of a format 1 import, on which all its checksums depend.
    manifests = {(file.path.name, file.contents.header.manifest_at) for file in Folder.open(original).files}
    irreplaceable = manifests if (version, kind, damage) == ("v1", "imported", fill_with_noise) else set()
    for page in damaged_copies(original, copy, damage):
        found = readable(copy)
        assert found == {name: expected[name] for name in found}, page
        assert len(found) >= len(expected) - (3 if page in irreplaceable else 1), page
        if found != expected:
            losses += 1
            assert not hpcsim.verify(copy).ok, page
    assert losses >= len(expected)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_simulated_folder_mends_from_any_damaged_page(tmp_path, version):
    original, copy = STORED / version / "extended", tmp_path / "copy"
    expected = hpcsim.Dataset(original)
    for page in damaged_copies(original, copy, fill_with_noise):
        mended = hpcsim.repair(copy, quiet=True)
        assert mended.complete and hpcsim.verify(copy).ok, page
        assert mended.study.text == expected.study.text == (copy / "study.toml").read_text(), page
        for run, stored in zip(mended, expected, strict=True):
            assert run.name == stored.name
            np.testing.assert_allclose(run.unwrapped[:], stored.unwrapped[:], atol=1e-3)  # on any device


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_imported_folder_mends_from_any_damaged_page_and_takes_the_lost_run_again(tmp_path, version):
    original, copy = STORED / version / "imported", tmp_path / "copy"
    expected = readable(original)
    for page in damaged_copies(original, copy, fill_with_noise):
        before = readable(copy)
        kept = [run.name for run in hpcsim.repair(copy, quiet=True)]
        assert set(before) <= set(kept) and hpcsim.verify(copy).ok, page
        if again := [run for run in hpcsim.Dataset(original) if run.name not in kept]:
            assert add_runs(copy, again).complete and hpcsim.verify(copy).ok, page
        assert readable(copy) == expected, page


@pytest.mark.parametrize("kind", ["extended", "imported"])
def test_no_bit_of_a_format_1_manifest_costs_more_than_one_run(tmp_path, kind):
    folder = shutil.copytree(STORED / "v1" / kind, tmp_path / "copy")
    expected, data = readable(folder), (folder / "data.h5").read_bytes()
    header = Folder.open(folder).files[0].contents.header
    for at in range(header.manifest_at, header.manifest_at + header.manifest_bytes, 37):
        (folder / "data.h5").write_bytes(data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :])
        found = readable(folder)
        assert found == {name: expected[name] for name in found}, at
        assert len(found) >= len(expected) - (kind == "imported"), at


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_file_whose_first_pages_are_all_overwritten_loses_no_run(tmp_path, version):
    folder = shutil.copytree(STORED / version / "imported", tmp_path / "copy")
    expected, data = readable(folder), (folder / "data.h5").read_bytes()
    (folder / "data.h5").write_bytes(bytes(2 * PAGE) + data[2 * PAGE :])
    assert readable(folder) == expected
    assert hpcsim.verify(folder).damage == {"data.h5": ("table of contents", "HDF5 structure")}
    hpcsim.repair(folder, quiet=True)
    assert (folder / "data.h5").read_bytes() == data


def test_a_damaged_import_is_replaced_by_adding_it_again(tmp_path):
    original = STORED / "v2" / "imported"
    folder = shutil.copytree(original, tmp_path / "copy")
    with open(folder / "data.h5", "r+b") as file:
        file.seek(Folder.open(folder).files[0].segments()[1].offsets["positions"])
        file.write(b"damage")
    add_runs(folder, [hpcsim.Dataset(original)[1]])
    assert readable(folder) == readable(original)
    assert hpcsim.verify(folder).ok
