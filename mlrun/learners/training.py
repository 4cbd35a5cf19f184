"""The one training loop, for a single process and for DDP over any number of ranks.

A lesson is a table of targets with a row for each run and a column for each head; NaN means that the head
ignores that run. The loss is binary cross-entropy, summed over a global batch and divided by its size, so
the ranks' shares of a batch need not be equal and nothing is padded.
"""

from __future__ import annotations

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
from mlrun.data.cache import Arrays, Entry, digest
from mlrun.data.sharing import say
from mlrun.learners import ranks
from mlrun.learners.networks import Design
from mlrun.representations.examples import Batch, Examples

CHECKPOINT_SECONDS = 120.0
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

    def entry(self, what: str) -> Entry:
        return Entry(self.cache, (what, self.name, self.design.name), self.key)


@dataclass(frozen=True)
class Tally:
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
    world, entry = parallel.world(), lesson.entry("outcome")
    outcome = world.bcast(entry.load() if world.is_root else None)
    if outcome is None:
        outcome = test(fit(lesson))
        if world.is_root:
            entry.save(outcome)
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
        checkpoint = lesson.entry("checkpoint")
        state = checkpoint.load()
        done = _restore(state, network, optimiser) if all(world.allgather(bool(state))) and state else 0
        step = _stepper(lesson, network, optimiser)

        saved = spoke = time.monotonic()
        for page in _pages(lesson, done):
            torch.manual_seed(_stream(lesson.seed, done + 1, world.rank))  # dropout, the same after a resume
            for batch in page:
                step(batch)
                if time.monotonic() - spoke > _PROGRESS_SECONDS:
                    say(f"  {lesson.name}: epoch {done // examples.pages + 1} of {design.epochs}")
                    spoke = time.monotonic()
            done += 1
            if world.is_root and time.monotonic() - saved > CHECKPOINT_SECONDS:
                checkpoint.save(_state(network, optimiser, done))
                saved = time.monotonic()

    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError(f"Training diverged ({lesson.name}). Lower melting.learning_rate.")
    network.zero_grad()
    return network.eval()


def _stream(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _pages(lesson: Lesson, done: int) -> Iterator[Iterator[Batch]]:
    """The pages of all epochs, after the first `done`."""
    design, examples = lesson.design, lesson.examples
    for epoch in range(done // examples.pages, design.epochs):
        skip = max(0, done - epoch * examples.pages)
        yield from examples.batches(lesson.rows, design.batch, (lesson.seed, 1 + epoch), skip)


def precision(device: torch.device) -> torch.autocast:
    """Mixed precision on a GPU: bfloat16, or float16 before Ampere. A CPU keeps float32."""
    old = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8
    return torch.autocast(
        device.type, torch.float16 if old else torch.bfloat16, enabled=device.type == "cuda"
    )


def _stepper(lesson: Lesson, network: nn.Module, optimiser: torch.optim.Optimizer) -> Callable[[Batch], None]:
    """A function that takes one step, without waiting for the device."""
    device, size = lesson.examples.device, parallel.world().size
    model = (
        nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True) if size > 1 else network
    )
    targets = torch.tensor(np.nan_to_num(lesson.targets), dtype=torch.float32, device=device)
    factors = np.isfinite(lesson.targets) * lesson.weights[:, None] * size  # DDP averages over ranks
    weights = torch.tensor(factors, dtype=torch.float32, device=device)
    autocast = precision(device)
    scaler = torch.amp.GradScaler("cuda", enabled=autocast.fast_dtype == torch.float16)

    def step(batch: Batch) -> None:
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
def tally(network: nn.Module, examples: Examples, rows: np.ndarray, batch_size: int, seed: int) -> Tally:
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
    return Tally(total[:, 0], votes, confidence)


def weights_of(network: nn.Module) -> Arrays:
    return {name: value.cpu().numpy() for name, value in network.state_dict().items()}


def _state(network: nn.Module, optimiser: torch.optim.Optimizer, done: int) -> Arrays:
    arrays = {f"network/{name}": value for name, value in weights_of(network).items()}
    for index, moments in optimiser.state_dict()["state"].items():
        arrays |= {f"{index}/{name}": value.cpu().numpy() for name, value in moments.items()}
    return {**arrays, "done/pages": np.array(done)}


def _restore(state: Arrays, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Load a checkpoint, and return how many pages it had been trained on."""
    parts: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in state.items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = torch.from_numpy(value)
    network.load_state_dict(parts.pop("network"))
    done = int(parts.pop("done")["pages"])
    moments = {int(index): tensors for index, tensors in parts.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return done
