"""The one training loop, for a single process and for DDP over any number of ranks.

A lesson is a table of targets with a row for each run and a column for each head; NaN means that the head
ignores that run. The loss is binary cross-entropy, summed over a global batch and divided by its size, so
the ranks' shares of a batch need not be equal and nothing is padded.
"""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from hpcsim import parallel
from hpcsim.errors import InputError
from hpcsim.measuring.cache import Arrays, digest
from mlrun.data.cache import LearningEntry
from mlrun.data.sharing import say
from mlrun.learners import ranks
from mlrun.learners.checkpoints import Checkpoints, Position
from mlrun.learners.networks import Design
from mlrun.representations.examples import Examples, Minibatch

_PROGRESS_SECONDS = 20.0


@dataclass(frozen=True)
class Lesson:
    """One training, on the `rows` of `examples`. `weights` has a factor on the loss for each run."""

    name: str
    design: Design
    examples: Examples
    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    seed: int
    cache: Path | None = None

    @property
    def key(self) -> str:
        """Names everything that the outcome depends on."""
        return digest(
            self.design, self.examples.fingerprint, self.rows, self.targets, self.weights, self.seed
        )

    def entry(self, what: str) -> LearningEntry:
        return LearningEntry(self.cache, (what, self.name, self.design.name), self.key)


@dataclass(frozen=True)
class Votes:
    """What a network said of each run, summed over the rows that it was shown."""

    rows: np.ndarray  # (runs,)
    votes: np.ndarray  # (runs, heads): rows with an output above one half
    confidence: np.ndarray  # (runs, heads): the sum of the outputs


def _check_memory(lesson: Lesson) -> None:
    """Collective. Refuse a network that will not fit."""
    design, examples, world = lesson.design, lesson.examples, parallel.world()
    share = math.ceil(min(design.batch, len(lesson.rows)) / world.size)
    needed = design.training_bytes(lesson.targets.shape[1], examples.columns, share) + 3 * examples.page_bytes
    free = min(world.allgather(ranks.free_memory(examples.device)))
    if needed > free:
        raise InputError(
            f"The {design.name} network (hidden layers {list(design.hidden)}, batch {design.batch}) needs "
            f"about {needed / 1e9:.1f} GB on each rank, and {free / 1e9:.1f} GB is free. Lower "
            "melting.hidden, melting.batch or, for images, melting.pixels."
        )


def remembered(lesson: Lesson, test: Callable[[nn.Sequential], Arrays]) -> Arrays:
    """Collective. What `test` makes of the trained network: from the cache, if an earlier call finished."""
    world = parallel.world()
    outcome = lesson.entry("outcome").load_or_make(lambda: test(fit(lesson)), world)
    if world.is_root:
        lesson.entry("checkpoint").discard()
    return outcome


def fit(lesson: Lesson) -> nn.Sequential:
    """Collective. Train a new network with Adam, carrying on from a checkpoint if the cache has one."""
    design, examples, device, world = lesson.design, lesson.examples, lesson.examples.device, parallel.world()
    _check_memory(lesson)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(_stream(lesson.seed))
        with device:
            network = design.build(lesson.targets.shape[1], examples.columns)
        optimiser = torch.optim.Adam(network.parameters(), lr=design.learning_rate, fused=True)
        checkpoints = Checkpoints(lesson.entry("checkpoint"), network, optimiser)
        start, spoke = checkpoints.restore(), time.monotonic()
        if start.steps:
            say(f"  {lesson.name}: resuming at step {start.steps}")
        step = _stepper(lesson, network, optimiser)
        random_layers = any(isinstance(layer, nn.Dropout) for layer in network)
        for batch, position in _batches(lesson, start):
            if random_layers:  # so that they are the same after a resume
                torch.manual_seed(_stream(lesson.seed, position.steps, world.rank))
            step(batch)
            checkpoints.reached(position)
            if time.monotonic() - spoke > _PROGRESS_SECONDS:
                say(f"  {lesson.name}: epoch {position.page // examples.pages + 1} of {design.epochs}")
                spoke = time.monotonic()

    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError(f"Training diverged ({lesson.name}). Lower melting.learning_rate.")
    network.zero_grad()
    return network.eval()


def _stream(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _batches(lesson: Lesson, start: Position) -> Iterator[tuple[Minibatch, Position]]:
    """The batches of all epochs from `start` on, each with the position after it."""
    design, examples, steps = lesson.design, lesson.examples, start.steps
    for epoch in range(start.page // examples.pages, design.epochs):
        first = max(start.page, epoch * examples.pages)
        pages = examples.batches(lesson.rows, design.batch, (lesson.seed, 1 + epoch), first % examples.pages)
        for page, batches in enumerate(pages, first):
            done = start.batch if page == start.page else 0
            for number, batch in enumerate(itertools.islice(batches, done, None), done + 1):
                steps += 1
                yield batch, Position(page, number, steps)


def precision(device: torch.device) -> torch.autocast:
    """Mixed precision on a GPU: bfloat16, or float16 before Ampere. A CPU keeps float32."""
    old = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8
    return torch.autocast(
        device.type, torch.float16 if old else torch.bfloat16, enabled=device.type == "cuda"
    )


def _stepper(
    lesson: Lesson, network: nn.Module, optimiser: torch.optim.Optimizer
) -> Callable[[Minibatch], None]:
    """A function that takes one step, without waiting for the device."""
    device, size = lesson.examples.device, parallel.world().size
    parallel.world().barrier()  # A rank may come late, and only MPI waits without a time limit.
    model = ranks.shared(network, device)
    targets = torch.tensor(np.nan_to_num(lesson.targets), dtype=torch.float32, device=device)
    factors = np.isfinite(lesson.targets) * lesson.weights[:, None] * size  # DDP averages over ranks
    weights = torch.tensor(factors, dtype=torch.float32, device=device)
    autocast = precision(device)
    scaler = torch.amp.GradScaler("cuda", enabled=autocast.fast_dtype == torch.float16)

    def step(batch: Minibatch) -> None:
        with autocast:
            logits = model(batch.inputs)
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits.float(), targets[batch.run], weights[batch.run], reduction="sum"
        )
        optimiser.zero_grad()
        scaler.scale(loss / batch.size).backward()
        scaler.step(optimiser)
        scaler.update()

    return step


@torch.no_grad()
def tally(network: nn.Module, examples: Examples, rows: np.ndarray, batch_size: int, seed: int) -> Votes:
    """Collective. Show the network each of these rows once, on whichever rank holds it."""
    sums = None
    with precision(examples.device):
        for page in examples.batches(rows, batch_size, (seed, 0)):
            for batch in page:
                logits = network(batch.inputs).double()
                said = torch.cat(
                    [logits.new_ones(len(logits), 1), (logits > 0).double(), logits.sigmoid()], 1
                )
                sums = said.new_zeros(examples.run[-1] + 1, said.shape[1]) if sums is None else sums
                sums.index_add_(0, batch.run, said)
    if sums is None:
        raise InputError("There are no frames to test on.")
    total = parallel.world().allreduce_sum(sums.cpu().numpy())
    votes, confidence = np.split(total[:, 1:], 2, axis=1)
    return Votes(total[:, 0], votes, confidence)
