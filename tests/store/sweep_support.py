"""Small studies, a comparison of data sets, and a command that fails on cue.

    python sweep_support.py STUDY DIR [FAULT RANK AMOUNT]

is `hpcsim simulate` with a commit after every two frames. On one rank, the fault `kill` is a SIGKILL halfway
through write number AMOUNT; `SIGUSR1` and the like send that signal there; `hold` waits there for the file
DIR/../go; and `full` lets no file reach beyond AMOUNT bytes.
"""

import itertools
import os
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np

import hpcsim
from hpcsim import engine, parallel
from hpcsim.store import disk, sinks
from hpcsim.store.records import COMMIT
from hpcsim.store.writer import Committer
from hpcsim.sweep import advancing

SCRIPT = Path(__file__)
STREAM = engine.stream


def study_text(gamma="[100, 200, 300]", replicas=2, frames=8, seed=1, model="", run=""):
    return f"""seed = {seed}
[model]
kind = "yukawa"
n = 36
f = 4
{model}
[[sweep]]
gamma = {gamma}
[run]
replicas = {replicas}
equilibrate = 0.02
frames = {frames}
frame_interval = 0.01
{run}
"""


def study(**changes):
    return hpcsim.study.parse(study_text(**changes))


def contents(folder):
    """All that a reader gets from a data set, as bytes, by run."""
    found = {}
    for run in hpcsim.Dataset(folder):
        arrays = [run.positions[:], run.images[:], run.times, run.types, run.active, run.box]
        arrays += [run.observable(name) for name in run.observables]
        found[run.params["gamma"], run.replica] = [np.asarray(array).tobytes() for array in arrays]
    return found


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != ".speed"}


def in_small_chunks(jobs, backend, headings=False):
    """The engine's stream, two frames at a time."""
    states = {index: job.state for index, job in enumerate(jobs)}
    while states:
        for index, state in list(states.items()):
            job = jobs[index]
            frames = min(job.frames, job.spec.frames_at(state.step if state else 0) + 2)
            for chunk in STREAM([engine.Job(job.spec, frames, state)], backend, headings):
                states[index] = chunk.state
                yield engine.Chunk(**{**vars(chunk), "job": index})
            if frames == job.frames:
                del states[index]


def before_write(number, action, patch=setattr, tear_commits=False):
    """Do the first half of write `number`, call `action`, then do all of it. MPI-IO writes count too.

    A kill cannot split a write within one page, such as a commit record's. A power cut can.
    """
    count = itertools.count()
    write_at, through_mpio = disk.write_at, sinks.MpioSink._write

    def positional(descriptor, data, offset):
        if next(count) == number:
            if tear_commits or len(data) != COMMIT.itemsize:
                write_at(descriptor, data[: len(data) // 2], offset)
            action()
        write_at(descriptor, data, offset)

    def mpio(sink, segment, name, row, array):
        if next(count) == number:
            through_mpio(sink, segment, name, row, array[: len(array) // 2])
            action()
        through_mpio(sink, segment, name, row, array)

    patch(disk, "write_at", positional)
    patch(sinks.MpioSink, "_write", mpio)


def commit_often(patch=setattr):
    """Begin a commit after each chunk and end it after the next, however quick or slow the disk is."""
    note = Committer.note

    def after_the_disk(committer, writer):
        if committer._syncing:
            committer._syncing.result()
        note(committer, writer)

    patch(advancing, "COMMIT_EVERY", 0.0)
    patch(Committer, "note", after_the_disk)


def main(study, folder, fault=None, rank=None, amount=None):
    from hpcsim.cli.app import app

    def hold():
        Path(folder).with_name("held").touch()
        while not Path(folder).with_name("go").exists():
            time.sleep(0.02)

    def send():
        os.kill(os.getpid(), signal.SIGKILL if fault == "kill" else getattr(signal, fault))

    engine.stream = in_small_chunks
    commit_often()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Background shells start with it ignored.
    if fault == "kill" and int(rank) != parallel.world().rank:
        before_write(int(amount) + 20, signal.pause)  # On a busy machine it could finish all the work first.
    if fault and int(rank) == parallel.world().rank:
        if fault == "full":
            sys.dont_write_bytecode = True  # Python would keep a cut .pyc, and later imports would fail.
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(amount), int(amount)))
        else:
            before_write(int(amount), hold if fault == "hold" else send)
    app(["simulate", study, "-o", folder])


if __name__ == "__main__":
    main(*sys.argv[1:])
