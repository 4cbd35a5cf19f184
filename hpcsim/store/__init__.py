"""Data sets: HDF5 files that are laid out once, written by all ranks at once and read with checksums."""

from hpcsim.store.dataset import Dataset
from hpcsim.store.importing import add_runs
from hpcsim.store.run import StoredRun

__all__ = ["Dataset", "StoredRun", "add_runs"]
