"""Studies as jobs on the private cluster's two nodes."""

import json
import os
import re
import sys
from pathlib import Path

import launch
import numpy as np
from needs import need
from private_slurm import ENDED, wait_for

import hpcsim

HERE = Path(__file__).parent
MIXTURE = (HERE / "mixture.toml").read_text()
MELTING = (HERE / "melting.toml").read_text()
SIMULATE_ONLY = MIXTURE.partition("[mixture]")[0]
PART_WAY = {"hold": 5, "short": ""}  # cues: each rank stands still within its 40 frames


def python(mpi):
    """An interpreter with this MPI and an MPI build of h5py."""
    if mpi == "mpich":
        return launch.python(mpio=True)
    need(os.environ.get("HPCSIM_OPENMPI_PYTHON"), "needs Open MPI: see .ci/parallel-hdf5")
    return os.environ["HPCSIM_OPENMPI_PYTHON"]


class Submission:
    """A study, a site profile and an output folder, side by side."""

    def __init__(self, slurm, out, study=SIMULATE_ONLY, **site):
        self.slurm, self.out, self.study, self.site = slurm, out, study, site
        self.cues = out.parent / "cues"

    @classmethod
    def on_two_nodes(cls, slurm, out, study=SIMULATE_ONLY, mpi="mpich", cues=None, **site):
        """`cues` are the files that cued.py heeds, with their contents."""
        submission = cls(slurm, out, study, nodes=2, python=python(mpi), **site)
        if cues:
            submission.cues.mkdir()
            for name, content in cues.items():
                (submission.cues / name).write_text(str(content))
            submission.site["launcher"] = ["srun", *submission.cued(python(mpi))[:3]]
        return submission

    def cued(self, interpreter=sys.executable):
        """The start of a command line that heeds the cues."""
        return [interpreter, str(HERE / "cued.py"), str(self.cues), interpreter, "-m", "hpcsim"]

    def command(self, *options):
        folder = self.out.parent
        (folder / "study.toml").write_text(self.study)
        (folder / "site.toml").write_text("".join(f"{k} = {json.dumps(v)}\n" for k, v in self.site.items()))
        files = [folder / "study.toml", "-o", self.out, "--site", folder / "site.toml"]
        return [sys.executable, "-m", "hpcsim", "submit", *files, *options]

    def attempt(self, *options, **variables):
        return self.slurm.run(*self.command(*options), check=False, **variables)

    def submit(self, *options):
        """The ids of its jobs."""
        return jobs(self.slurm.run(*self.command(*options)))

    def wait_until_held(self, job):
        """The process ids of the two ranks, on their nodes."""
        files = [self.cues / f"held-{rank}" for rank in (0, 1)]

        def held():
            return all(file.exists() and file.read_text() for file in files)

        wait_for(lambda: held() or self.slurm.field(job) in ENDED)
        assert held(), self.log
        return [file.read_text() for file in files]

    def release(self, cue="hold"):
        (self.cues / cue).unlink()

    def completes(self, *ids):
        assert [self.slurm.outcome(job) for job in ids] == ["COMPLETED"] * len(ids), self.log

    @property
    def log(self):
        return "".join(path.read_text() for path in sorted(self.out.glob("slurm/*.log"), reverse=True))

    @property
    def frames(self):
        return sum(run.frames for run in hpcsim.Dataset(self.out))

    def has_the_frames_of_one_process(self):
        alone = hpcsim.simulate(hpcsim.study.parse(self.study), self.out.parent / "alone", "cpu", quiet=True)
        assert hpcsim.verify(self.out).ok
        assert_same_frames(hpcsim.Dataset(self.out), alone)


def jobs(process):
    return re.findall(r"job (\d+)", process.stdout)


def assert_same_frames(found, expected):
    by_key = {run.key: run for run in found}
    assert by_key.keys() == {run.key for run in expected} != set()
    for run in expected:
        assert np.array_equal(by_key[run.key].positions[:], run.positions[:])
        assert np.array_equal(by_key[run.key].images[:], run.images[:])
