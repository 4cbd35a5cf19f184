import functools
import os
import signal

import pytest

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.sweep import Unfinished
from mlrun.data import sharing


def test_workers_answer_in_order_and_hand_back_errors_and_signals(monkeypatch):
    def refuse(item):
        raise InputError(f"not {item}")

    monkeypatch.setattr(parallel, "world", functools.partial(parallel.World, threads=2))
    monkeypatch.setattr(sharing, "_MOST_THREADS", 1)
    with sharing.worker_processes():
        squares, processes = zip(*sharing.for_each(lambda k: (k * k, os.getpid()), range(7)), strict=True)
        assert squares == (0, 1, 4, 9, 16, 25, 36) and os.getpid() not in processes
        with pytest.raises(InputError, match="not 3"):
            sharing.for_each(refuse, [3])
        with pytest.raises(Unfinished, match="SIGTERM"):
            sharing.for_each(signal.raise_signal, [signal.SIGTERM])
