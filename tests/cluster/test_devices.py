"""Many ranks on one node: each finds its own GPU, and all can compile at once."""

import json
import subprocess
import sys

import launch
import pytest

from hpcsim.backends import memory

BIND = """
import json, sys
from unittest import mock
from hpcsim import backends, parallel

chosen = []
for visible in (4, 1):
    cupy = sys.modules["cupy"] = mock.MagicMock()
    cupy.cuda.runtime.getDeviceCount.return_value = visible
    backends._open.cache_clear()
    backend = backends.get("cuda")
    assert mock.call(backend.index).use() in cupy.cuda.Device.mock_calls[1:]
    chosen.append(parallel.world().allgather(cupy.cuda.Device.call_args.args[0]))
if parallel.world().is_root:
    print(json.dumps(chosen))
"""

COMPILE = """
import sys
from hpcsim.backends import compiler
sys.stdin.read()
source = 'extern "C" __attribute__((visibility("default"))) int answer() { return 42; }'
print(compiler.load(source, compiler.command()).answer())
"""


def test_gpus_are_bound_by_node_local_rank_and_not_by_slurm_variables():
    process = launch.run(4, "-c", BIND, SLURM_LOCALID="0", SLURM_PROCID="0")
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == [[0, 1, 2, 3], [0, 0, 0, 0]]


@pytest.mark.parametrize("writable", [True, False])
def test_eight_processes_start_on_an_empty_kernel_cache(tmp_path, writable):
    home = tmp_path / "home"
    # Permissions do not stop root, but nobody can make a folder inside a file.
    home.mkdir() if writable else home.touch()
    counting = tmp_path / "c++"
    counting.write_text(f'#!/bin/bash\n[[ $* != *-shared* ]] || echo >>{tmp_path}/builds\nexec c++ "$@"\n')
    counting.chmod(0o755)
    environment = launch.environment(
        CXX=str(counting), HOME=str(home), XDG_CACHE_HOME="", HPCSIM_CACHE="", OMP_NUM_THREADS="1"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [
        subprocess.Popen([sys.executable, "-c", COMPILE], env=environment, **pipes) for _ in range(8)
    ]
    for process in processes:
        process.stdin.close()
    assert [(process.stdout.read().strip(), process.wait()) for process in processes] == [(b"42", 0)] * 8
    assert [path.suffix for path in tmp_path.glob("home/.cache/hpcsim/*")] == [".so"] * writable
    assert (tmp_path / "builds").read_text().count("\n") == (1 if writable else 8)


@pytest.mark.parametrize(
    ("line", "folder", "files", "prefix"),
    [
        ("0::/job/step/task", "job", ("memory.max", "memory.current"), ""),
        (
            "4:memory:/job/step/task",
            "memory/job",
            ("memory.limit_in_bytes", "memory.usage_in_bytes"),
            "total_",
        ),
    ],
)
def test_free_memory_is_the_jobs_and_not_the_nodes(tmp_path, monkeypatch, line, folder, files, prefix):
    (tmp_path / "cgroup").write_text(f"3:cpuset:/\n{line}\n")
    job, (limit, use) = tmp_path / folder, files
    (job / "step").mkdir(parents=True)
    (job / "step" / limit).write_text("9223372036854771712\n" if prefix else "max\n")
    (job / limit).write_text("1000000\n")
    (job / use).write_text("900000\n")
    (job / "memory.stat").write_text(
        f"anon 600000\n{prefix}active_file 100000\n{prefix}inactive_file 200000\n"
    )
    monkeypatch.setattr(memory, "_MOUNT", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_limits", memory._limits.__wrapped__)
    assert memory.available() == 400_000
