"""The data-driven criterion (section III, appendix C): a classifier trained on the labels from confusion.

Its two outputs are confidences in the two phases, and a sweep's transition is where their means cross.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import nn

from hpcsim import parallel, structure
from hpcsim.errors import DataError
from hpcsim.files import replacing
from hpcsim.trajectory import Run
from mlrun import results
from mlrun.learners import ranks, training
from mlrun.learners.networks import Design
from mlrun.papers import melting as paper
from mlrun.phases import peaks
from mlrun.phases.groups import Group
from mlrun.phases.splits import Selection
from mlrun.phases.validation import Setup
from mlrun.representations import images

FOLDER = "models/criterion"
# A network learns where the crystal's Bragg peaks lie in the image, so these must match its training data.
_SIZE_TOLERANCE = 0.02
_ANGLE_TOLERANCE = np.radians(3)
_ORDERED = 0.3  # |mean q6|^2 above which a frame has an orientation


@dataclass(frozen=True)
class Prediction:
    """Each frame's probability of `phases[1]`; NaN, for the reason in `problem`, where there is none."""

    name: str
    probability: np.ndarray
    phases: tuple[str, ...]
    problem: str | None


def establish(
    setup: Setup,
    groups: Sequence[Group],
    values: Sequence[float | None],
    phases: list[str],
    device: torch.device,
) -> dict[str, Any] | None:
    """Train on the sweeps whose transitions `values` gives, but for unseen ones; then apply to all sweeps."""
    usable = [
        (group, value)
        for group, value in zip(groups, values, strict=True)
        if value is not None and not group.is_among(setup.settings.unseen)
    ]
    if not usable:
        return None
    first = Counter(group.runs[0].n for group, _ in usable).most_common(1)[0][0]
    example = next(group.runs[0] for group, _ in usable if group.runs[0].n == first)
    domain = {"particles": example.n, "aspect": _aspect(example), "periodic": bool(example.periodic)}
    alike = [group for group in groups if not any(_mismatch(domain, run) for run in group.runs)]
    seen = [(group, value) for group, value in usable if any(group is other for other in alike)]
    if not seen:
        return None

    frames = images.Frames([run for group, _ in seen for run in group.runs], device)
    high = np.concatenate([group.points[group.point] > value for group, value in seen])
    design = Design.choose(setup.settings, frames.particles, int(frames.lengths.sum()))
    everything, targets = Selection.everything(frames.lengths), np.column_stack([~high, high]).astype(float)
    task = training.Task("criterion", design, frames, everything, targets, np.ones(len(high)), setup.seed)
    card = {
        "kind": "criterion",
        "key": task.key,
        "along": groups[0].along,
        "phases": phases,
        "image": images.RECIPE,
        "network": dataclasses.asdict(design),
        "domain": {**domain, "orientation": _orientation(frames.runs, device.type)},
        "trained_on": [{"where": group.where, "transition": value} for group, value in seen],
    }
    network = _trained(setup, task, card)

    def confidence(source: images.Frames) -> np.ndarray:
        tally = training.tally(network, design, source, Selection.everything(source.lengths), setup.seed)
        return tally.confidence

    shares = np.split(confidence(frames), np.cumsum([len(group.runs) for group, _ in seen])[:-1])
    known = {id(group): share for (group, _), share in zip(seen, shares, strict=True)}
    frames.forget()
    curves = [
        _curve(group, known[id(group)], True)
        if id(group) in known
        else _curve(group, confidence(images.Frames(group.runs, device)), False)
        for group in alike
    ]
    model = FOLDER if setup.out else None
    return {"model": model, "frames": frames.lengths.sum(), "network": card["network"], "curves": curves}


def _trained(setup: Setup, task: training.Task, card: dict[str, Any]) -> nn.Module:
    """The saved network if it was trained on this very task; otherwise a new one, saved."""
    world = parallel.world()
    if setup.out is None:
        return training.fit(task)
    folder = setup.out / FOLDER
    try:
        saved, _, network = load(folder, task.frames.device)
    except DataError:
        saved = {}
    if not all(world.allgather(saved.get("key") == task.key)):
        network = training.fit(task, setup.checkpoints)
    if world.is_root:
        if saved.get("key") != task.key:
            with replacing(folder / "weights.safetensors") as draft:
                # Not `save_file`, whose files only their owner may read.
                draft.write_bytes(safetensors.torch.save(network.state_dict(), {"key": task.key}))
        results.write_json(folder / "model.json", card)
        training.discard_checkpoint(setup.checkpoints, task)
    return network


def left_over(out: Path) -> list[str]:
    """Collective. A note on a saved criterion that this call did not make, if there is one."""
    there = parallel.world().bcast((out / FOLDER).exists())
    return [f"{FOLDER} is from an earlier call, and not from these results."] * there


def set_aside(out: Path) -> list[str]:
    """Collective. Move a saved criterion whose labels no longer hold out of `predict`'s way, and say so."""
    world, notes = parallel.world(), []
    if world.is_root and (out / FOLDER).exists():
        names = (f"{FOLDER}-earlier-{number}" for number in itertools.count(1))
        name = next(name for name in names if not (out / name).exists())
        (out / FOLDER).rename(out / name)
        notes.append(f"These results do not support the criterion of an earlier call. It is now {name}.")
    return world.bcast(notes)


def _curve(group: Group, confidence: np.ndarray, seen: bool) -> dict[str, Any]:
    """A sweep's mean confidences, from their (runs, 2) sums. The error is the replicas' spread."""

    def mean(included: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return (
                group.total(confidence * included[:, None]) / group.total(group.frames * included)[:, None]
            ).T

    replica = np.array([run.replica for run in group.runs])
    low, high = mean(np.ones(len(replica)))
    found = peaks.crossings(group.points, high - low, 0)
    value = error = None
    if found:
        value = float(np.median(found))
        each = [np.diff(mean(replica == number), axis=0)[0] for number in np.unique(replica)]
        others = np.array([*found, *(x for curve in each for x in peaks.crossings(group.points, curve, 0))])
        step = np.diff(group.points)[np.searchsorted(group.points[1:-1], value)]
        error = float(max(np.sqrt(np.mean((others - value) ** 2)), step / 2))
    return {
        **group.heading(),
        **group.transition(value, error),
        "seen": seen,
        "points": group.points,
        "confidence_low": low,
        "confidence_high": high,
        "crossings": found,
        "paper": paper.published(group),
    }


def load(folder: Path, device: torch.device) -> tuple[dict[str, Any], Design, nn.Module]:
    """A saved criterion's description, design and network. Only numbers and JSON are read."""
    try:
        card = results.read_json(folder / "model.json")
        if card["kind"] != "criterion" or card["image"] != images.RECIPE:
            raise DataError(f"{folder} is not a criterion that this version of hpcsim can apply.")
        design = Design(**{**card["network"], "hidden": tuple(card["network"]["hidden"])})
        with torch.device("meta"):
            network = design.build(heads=2)
        with safetensors.safe_open(folder / "weights.safetensors", "pt") as file:
            if (file.metadata() or {}).get("key") != card["key"]:
                raise DataError(f"The weights in {folder} belong to another model. Run `hpcsim learn` again.")
            network.load_state_dict({name: file.get_tensor(name) for name in file.keys()}, assign=True)  # noqa: SIM118
    except (OSError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise DataError(f"The criterion in {folder} is missing or damaged ({error}).") from error
    return card, design, network.to(device).eval()


@torch.no_grad()
def apply(model_dir: str | Path, runs: Iterable[Run], device: str = "auto") -> list[Prediction]:
    """A saved criterion's answer for every frame. Frames unlike its training data get none."""
    place = ranks.torch_device(device)
    card, design, network = load(Path(model_dir), place)
    domain, predictions = card["domain"], []
    for run in runs:
        probability, problem = np.full(run.frames, np.nan), _mismatch(domain, run)
        for start in range(0, 0 if problem else run.frames, design.batch):
            frames = slice(start, min(start + design.batch, run.frames))
            with training.precision(place):
                outputs = network(images.still(run, frames, design.pixels, place)).double().sigmoid()
            probability[frames] = (outputs[:, 1] / outputs.sum(dim=1)).cpu().numpy()
            if domain["orientation"] is not None:
                order = structure.psi6(run.positions[frames], run.box, device=place.type).mean(axis=1)
                angle = np.abs(np.angle(order * np.exp(-6j * domain["orientation"]))) / 6
                probability[frames][(np.abs(order) ** 2 > _ORDERED) & (angle > _ANGLE_TOLERANCE)] = np.nan
        if not problem and np.isnan(probability).any():
            problem = (
                f"{np.isnan(probability).sum()} of {run.frames} frames hold a crystal turned by over "
                f"{np.degrees(_ANGLE_TOLERANCE):g} degrees from the usual one in training"
            )
        predictions.append(Prediction(run.name, probability, tuple(card["phases"]), problem))
    return predictions


def _aspect(run: Run) -> float:
    return float(run.box[0] / run.box[1])


def _mismatch(domain: dict[str, Any], run: Run) -> str | None:
    if run.dim != 2 or run.periodic != domain["periodic"]:
        return f"the criterion was trained on {'periodic' if domain['periodic'] else 'open'} 2D frames"
    if abs(run.n / domain["particles"] - 1) > _SIZE_TOLERANCE:
        return f"it has {run.n} particles, and the criterion was trained on {domain['particles']}"
    if abs(_aspect(run) / domain["aspect"] - 1) > _SIZE_TOLERANCE:
        return f"its box has the aspect {_aspect(run):.3f}, and the criterion's had {domain['aspect']:.3f}"
    return None


def _orientation(runs: Sequence[Run], device: str) -> float | None:
    """The angle that all crystals among these runs' last frames share, if they do."""
    if not runs[0].periodic:
        return None
    order = np.array([structure.psi6(run.positions[-1], run.box, device=device).mean() for run in runs])
    ordered = order[np.abs(order) ** 2 > _ORDERED]
    direction = np.mean(ordered / np.abs(ordered)) if len(ordered) else 0
    return float(np.angle(direction) / 6) if abs(direction) > 0.9 else None
