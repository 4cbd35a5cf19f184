"""`hpcsim` for a job's ranks, which stand still part-way until they are told to stop or to go on.

    python cued.py CUES PYTHON -m hpcsim ARGUMENT...

The files in the folder CUES say what to do. A rank that stands still writes its process id to `held-RANK`.

    hold          stand still after committing as many chunks as it says, for as long as it exists
    round         count those chunks only from this round of a study with a tolerance
    short         make chunks of two frames
    training      stand still after a network's third step, until a signal comes
    share-rows    train each LightGBM model on all ranks, as if it were large
    clock-HOST    that node's clock is so many seconds ahead; as on Lustre, it stamps the files
"""

import os
import socket
import sys
import time
from pathlib import Path

from hpcsim import parallel
from hpcsim.cli.app import app

CUES = Path(sys.argv[1])


def skew_clock(seconds):
    true_time, utime = time.time, os.utime
    time.time = lambda: true_time() + seconds
    os.utime = lambda path, times=None, **options: utime(path, times or (time.time(),) * 2, **options)


def stand_still(until):
    (CUES / f"held-{parallel.world().rank}").write_text(str(os.getpid()))
    while not until():
        time.sleep(0.1)


def hold_training():
    from mlrun.data import stopping
    from mlrun.learners.checkpoints import Checkpoints

    reached = Checkpoints.reached

    def waiting(checkpoints, position):
        if position.steps == 3:
            stand_still(until=stopping.received)
        reached(checkpoints, position)

    Checkpoints.reached = waiting


def share_rows():
    from mlrun.learners.trees import division, training

    connected = training.connected

    def noting(world):
        (CUES / f"trees-on-{world.size}-ranks").touch()
        return connected(world)

    division.FEWEST_ROWS, division._LONGEST_WAIT, training.connected = 0, 0.0, noting


def hold_after(chunks, first_round):
    from hpcsim.store.writer import Committer
    from hpcsim.sweep.stopping import StopRequest

    note, due, noted = Committer.note, StopRequest.due, {}  # chunks by committer, of which a round has one

    def committing(committer, writer):
        note(committer, writer)
        committer.flush()
        noted[committer] = noted.get(committer, 0) + 1

    def waiting(stop):
        if sum(list(noted.values())[first_round - 1 :]) == chunks:
            stand_still(until=lambda: not (CUES / "hold").exists() or due(stop))
        return due(stop)

    Committer.note, StopRequest.due = committing, waiting


if (clock := CUES / f"clock-{socket.gethostname()}").exists():
    skew_clock(float(clock.read_text()))
parallel.world()
if (CUES / "hold").exists():
    first_round = int((CUES / "round").read_text()) if (CUES / "round").exists() else 1
    hold_after(int((CUES / "hold").read_text()), first_round)
if (CUES / "training").exists() and "learn" in sys.argv:
    hold_training()
if (CUES / "share-rows").exists() and "learn" in sys.argv:
    share_rows()
if (CUES / "short").exists():
    sys.path.append(str(Path(__file__).parent.parent / "store"))
    from sweep_support import engine, in_small_chunks

    engine.stream = in_small_chunks
app(sys.argv[5:], prog_name="hpcsim")
