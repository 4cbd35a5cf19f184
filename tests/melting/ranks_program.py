"""Run by the tests under mpiexec: trains and tests on the CPU, and saves rank 0's outcome to argv[1]."""

import sys
from unittest import mock

import numpy as np
import torch
from synthetic_phases import BOX, crystal, gas, settings, sweep

from hpcsim import parallel
from hpcsim.errors import DataError
from hpcsim.trajectory import ArrayRun
from mlrun import phases
from mlrun.learners import ranks, rehearsal, training
from mlrun.learners.networks import Design
from mlrun.representations import images
from mlrun.representations.examples import ExampleTable

CPU = torch.device("cpu")


def pictures(runs):
    return images.Images(runs, 16, CPU, 1 << 30)


def weights_after(examples, batch, epochs):
    runs = examples.run[-1] + 1
    targets, rows = np.arange(runs)[:, None] // (runs / 2), np.arange(len(examples.run))
    design = Design("small", 16, (8,), epochs, batch, 1e-3)
    network = training.fit(training.Lesson("test", design, examples, rows, targets, np.ones(runs), 1))
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach().numpy()


def seven_of_ten():
    """A fixed classifier, which says yes to a pile of particles, on ten frames of which seven are piles."""
    positions = gas(np.random.default_rng(0), 10)
    positions[:7] = 0
    frames = pictures([ArrayRun(positions, BOX)])

    def classifier(batch):
        return batch.flatten(1).amax(dim=1, keepdim=True) - 20

    tally = training.tally(classifier, frames, np.arange(10), 4, 0)
    return [tally.votes.item(), tally.rows.item()]


def outcome():
    runs = sweep([gas, crystal], frames=25)
    if "fail" in sys.argv and parallel.world().rank == 1:
        raise DataError("this rank cannot read its data")
    with mock.patch.object(images, "PAGE_BYTES", 8000):  # four pages
        trained = weights_after(pictures(runs), batch=10, epochs=2)
    starved = weights_after(pictures(sweep([gas, crystal], frames=1, replicas=1)), batch=1, epochs=2)
    both = sweep([gas] * 2 + [crystal] * 3, frames=12)
    values = np.random.default_rng(1).normal(size=(101, 5)).astype(np.float32)
    return {
        "particles": weights_after(ExampleTable(values, np.arange(101) // 26, np.zeros(101), CPU), 10, 2),
        "transitions": [found.model_dump_json() for found in phases.learn(both, settings()).transitions],
        "rehearsed": [rehearsal.network_step("cpu"), rehearsal.tree_exchange()],
        "trained": trained,
        "starved": starved,
        "untrained": weights_after(pictures(runs), 10, 0),
        "tally": seven_of_ten(),
    }


if __name__ == "__main__":
    with parallel.abort_on_error(), ranks.process_group(CPU):
        found = outcome()
        if parallel.world().is_root:
            np.savez(sys.argv[1], **found)
