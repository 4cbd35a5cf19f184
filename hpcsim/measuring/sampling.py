"""A run's tally: from the cache as far as it reaches, and from the frames beyond."""

from __future__ import annotations

import contextlib
import functools
from pathlib import Path

import numpy as np

import hpcsim
from hpcsim.measuring.cache import Arrays, CacheEntry, digest
from hpcsim.observables.definition import PerFrame, PerRun, Sampler
from hpcsim.observables.options import Options
from hpcsim.observables.registry import BUILT_IN
from hpcsim.observables.settling import Excerpt
from hpcsim.observables.tally import Floats, Tally, block_length
from hpcsim.resources import data_folder
from hpcsim.store.run import StoredRun
from hpcsim.trajectory import Run


def tally_of(sampler: Sampler, run: Run, options: Options, cache: Path | None) -> Tally:
    """Only built-in samplers are cached: nothing tells when a user's own would give another answer."""
    whole, first = (run.whole, run.kept.start) if isinstance(run, Excerpt) else (run, 0)
    if cache is None or not isinstance(whole, StoredRun) or all(sampler is not o.sampler for o in BUILT_IN):
        return sampler.tally(run, options)
    if isinstance(sampler, PerRun) and sampler.stored in run.observables:  # Quicker to read than the cache.
        return sampler.tally(run, options)

    name = (whole.key, sampler.name, None if run.stages is None else first)
    entry = CacheEntry(cache, name, digest(_code(), first, options.model_dump(exclude={"device"})))
    kept = entry.load()
    if kept and (
        kept["frames"] > run.frames or kept["fingerprint"] != _fingerprint(run, int(kept["frames"]))
    ):
        kept = None
    if kept and kept["frames"] == run.frames:
        return Tally(kept["in_time"], kept.get("in_space"), kept.get("x"))

    if kept and isinstance(sampler, PerFrame) and options.frames is None:
        tally = sampler.tally(run, options, _blocks_that_stay(kept, run.frames))
    else:
        tally = sampler.tally(run, options)
    arrays = {"frames": run.frames, "fingerprint": _fingerprint(run, run.frames), **vars(tally)}
    with contextlib.suppress(OSError):  # Someone else's folder can still be measured.
        entry.save({name: np.asarray(array) for name, array in arrays.items() if array is not None})
    return tally


def _fingerprint(run: Run, frames: int) -> str:
    """Of the first so many frames. Abscissae follow the smallest box."""
    some = [0, frames // 2, frames - 1]
    particles = (run.types, run.diameters, run.species_diameters, run.periodic, run.walls)
    return digest(run.fingerprint(some), run.times[some], run.boxes.min(axis=0), *particles)


def _blocks_that_stay(kept: Arrays, frames: int) -> Floats:
    """The blocks of a run that has grown to `frames`. Its last frame then may have lacked a next one."""
    length = block_length(frames)
    blocks, merged = (int(kept["frames"]) - 1) // length, length // block_length(int(kept["frames"]))
    old = kept["in_time"]
    return old[: blocks * merged].reshape(blocks, merged, *old.shape[1:]).sum(axis=1)


@functools.cache
def _code() -> str:
    """A digest of the sources that samples depend on, so that no change to them can leave a stale entry."""
    package = Path(hpcsim.__file__).parent
    folders = (package / "observables", package / "structure", data_folder("kernels") / "structure")
    sources = sorted(path for folder in folders for path in folder.iterdir() if path.is_file())
    return digest(hpcsim.__version__, *(path.read_bytes() for path in sources))
