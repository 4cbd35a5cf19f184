"""LightGBM's collectives, carried by MPI.

LightGBM's own network listens on every interface without authentication and needs a list of hosts and ports.
Its C API also takes two callbacks in place of that network, and these are they.
"""

from __future__ import annotations

import ctypes
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, c_int, c_int32, c_void_p
from typing import Any

import numpy as np
from lightgbm.basic import _LIB, _safe_call

from hpcsim.parallel import World

_SPIN, _NAP = 1e-4, 1e-5  # seconds
_Sizes = POINTER(c_int32)
_Reducer = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int, c_int32)  # source, target, item size, bytes
_Allgather = ctypes.CFUNCTYPE(None, c_void_p, c_int32, _Sizes, _Sizes, c_int, c_void_p, c_int32)
# The reducer is passed as a C++ reference, so it arrives as a pointer to a function pointer.
_ReduceScatter = ctypes.CFUNCTYPE(
    None, c_void_p, c_int32, c_int, _Sizes, _Sizes, c_int, c_void_p, c_int32, POINTER(_Reducer)
)


@contextmanager
def connected(world: World) -> Iterator[None]:
    """Within this, boosters made on this thread sum their histograms over all ranks."""
    if world.size == 1:
        yield
        return
    comm = world.comm

    def allgather(source: int, size: int, starts: Any, sizes: Any, ranks: int, target: int, _: int) -> None:
        starts, sizes = starts[:ranks], sizes[:ranks]
        mine = _bytes(source, size).copy()  # The source may lie within the target.
        _wait(comm.Iallgatherv(mine, [_bytes(target, starts[-1] + sizes[-1]), (sizes, starts)]))

    def reduce_scatter(
        source: int, size: int, item: int, starts: Any, sizes: Any, ranks: int, target: int, _: int, add: Any
    ) -> None:
        starts, sizes = starts[:ranks], sizes[:ranks]
        share = sizes[world.rank]
        parts = np.empty((ranks, share), np.uint8)
        _wait(comm.Ialltoallv([_bytes(source, size), (sizes, starts)], [parts, share]))
        for part in parts[1:]:  # In rank order, so that the sum is the same every time.
            add[0](part.ctypes.data, parts.ctypes.data, item, share)
        _bytes(target, share)[:] = parts[0]

    callbacks = _ReduceScatter(_fatal(reduce_scatter, world)), _Allgather(_fatal(allgather, world))
    _safe_call(_LIB.LGBM_NetworkInitWithFunctions(c_int(world.size), c_int(world.rank), *callbacks))
    try:
        yield
    finally:
        _safe_call(_LIB.LGBM_NetworkFree())


def _bytes(address: int, size: int) -> np.ndarray:
    return (
        np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))
        if size
        else np.empty(0, np.uint8)
    )


def _wait(request: Any) -> None:
    """A tree takes dozens of collectives, so spin at first. Then sleep: the late rank may need our core."""
    until = time.perf_counter() + _SPIN
    while not request.Test():
        if time.perf_counter() > until:
            time.sleep(_NAP)


def _fatal(callback: Callable[..., None], world: World) -> Callable[..., None]:
    """ctypes swallows a callback's exception, and LightGBM would go on with sums that were never made."""

    def guarded(*arguments: Any) -> None:
        try:
            callback(*arguments)
        except KeyboardInterrupt:
            world.abort(130)
        except BaseException:
            traceback.print_exc()
            world.abort(1)

    return guarded
