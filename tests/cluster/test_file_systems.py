"""What a cluster's file systems lack, and what many ranks ask of them."""

import json
import pty
import shutil
import subprocess
import sys

import launch
from needs import need
from submitting import SIMULATE_ONLY

LAY_OUT = """
import sys
from pathlib import Path
import hpcsim
from hpcsim.store import disk
from hpcsim.sweep import preparation, room

disk.free_bytes = lambda path: 10**12
study = hpcsim.study.load("melting-paper")
preparation.prepare(Path(sys.argv[1]), study, room.run_specs(study), "cpu")
file = Path(sys.argv[1], "data.h5").stat()
print(file.st_size, file.st_blocks * 512)
"""

# Another user fills the disk after the file is laid out and some frames are committed.
FILL_UP = """
import sys
from contextlib import suppress
from pathlib import Path
import hpcsim
from hpcsim.errors import DataError
from hpcsim.store.writer import Committer
from submitting import SIMULATE_ONLY, assert_same_frames

study, disk, note = hpcsim.study.parse(SIMULATE_ONLY), Path(sys.argv[1]), Committer.note

def filling(committer, writer):
    note(committer, writer)
    committer.flush()
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(10**8 if writer.frames else 0))

Committer.note = filling
try:
    hpcsim.simulate(study, disk / "out", "cpu", quiet=True)
    sys.exit("The disk did not fill.")
except DataError as error:
    assert "Free some space" in str(error)
assert hpcsim.verify(disk / "out").ok and 0 < sum(run.frames for run in hpcsim.Dataset(disk / "out")) < 80
Committer.note = note
(disk / "filler").unlink()
resumed = hpcsim.simulate(study, disk / "out", "cpu", quiet=True)
assert_same_frames(resumed, hpcsim.simulate(study, disk / "unbroken", "cpu", quiet=True))
"""

COUNT_CALLS = """
import json, os, sys
import hpcsim
from hpcsim.sweep import advancing, stopping

# Looks at the lease and commits go by the clock, and not by the ranks.
stopping._LOOK_EVERY = advancing.COMMIT_EVERY = 1e9
world, calls = hpcsim.parallel.world(), []

def counted(call):
    def counting(*arguments, **options):
        if not isinstance(arguments[0], str | os.PathLike) or sys.argv[2] in os.fspath(arguments[0]):
            calls.append(call)
        return call(*arguments, **options)
    return counting

for name in ("open", "stat", "listdir", "preadv", "pwrite", "fdatasync"):
    setattr(os, name, counted(getattr(os, name)))
hpcsim.simulate(sys.argv[1], sys.argv[2], "cpu", quiet=True)
counts = world.gather(len(calls))
if world.is_root:
    print(json.dumps(counts))
"""


def without_fallocate(folder, code):
    """Run Python with a disk of 64 MB at `folder`, where the kernel says that it has no fallocate."""
    need(shutil.which("strace"), "needs strace")
    allowed = subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0
    need(allowed, "needs root, to mount a small disk")
    mounted = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64m none "$0" && exec "$@"', folder]
    refusing = ["strace", "-f", "--seccomp-bpf", "-o/dev/null", "-efallocate", "-efault=all:error=EOPNOTSUPP"]
    tests = launch.ROOT / "tests"
    script = f"import sys; sys.path += {[str(tests), str(tests / 'cluster')]}\n{code}"
    command = [*mounted, *refusing, sys.executable, "-c", script, folder]
    process = subprocess.run(command, env=launch.environment(), capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_without_fallocate_the_papers_file_is_laid_out_without_touching_its_blocks(tmp_path):
    length, used = map(int, without_fallocate(tmp_path, LAY_OUT).split())
    assert length > 30e9 and used < 64e6


def test_without_fallocate_a_disk_that_fills_loses_nothing_committed(tmp_path):
    without_fallocate(tmp_path, FILL_UP)


def test_a_rank_asks_no_more_of_the_file_system_when_there_are_more_ranks(tmp_path):
    (tmp_path / "study.toml").write_text(SIMULATE_ONLY.replace("replicas = 4", "replicas = 12"))
    counts = {}
    for ranks in (2, 6):
        process = launch.run(ranks, "-c", COUNT_CALLS, tmp_path / "study.toml", tmp_path / f"out-{ranks}")
        assert process.returncode == 0, process.stderr
        counts[ranks] = json.loads(process.stdout)
    assert 0 < max(counts[6][1:]) <= counts[2][1]


def test_the_progress_bar_is_only_for_the_terminal_that_the_job_was_started_from():
    code = "import sys; from hpcsim.sweep import progress; sys.exit(progress._on_terminal())"
    _, terminal = pty.openpty()
    given = subprocess.run([sys.executable, "-c", code], stdout=terminal, env=launch.environment())
    own = ["setsid", "--wait", "--ctty", sys.executable, "-c", code]
    started = subprocess.run(own, stdin=terminal, stdout=terminal, env=launch.environment())
    assert (given.returncode, started.returncode) == (0, 1)
