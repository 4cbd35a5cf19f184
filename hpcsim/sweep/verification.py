"""Whether a data set is sound, and mending one that is not."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.store import Dataset
from hpcsim.store.checkup import examine
from hpcsim.store.folder import Folder
from hpcsim.store.importing import mend_imported
from hpcsim.store.index import INDEX_FILE
from hpcsim.sweep.requests import absent_files, note_on_copy
from hpcsim.sweep.simulation import simulate
from hpcsim.sweep.wording import counted


@dataclass(frozen=True)
class Verification:
    path: Path
    runs: int
    frames: int  # committed, and so checked
    damage: Mapping[str, tuple[str, ...]]  # by the name of a run or a file
    imported: bool
    note: str | None = None  # on a study.toml that is not what was simulated

    @property
    def ok(self) -> bool:
        return not self.damage

    def __str__(self) -> str:
        checked = f"{counted(self.frames, 'committed frame')} in {counted(self.runs, 'run')}"
        if self.ok:
            lines = [f"{self.path} is sound: {checked} match their checksums."]
        else:
            effect = (
                "mends the files, and sets damaged runs aside so that they can be imported again"
                if self.imported
                else "remakes only what is damaged or missing"
            )
            lines = [
                f"{self.path} is damaged. Checked {checked}; the first fault of each:",
                *(f"  {name}: {', '.join(damage)}" for name, damage in self.damage.items()),
                f"All other runs can be read. `hpcsim repair {self.path}` {effect}.",
            ]
        return "\n".join([*lines, self.note] if self.note else lines)


def verify(path: str | os.PathLike[str]) -> Verification:
    """Read every committed byte against its checksum. Ranks share the work. Safe while a job is writing."""
    world, folder = parallel.world(), Folder.open(path)
    damage = {file.path.name: faults for file in folder.files if (faults := file.faults())}
    damage |= {name: (why,) for name, why in absent_files(folder).items()}
    if fault := folder.index_fault:
        damage[INDEX_FILE] = (fault,)
    mine = [run for run in list(folder.runs.values())[world.rank :: world.size] if not run.set_aside]
    pool = ThreadPoolExecutor(min(8, world.threads))
    try:
        found = [(run.name, checkup) for run, checkup in zip(mine, pool.map(examine, mine), strict=True)]
    finally:
        pool.shutdown(cancel_futures=True)
    checkups = [pair for share in world.allgather(found) for pair in share]
    damage |= {name: checkup.damage for name, checkup in checkups if checkup.damage}
    frames = sum(checkup.frames for _, checkup in checkups)
    return Verification(folder.path, len(checkups), frames, damage, folder.is_imported, note_on_copy(folder))


def repair(path: str | os.PathLike[str], device: str = "auto", quiet: bool = False) -> Dataset:
    """Mend a data set, so that `verify` finds it sound.

    Simulated runs are remade by the study that made them, which is also finished if it was not. Damaged
    imported runs are set aside, so that they can be imported again.
    """
    folder = Folder.open(path)
    if not folder.is_imported:
        return simulate(folder.study(), folder.path, device, quiet)
    if parallel.world().size > 1:
        raise InputError("Repair imported data without mpiexec or srun: it takes one process.")
    notes = mend_imported(folder.path)
    if not quiet:
        print("\n".join(notes) or f"No run or data file of {folder.path} is damaged.")
    return Dataset(folder.path)
