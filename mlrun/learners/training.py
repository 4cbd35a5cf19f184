"""The one training loop, for a single process and for DDP over any number of ranks.

A task is a table of targets with a row for each run and a column for each head; NaN means that the head
ignores that run. The loss is binary cross-entropy, summed over a global batch and divided by its size, so
the ranks' shares of a batch need not be equal and nothing is padded.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn

from hpcsim import __version__, parallel
from hpcsim.errors import DataError, InputError
from hpcsim.files import replacing
from mlrun import results
from mlrun.learners import ranks
from mlrun.learners.networks import Design
from mlrun.phases.splits import Selection
from mlrun.representations.images import Batch, Frames

CHECKPOINT_SECONDS = 120.0
_PROGRESS_SECONDS = 20.0


def say(message: str) -> None:
    if parallel.world().is_root:
        print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Task:
    """One training. `weights` has a factor on the loss for each run."""

    name: str
    design: Design
    frames: Frames
    selection: Selection
    targets: np.ndarray
    weights: np.ndarray
    seed: int

    @property
    def key(self) -> str:
        """Names everything that the outcome depends on."""
        arrays = (self.selection.start, self.selection.stop, self.targets, self.weights)
        parts = [__version__, dataclasses.asdict(self.design), self.frames.fingerprint, self.seed]
        text = json.dumps(results.plain([*parts, self.selection.outside, *arrays]))
        return hashlib.sha256(text.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Tally:
    """What a network said of each run, summed over the frames that it was shown."""

    frames: np.ndarray  # (runs,)
    votes: np.ndarray  # (runs, heads): frames with an output above one half
    confidence: np.ndarray  # (runs, heads): the sum of the outputs


def check_memory(design: Design, heads: int, frames: Frames) -> None:
    """Refuse a network that will not fit, before any work."""
    images = -(-min(design.batch, int(frames.lengths.sum())) // parallel.world().size)
    needed = design.training_bytes(heads, images) + 3 * frames.page_bytes
    free = min(parallel.world().allgather(ranks.free_memory(frames.device)))
    if needed > free:
        raise InputError(
            f"The {design.name} network ({design.pixels} pixels, hidden layers {list(design.hidden)}, batch "
            f"{design.batch}) needs about {needed / 1e9:.1f} GB on each rank, and {free / 1e9:.1f} GB is "
            "free. Lower melting.pixels, melting.hidden or melting.batch."
        )


def remembered(folder: Path | None, task: Task, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The outcome of `work`, which trains on `task`: from `folder` if an earlier call finished it."""
    world = parallel.world()
    path = folder / f"{task.key}.json" if folder else None
    outcome = None
    if path and world.is_root and path.exists():
        try:
            outcome = results.read_json(path)
        except DataError:
            say(f"{path} is unreadable, so {task.name} is trained again.")
    outcome = world.bcast(outcome)
    if outcome is None:
        outcome = results.plain(work())
        if path and world.is_root:
            results.write_json(path, outcome)
            discard_checkpoint(folder, task)
    return outcome


def discard_checkpoint(folder: Path | None, task: Task) -> None:
    if folder:
        (folder / f"{task.key}.safetensors").unlink(missing_ok=True)


def fit(task: Task, folder: Path | None = None) -> nn.Sequential:
    """Train a new network with Adam, carrying on from a checkpoint in `folder` if there is one."""
    design, frames, device, world = task.design, task.frames, task.frames.device, parallel.world()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(_stream(task.seed))
        with device:
            network = design.build(task.targets.shape[1])
        optimiser = torch.optim.Adam(network.parameters(), lr=design.learning_rate, fused=True)
        checkpoint = folder / f"{task.key}.safetensors" if folder else None
        done = 0
        if checkpoint and world.bcast(checkpoint.exists()):
            done = _restore(checkpoint, network, optimiser)
        step = _stepper(task, network, optimiser)

        saved = spoke = time.monotonic()
        for page in _pages(task, done):
            torch.manual_seed(_stream(task.seed, done + 1, world.rank))  # dropout, the same after a resume
            for batch in page:
                step(batch)
                if time.monotonic() - spoke > _PROGRESS_SECONDS:
                    say(f"  {task.name}: epoch {done // frames.pages + 1} of {design.epochs}")
                    spoke = time.monotonic()
            done += 1
            if checkpoint and world.is_root and time.monotonic() - saved > CHECKPOINT_SECONDS:
                _save(checkpoint, network, optimiser, done)
                saved = time.monotonic()

    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError(f"Training diverged ({task.name}). Lower melting.learning_rate.")
    network.zero_grad()
    return network.eval()


def _stream(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _pages(task: Task, done: int) -> Iterator[Iterator[Batch]]:
    """The pages of all epochs, after the first `done`."""
    design, frames = task.design, task.frames
    for epoch in range(done // frames.pages, design.epochs):
        skip = max(0, done - epoch * frames.pages)
        yield from frames.batches(task.selection, design.pixels, design.batch, (task.seed, 1 + epoch), skip)


def precision(device: torch.device) -> torch.autocast:
    """Mixed precision on a GPU: bfloat16, or float16 before Ampere. A CPU keeps float32."""
    old = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] < 8
    return torch.autocast(
        device.type, torch.float16 if old else torch.bfloat16, enabled=device.type == "cuda"
    )


def _stepper(task: Task, network: nn.Module, optimiser: torch.optim.Optimizer) -> Callable[[Batch], None]:
    """A function that takes one step, without waiting for the device."""
    device, size = task.frames.device, parallel.world().size
    model = (
        nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True) if size > 1 else network
    )
    targets = torch.tensor(np.nan_to_num(task.targets), dtype=torch.float32, device=device)
    factors = np.isfinite(task.targets) * task.weights[:, None] * size  # DDP averages over ranks
    weights = torch.tensor(factors, dtype=torch.float32, device=device)
    autocast = precision(device)
    scaler = torch.amp.GradScaler("cuda", enabled=autocast.fast_dtype == torch.float16)

    def step(batch: Batch) -> None:
        with autocast:
            logits = model(batch.images)
        loss = nn.functional.binary_cross_entropy_with_logits(
            logits.float(), targets[batch.run], weights[batch.run], reduction="sum"
        )
        optimiser.zero_grad()
        scaler.scale(loss / batch.size).backward()
        scaler.step(optimiser)
        scaler.update()

    return step


@torch.no_grad()
def tally(network: nn.Module, design: Design, frames: Frames, selection: Selection, seed: int) -> Tally:
    """Show the network each selected frame once, at a random shift, on whichever rank holds it."""
    sums = None
    with precision(frames.device):
        for page in frames.batches(selection, design.pixels, design.batch, (seed, 0)):
            for batch in page:
                logits = network(batch.images).double()
                rows = torch.cat(
                    [logits.new_ones(len(logits), 1), (logits > 0).double(), logits.sigmoid()], 1
                )
                sums = rows.new_zeros(len(frames.runs), rows.shape[1]) if sums is None else sums
                sums.index_add_(0, batch.run, rows)
    if sums is None:
        raise InputError("There are no frames to test on.")
    total = parallel.world().allreduce_sum(sums.cpu().numpy())
    votes, confidence = np.split(total[:, 1:], 2, axis=1)
    return Tally(total[:, 0], votes, confidence)


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, done: int) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    with replacing(path) as draft:
        safetensors.torch.save_file({**tensors, "done/pages": torch.tensor(done)}, draft)


def _restore(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> int:
    """Load a checkpoint, and return how many pages it had been trained on."""
    try:
        tensors = safetensors.torch.load_file(path)
    except safetensors.SafetensorError:
        say(f"{path} is unreadable, so this training starts again.")
        return 0
    parts: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in tensors.items():
        part, name = key.split("/")
        parts.setdefault(part, {})[name] = value
    network.load_state_dict(parts.pop("network"))
    done = int(parts.pop("done")["pages"])
    state = {int(index): moments for index, moments in parts.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return done
