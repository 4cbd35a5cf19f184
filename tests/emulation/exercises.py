"""Small jobs that between them reach every kernel. Each takes a device and returns arrays by name."""

import functools

import numpy as np

import hpcsim
from hpcsim import backends, engine, structure
from hpcsim.engine import Tuning
from hpcsim.engine.stages import Change, Stage
from hpcsim.models import Custom, KobAndersen, Yukawa
from hpcsim.views.discs import paint

EXERCISES = {}


def exercise(function):
    EXERCISES[function.__name__] = function
    return function


def _stream(models, device, tuning, steps=40):
    """Three frames of each model. The small skin and capacity force rebuilds, and lists that have to grow."""
    specs = [
        engine.RunSpec.create(model, 1, 0, 1e-4 * steps / 4, 1e-4 * steps / 4, dt=1e-4) for model in models
    ]
    tuning = tuning if device == "cuda" else None
    chunks = engine.stream([engine.Job(spec, 3) for spec in specs], backends.get(device), True, tuning)
    results = {}
    for chunk in chunks:
        assert chunk.failure is None
        columns = {
            "unwrapped": chunk.positions + chunk.images * models[chunk.job].box,
            "headings": chunk.headings,
        }
        for name, values in (columns | chunk.observables).items():
            results.setdefault(f"{name} {chunk.job}", []).extend(np.array(values))
    return results


@exercise
def runs_in_shared_memory(device):
    models = [Yukawa(n=100, gamma=gamma, f=8) for gamma in (50, 100, 200, 400)]
    return _stream(models, device, Tuning(skin=0.15, capacity=4))


@exercise
def runs_partly_in_global_memory(device):
    models = [KobAndersen(n=161, dim=3, density=1.1, f=f, active_fraction=0.1) for f in (10, 50)]
    return _stream(models, device, Tuning(skin=0.1, in_shared=3), steps=20)


@exercise
def runs_with_half_lists(device):
    models = [KobAndersen(n=161, dim=3, density=1.1, f=50, active_fraction=0.1)]
    return _stream(models, device, Tuning(skin=0.1, capacity=8, team_blocks=1, half_lists=True), steps=10)


@exercise
def a_run_on_cooperating_blocks(device):
    model = KobAndersen(n=301, dim=2, f=50, active_fraction=0.1)
    return _stream([model], device, Tuning(skin=0.1, capacity=8, team_blocks=3), steps=20)


@exercise
def ramps_of_the_box_and_the_potential(device):
    stage = Stage(0.004, 2, (Change("density", 1.0, 1.2), Change("gamma", 50.0, 100.0)))
    model = Yukawa(n=100, f=8)
    specs = [engine.RunSpec.create(model, 1, replica, 0, None, 1e-4, stages=(stage,)) for replica in (0, 1)]
    tuning = Tuning(skin=0.15, capacity=4) if device == "cuda" else None
    chunks = list(engine.stream([engine.Job(spec, 2) for spec in specs], backends.get(device), False, tuning))
    return {
        f"{name} {chunk.job}": np.array(values)
        for chunk in chunks
        for name, values in {
            "unwrapped": chunk.positions + chunk.images * chunk.boxes[:, None],
            **chunk.observables,
        }.items()
    }


@exercise
def a_retry_with_a_typed_potential(device):
    """Two particles start so close that the first steps blow up, alone and on cooperating blocks."""
    model = Custom(n=100, potential="a * exp(-2 * r) / r**2 + cos(r) * log(r) / 9", a=20, cutoff=2, f=2)
    positions = hpcsim.Simulation(model, device="cpu").positions
    positions[1] = positions[0] + [0.2, 0]
    results = {"forces": hpcsim.pair_forces(model, positions, device=device)[0] / 1000}
    for blocks in (1, 2):
        tuning = Tuning(team_blocks=blocks)
        simulation = hpcsim.Simulation(model, 1, device, 2e-4, positions=positions, tuning=tuning)
        simulation.advance(3)
        assert simulation.retries > 0
        results |= {f"unwrapped {blocks}": simulation.unwrapped, f"retries {blocks}": simulation.retries}
    return results


@exercise
def swimmers_walls_and_diameters(device):
    confined = {"walls": "y", "external": "g * y + max(2 - abs(x - Lx / 2), 0)**2", "g": 3, "f": 8}
    tumbling = KobAndersen(n=130, polydispersity=0.1, tumble_rate=300, chirality=9, f_b=20, **confined)
    fluctuating = Yukawa(n=150, dim=3, density=0.9, gamma=30, propulsion="ornstein-uhlenbeck", **confined)
    first = _stream([tumbling], device, Tuning(skin=0.1, team_blocks=2), steps=20)
    second = _stream([fluctuating], device, Tuning(skin=0.1), steps=20)
    return first | {f"fluctuating {name}": values for name, values in second.items()}


@functools.cache
def _frames(dim):
    """Two frames of unequal counts. In 2D they span more than one tile of particles."""
    rng, n = np.random.default_rng(dim), 150 if dim == 2 else 70
    box = np.array([13.0, 11.0]) if dim == 2 else np.array([4.0, 4.5, 4.2])
    return (
        (rng.random((2, n, dim)) * box).astype(np.float32),
        box,
        rng.integers(0, 2, n),
        np.array([n, n - 9]),
    )


@exercise
def order_and_images(device):
    positions, box, _, counts = _frames(2)
    backend, shifts = backends.get(device), np.float32([[0.3, 0.7], [0.1, 0.2]])
    options = {"counts": backend.to_device(counts), "device": device}
    there = backend.to_device(positions)
    results = {
        "psi6": structure.psi6(there, box, **options),
        "order": structure.psi6_order(there, box, **options),
        "raster": structure.raster(there, box, 16, backend.to_device(shifts), **options),
    }
    return {name: backend.to_host(values) for name, values in results.items()}


def _cells(dim, device):
    positions, box, types, counts = _frames(dim)
    results = {}
    for periodic in (True, False):
        cells = structure.voronoi(positions, box, types, counts=counts, periodic=periodic, device=device)
        results |= {f"{name} {periodic}": cells[name] for name in cells}
    return results


def _shells(dim, device):
    positions, box, types, counts = _frames(dim)
    return {"shells": structure.shells(positions, box, types, counts=counts, device=device)}


def _invariants(dim, device):
    positions, box, types, counts = _frames(dim)
    return {
        f"invariants {periodic}": structure.invariants(
            positions, box, types, counts=counts, periodic=periodic, device=device
        )
        for periodic in (True, False)
    }


def _neighborhoods(dim, device):
    """Between walls, and with diameters."""
    positions, box, types, counts = _frames(dim)
    options, diameters = {"counts": counts, "walls": [1], "device": device}, 0.8 + 0.4 * types
    results = structure.clusters(positions, box, 1.0, diameters, **options)._asdict()
    results |= structure.bragg_peak(positions, box, (3, 5), **options)._asdict()
    results["packing"] = structure.local_packing(positions, box, diameters, 1.2, **options)
    results["correlation"] = structure.correlation(positions, box, positions / box, 2.0, 4, **options)[1]
    order = structure.defects if dim == 2 else structure.steinhardt
    return results | order(positions, box, **options)._asdict()


for _dim in (2, 3):
    EXERCISES[f"neighborhoods_{_dim}d"] = functools.partial(_neighborhoods, _dim)
    EXERCISES[f"invariants_{_dim}d"] = functools.partial(_invariants, _dim)
    EXERCISES[f"voronoi_{_dim}d"] = functools.partial(_cells, _dim)
    EXERCISES[f"shells_{_dim}d"] = functools.partial(_shells, _dim)


@exercise
def painted_discs(device):
    discs = np.array([[4.5, 4.5, 3.0], [9.5, 6.5, 4.0], [0.5, 11.5, 2.0]])
    return {"picture": paint(discs, np.full((3, 4), (255, 0, 0, 255)), (16, 12), device=device) > 100}


@exercise
def pair_statistics(device):
    positions, box, _, counts = _frames(2)
    options = {"counts": counts, "device": device}
    return {
        "g": structure.radial_distribution(positions, box, 3.0, 20, **options)[1],
        "S": structure.structure_factor(positions, box, 5.0, 10, **options)[1],
        "density": structure.local_density(positions, box, 1.5, **options),
        "cluster": structure.largest_cluster(positions, box, 1.0, **options),
        "defects": structure.defect_density(positions, box, **options),
    }
