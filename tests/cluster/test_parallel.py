import json
import os
import subprocess
import sys
import textwrap

import launch
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcsim import launching, parallel
from hpcsim.errors import HpcsimError


def ranks(count, body, **variables):
    """Run `body` on several ranks, with `world` defined."""
    head = "import json, time\nfrom hpcsim import errors, parallel\nworld = parallel.world()\n"
    return launch.run(count, "-c", head + textwrap.dedent(body), timeout=60, **variables)


def alone(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=launch.environment(**variables), capture_output=True, text=True)


def test_a_single_process_passes_values_through():
    world, array = parallel.World(), np.arange(6).reshape(2, 3).T
    assert (world.bcast("a"), world.gather(1), world.allgather(2)) == ("a", [1], [2])
    total = world.allreduce_sum(array)
    assert np.array_equal(total, array) and not np.shares_memory(total, array)


def test_a_batch_script_without_a_launcher_never_imports_mpi():
    code = "import sys, hpcsim; print(hpcsim.parallel.world().size, 'mpi4py' in sys.modules)"
    assert alone(code, SLURM_NTASKS="4", SLURM_PROCID="0").stdout.split() == ["1", "False"]


def test_several_tasks_without_an_mpi_library_are_told_what_to_install(tmp_path):
    code = "import hpcsim; hpcsim.parallel.world()"
    process = alone(code, SLURM_STEP_NUM_TASKS="2", MPI4PY_LIBMPI=str(tmp_path / "libmpi.so"))
    assert process.returncode and "pip install mpich" in process.stderr and "cray-mpich-abi" in process.stderr


@pytest.mark.parametrize(
    ("environment", "tasks"),
    [
        ({}, 1),
        ({"SLURM_NTASKS": "8"}, 1),
        ({"SLURM_STEP_NUM_TASKS": "8"}, 8),
        ({"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "8"}, 8),
        ({"SLURM_STEP_NUM_TASKS": "2", "OMPI_COMM_WORLD_SIZE": "1", "PMIX_RANK": "0"}, 1),
        ({"SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1", "PMIX_RANK": "0"}, 4),
        ({"SLURM_STEP_NUM_TASKS": "4", "SLURM_TASK_PID": "this", "PMI_SIZE": "1"}, 4),
        ({"PMIX_RANK": "3"}, None),
    ],
)
def test_the_innermost_launcher_gives_the_task_count(environment, tasks):
    given = {name: str(os.getpid()) if value == "this" else value for name, value in environment.items()}
    assert launching.launched_tasks(given) == tasks


def test_a_rank_that_ends_the_job_waits_for_a_slow_launcher_to_read_its_message():
    script = "import os; from hpcsim import launching as l; os.write(2, b'!'); print(); l.let_errors_out(99)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], env=launch.environment(), **pipes) as rank:
        rank.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            rank.wait(0.5)
        assert rank.communicate(timeout=60)[1] == b"!"


def test_another_system_is_named(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(HpcsimError, match="needs Linux"):
        parallel.world.__wrapped__()


@pytest.mark.parametrize(
    ("block", "status", "said"),
    [("pass", 0, ""), ("os._exit(3)", 3, "Error: ended\n"), ("signal.pause()", -9, "Error: late\n")],
)
def test_a_watched_block_that_dies_or_hangs_is_explained(block, status, said):
    watch = f"launching.watched({0.1 if 'pause' in block else 300}, 'late', 'ended')"
    process = alone(f"import os, signal\nfrom hpcsim import launching\nwith {watch}: {block}")
    assert (process.returncode, process.stderr) == (status, said)


def test_cores_are_shared_by_binding_and_allocation():
    node = set(range(12))
    assert parallel.share_of_cores(node, [node] * 3, {}) == 4
    assert parallel.share_of_cores({0, 1, 2}, [{0, 1, 2}, {3, 4, 5}], {}) == 3
    assert parallel.share_of_cores(node, [node] * 2, {"SLURM_CPUS_ON_NODE": "4"}) == 2
    assert parallel.share_of_cores(node, [node], {"OMP_NUM_THREADS": "5"}) == 5
    assert parallel.share_of_cores({0}, [{0}] * 4, {"OMP_NUM_THREADS": "5"}) == 1


@given(st.lists(st.sets(st.integers(0, 15), min_size=1), min_size=1, max_size=6))
def test_ranks_with_several_threads_never_oversubscribe_a_node(everyone):
    shares = [parallel.share_of_cores(mine, everyone, {}) for mine in everyone]
    assert min(shares) >= 1
    assert sum(share for share in shares if share > 1) <= len(set().union(*everyone))


def test_collectives_take_ranks_from_mpi_and_sleep_while_they_wait():
    body = """
        import numpy as np
        seen = [world.local_rank, world.local_size, world.nodes, world.bcast(world.rank + 7)]
        seen += [world.gather(world.rank), world.allreduce_sum(np.full(2, world.rank + 1)).tolist()]
        sleep = time.sleep

        def first_nap(seconds):
            time.sleep = sleep
            world.comm.send(seconds, 0)

        if world.is_root:  # It comes to the barrier only once the others sleep there.
            naps = [world.comm.recv(source=rank) for rank in (1, 2)]
        else:
            time.sleep = first_nap
        world.barrier()
        everyone = world.gather(seen)
        if world.is_root:
            print(json.dumps([everyone, naps]))
    """
    seen, naps = json.loads(ranks(3, body, SLURM_PROCID="0", SLURM_LOCALID="0").stdout)
    assert seen == [[rank, 3, 1, 7, [] if rank else [0, 1, 2], [6, 6]] for rank in range(3)]
    assert min(naps) > 0


def test_one_failing_rank_stops_all_with_its_message():
    body = """
        with parallel.abort_on_error():
            if world.rank == 1:
                raise errors.DataError("the disk is full")
            world.barrier()
    """
    process = ranks(3, body)
    assert process.returncode != 0 and "Traceback" not in process.stderr
    assert process.stderr.count("[rank 1 of 3] Error: the disk is full") == 1


def test_an_error_on_every_rank_can_be_caught():
    body = """
        parallel._PATIENCE = 50  # for a rank that a busy machine holds up
        try:
            with parallel.abort_on_error():
                raise errors.InputError("a bad key")
        except errors.InputError:
            print(len(world.allgather(0)))
    """
    process = ranks(2, body)
    assert (process.returncode, process.stdout.count("2"), process.stderr) == (0, 2, "")


def test_an_uncaught_exception_in_a_script_does_not_hang_the_other_ranks():
    process = ranks(2, "assert world.is_root, 'a mistake'\nworld.barrier()")
    assert process.returncode != 0 and "a mistake" in process.stderr


def test_mpi_does_not_swallow_the_warning_before_a_time_limit():
    process = ranks(2, "import signal\nsignal.raise_signal(signal.SIGUSR1)\nprint('carried on')")
    assert process.returncode != 0 and "carried on" not in process.stdout
