"""Run by the tests under mpiexec: trains and tests on the CPU, and saves rank 0's outcome to argv[1]."""

import sys
from unittest import mock

import numpy as np
import torch
from synthetic_phases import BOX, crystal, gas, sweep

from hpcsim import parallel
from hpcsim.errors import DataError
from hpcsim.trajectory import ArrayRun
from mlrun.learners import ranks, training
from mlrun.learners.networks import Design
from mlrun.phases.splits import Selection
from mlrun.representations import images

CPU = torch.device("cpu")


def weights_after(runs, batch, epochs):
    frames = images.Frames(runs, CPU)
    targets = np.arange(len(runs))[:, None] // (len(runs) / 2)
    design, everything = Design("small", 16, (8,), epochs, batch, 1e-3), Selection.everything(frames.lengths)
    network = training.fit(training.Task("test", design, frames, everything, targets, np.ones(len(runs)), 1))
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach().numpy()


def seven_of_ten():
    """A fixed classifier, which says yes to a pile of particles, on ten frames of which seven are piles."""
    positions = gas(np.random.default_rng(0), 10)
    positions[:7] = 0
    frames = images.Frames([ArrayRun(positions, BOX)], CPU)

    def classifier(batch):
        return batch.flatten(1).amax(dim=1, keepdim=True) - 20

    tally = training.tally(
        classifier, Design("small", 16, (), 1, 4, 1), frames, Selection.everything([10]), 0
    )
    return [tally.votes.item(), tally.frames.item()]


def outcome():
    runs = sweep([gas, crystal], frames=25)
    if "fail" in sys.argv and parallel.world().rank == 1:
        raise DataError("this rank cannot read its data")
    with mock.patch.object(images, "PAGE_BYTES", 8000):  # four pages
        trained = weights_after(runs, batch=10, epochs=2)
    starved = weights_after(sweep([gas, crystal], frames=1, replicas=1), batch=1, epochs=2)
    return {
        "trained": trained,
        "starved": starved,
        "untrained": weights_after(runs, 10, 0),
        "tally": seven_of_ten(),
    }


if __name__ == "__main__":
    with parallel.abort_on_error(), ranks.process_group(CPU):
        found = outcome()
        if parallel.world().is_root:
            np.savez(sys.argv[1], **found)
