"""Structure kernels beside freud and NumPy on one core, or their rates on a GPU.

python -m benchmarks.features [JOB ...]        CPU time a frame, ours and the peer's
python -m benchmarks.features --device cuda    frames a second, with positions and results on the GPU
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import common
from benchmarks.peers import freud_measures, shells_numpy
from hpcsim import backends, structure

_PAIRS = ("radial_distribution", "local_density", "clusters", "structure_factor")
JOBS = {
    "Y": (
        "psi6_order",
        "raster",
        "voronoi",
        "defects",
        *_PAIRS,
        "g6",
        "g6_long",
        "velocity_correlation",
        "bragg_peak",
    ),
    "K2": ("voronoi", "shells"),
    "K3": ("voronoi", "shells", *_PAIRS, "steinhardt"),
    "Y-tiled": ("g6_long", "positional_correlation"),
}
_SLOW_ON_A_GPU = ("shells", "structure_factor", "g6_long", "bragg_peak", "positional_correlation")
_TOLERANCE = {"structure_factor": 0.2}  # freud takes only some of the wave vectors of a shell
_TILES = 6  # Y-tiled is Y repeated along both axes: 69,696 particles, which is too many for the peers


def workload(name: str, frames: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A simulated configuration, shifted and jiggled anew in each frame so that no branch pattern repeats."""
    stored, _, tiled = name.partition("-")
    data, rng = np.load(common.ROOT / "tests/data/reference" / f"{stored}.npz"), np.random.default_rng(0)
    positions, box = data["positions"], data["box"]
    if tiled:
        corners = np.indices((_TILES, _TILES)).reshape(2, -1).T * box
        positions, box, frames = (corners[:, None] + positions).reshape(-1, 2), _TILES * box, frames // 8 + 2
    moved = (
        positions + rng.random((frames, 1, len(box))) * box + rng.normal(0, 0.02, (frames, *positions.shape))
    )
    return (moved % box).astype(np.float32), box, data["types"]


def ours(job: str, box: np.ndarray, types: np.ndarray, device: str) -> Callable[[Any], Any]:
    """The function of frames that does a job, and gives what its peers give."""
    reach, flow = freud_measures.reach(box), freud_measures.flow(len(types))

    def call(function: Callable[..., Any], *arguments: Any, pick: Any = None) -> Callable[[Any], Any]:
        def run(positions: Any) -> Any:
            result = function(positions, box, *arguments, device=device)
            return result if pick is None else result[pick]

        return run

    def velocity_correlation(positions: Any) -> Any:
        values = np.broadcast_to(flow, positions.shape[:-1])
        return structure.correlation(positions, box, values, reach, 50, exact=True, device=device)[1]

    return {
        "psi6_order": call(structure.psi6_order),
        "raster": call(structure.raster, 112),
        "voronoi": call(structure.voronoi, types, pick="volume"),
        "defects": call(structure.defects, pick=0),
        "shells": call(structure.shells, types),
        "radial_distribution": call(structure.radial_distribution, reach, 100, pick=1),
        "local_density": call(structure.local_density, 2.5),
        "clusters": call(structure.largest_cluster, freud_measures.CONTACT),
        "structure_factor": call(structure.structure_factor, 10.0, 20, pick=1),
        "g6": call(partial(structure.orientational_correlation, exact=True), reach, 50, pick=1),
        "g6_long": call(structure.orientational_correlation, 0.49 * box.min(), 40, pick=1),
        "velocity_correlation": velocity_correlation,
        "bragg_peak": call(structure.bragg_peak, pick=0),
        "positional_correlation": call(structure.positional_correlation, pick=1),
        "steinhardt": call(structure.steinhardt, pick=3),
    }[job]


def peers(job: str, box: np.ndarray, types: np.ndarray) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """By name, functions that give the result for one frame."""

    def histogram(frame: np.ndarray) -> np.ndarray:
        x, y = np.minimum((frame * (112 / box)).astype(int), 111).T
        return np.bincount(y * 112 + x, minlength=112**2).reshape(112, 112) - len(frame) / 112**2

    if job == "raster":
        return {"NumPy": histogram}
    if job == "shells":
        return {
            "plain NumPy": lambda frame: shells_numpy.plain(frame, box, types),
            "tuned NumPy": lambda frame: shells_numpy.tuned(frame, box, types),
        }
    return freud_measures.peers(job, box)


def side_by_side(name: str, job: str, quick: bool) -> Iterator[dict[str, Any]]:
    positions, box, types = workload(name, 4 if quick else 32)
    work, repeats = ours(job, box, types, "cpu"), 1 if quick else 5
    result = work(positions[0])
    our_time = common.best_time(partial(work, positions), repeats, time.process_time) / len(positions)
    row = {"workload": name, "job": job, "ours_ms": our_time * 1e3}
    rivals = {} if name.endswith("tiled") else peers(job, box, types)
    if not rivals:
        yield row
    for peer, theirs in rivals.items():
        # A particle on a border may fall either side of it, so a few values may differ.
        differences = np.ravel(abs(result - theirs(positions[0])))[np.isfinite(result).ravel()]
        if not np.quantile(differences, 0.999) < _TOLERANCE.get(job, 1e-2):
            raise SystemExit(f"{job} and {peer} disagree on {name}, by up to {differences.max():.3g}")
        their_time = common.best_time(partial(theirs, positions[1]), repeats, time.process_time)
        yield row | {"peer": peer, "peer_ms": their_time * 1e3, "ratio": their_time / our_time}


def gpu_rate(name: str, job: str, quick: bool) -> Iterator[dict[str, Any]]:
    backend = backends.get("cuda")
    positions, box, types = workload(name, 8 if quick else 128 if job in _SLOW_ON_A_GPU else 1024)
    work = partial(ours(job, box, types, "cuda"), backend.to_device(positions))

    def finished() -> None:
        work()
        backend.xp.cuda.Device().synchronize()

    finished()
    rate = len(positions) / common.best_time(finished)
    yield {"workload": name, "job": job, "frames_per_s": rate, "particles_per_s": rate * positions.shape[1]}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("jobs", nargs="*")
    options = parser.parse_args()
    wanted = common.choose(options.jobs, dict.fromkeys(job for jobs in JOBS.values() for job in jobs), parser)
    if options.device == "cpu":
        from threadpoolctl import threadpool_limits

        backends.get("cpu").units = 1
        threadpool_limits(1)
    measure = side_by_side if options.device == "cpu" else gpu_rate
    chosen = [(name, job) for name, jobs in JOBS.items() for job in jobs if job in wanted]
    rows = [row for name, job in chosen for row in measure(name, job, options.quick)]
    common.table(rows)
    name = "features" if options.device == "cpu" else "features_gpu"
    common.save(name, {"device": backends.get(options.device).name, "quick": options.quick, "rows": rows})


if __name__ == "__main__":
    main()
