"""From a study to work: its runs, what a folder lacks of them, and which rank does what."""

import dataclasses
import heapq
import itertools
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcsim import engine, models
from hpcsim.engine import RunSpec, State
from hpcsim.errors import InputError
from hpcsim.store import disk, layout
from hpcsim.store.checkup import Checkup, Restart
from hpcsim.store.dataset import run_key
from hpcsim.store.folder import STUDY_FILE, Folder, run_name
from hpcsim.store.manifest import Entry, Manifest
from hpcsim.study import Study, load
from hpcsim.study.source import read_text

_SPEC_FIELDS = ("seed", "dt", "integrator", "start", "equilibrate_steps", "frame_steps")


@dataclass(frozen=True)
class Task:
    """Bring one run from `restart` up to `frames` frames."""

    key: str
    frames: int
    restart: Restart
    cost: float


def study_for(study: str | os.PathLike[str] | Study, output: str | os.PathLike[str] | None) -> Study:
    """The study, with the defaults that hold in the folder `output`."""
    return load(study, first_release=output is not None and Folder.scan(output).first_release)


def run_specs(study: Study) -> dict[str, RunSpec]:
    """Every run of the study, by key. An unsafe time step is refused here, before any work."""
    run, specs = study.run, {}
    for model in study.points:
        try:
            spec = RunSpec.create(
                model, study.seed, 0, run.equilibrate, run.frame_interval, run.dt, run.integrator, run.start
            )
        except InputError as error:
            raise InputError(f"[run] at {study.label(model)}: {error}") from None
        for replica in range(run.replicas):
            specs[run_key(model.identity, replica)] = dataclasses.replace(spec, replica=replica)
    return specs


def stored_spec(entry: Entry) -> RunSpec:
    """A run carries on with the time step that it was laid out with."""
    return RunSpec(model=models.restore(entry.params), replica=entry.replica, **(entry.spec or {}))


def remaining_cost(spec: RunSpec, frames: int, step: int) -> float:
    return float(spec.cost(frames)) * max(0.0, 1 - step / max(1, spec.total_steps(frames)))


def missing_entries(study: Study, specs: Mapping[str, RunSpec], folder: Folder | None) -> list[Entry]:
    """Room for the runs and frames that the study asks for and the folder has no room for."""
    entries, frames = [], study.run.frames
    for key, spec in specs.items():
        wide = spec.most_crossings(frames) >= 2**15
        if folder and (chain := folder.chains.get(key)):
            if chain.capacity < frames:
                more = frames - chain.capacity
                entries.append(
                    dataclasses.replace(
                        chain.entry, first_frame=chain.capacity, frames=more, wide_images=wide
                    )
                )
            continue
        model = spec.model
        entry = Entry(
            key=key,
            name=run_name(study.label(model) if study.swept else "", spec.replica),
            params=model.params,
            replica=spec.replica,
            n=model.n,
            box=model.box.tolist(),
            frames=frames,
            arrays=["positions", "images", "headings"] if study.run.headings else ["positions", "images"],
            observables=list(engine.OBSERVABLES),
            spec={name: getattr(spec, name) for name in _SPEC_FIELDS},
            state_bytes=State.nbytes(model),
            wide_images=wide,
        )
        entries.append(entry)
    return entries


def _refuse_contradiction(study: Study, folder: Folder) -> None:
    """A study may add points, replicas and frames to a folder. Any other change would mix unlike runs."""
    if folder.is_imported:
        raise InputError(f"{folder.path} holds imported data. Simulate into a folder of its own.")
    changes, hint = [], ""
    stored = folder.parts[0].manifest.settings or {}
    for name, value in _settings(study).items():
        if value != stored[name]:
            changes.append(f"{name} is {_shown(value)} in the study but {_shown(stored[name])} in the data")
    fixed = ["kind", *study.fixed, *(name for part in folder.parts for name in part.manifest.fixed)]
    for name in dict.fromkeys(name for name in fixed if name not in study.swept):
        had = {json.dumps(chain.entry.all_params.get(name)) for chain in folder.chains.values()}
        if new := {json.dumps(model.params.get(name)) for model in study.points} - had:
            changes.append(f"{name} is {min(new)} in the study but {', '.join(sorted(had)[:5])} in the data")
            if name == "kind":
                break
            hint = " To add another value of a model parameter, name it in a [[sweep]] block."
    if changes:
        raise InputError(
            f"The study contradicts the data in {folder.path}: {'; '.join(changes)}. Nothing was changed. "
            f"Undo the change, or choose another folder.{hint}"
        )


def _holds_work(folder: Folder) -> bool:
    """False if nothing was ever committed, as when a potential did not compile: then no study contradicts."""
    commits = (chain.committed() for chain in folder.chains.values())
    return any(commit is None or commit.frames or commit.step for commit in commits)


def folder_for(study: Study, path: str | os.PathLike[str]) -> Folder:
    """The folder as it is, unchanged; or the refusal that `prepare` would give."""
    folder = Folder.scan(path)
    copy = folder.path / STUDY_FILE
    if not folder.parts and copy.exists() and read_text(copy) != study.text:
        raise InputError(
            f"{copy} would be replaced by a copy of the study. Move it, or choose another folder."
        )
    if folder.parts and _holds_work(folder):
        _refuse_contradiction(study, folder)
    return folder


def missing_bytes(study: Study, specs: Mapping[str, RunSpec], folder: Folder | None) -> int:
    return sum(entry.disk_bytes for entry in missing_entries(study, specs, folder))


def prepare(path: Path, study: Study, specs: Mapping[str, RunSpec], device: str) -> None:
    """Make the folder ready for the study. Only the holder of its lease calls this."""
    folder = folder_for(study, path)
    if folder.parts and not _holds_work(folder):
        try:
            _refuse_contradiction(study, folder)
        except InputError:
            for part in reversed(folder.parts):
                part.path.unlink()
            folder = Folder.scan(folder.path)
    disk.remove_scratch(folder.next_part)
    for part in folder.parts:
        layout.restore(part)
    if entries := missing_entries(study, specs, folder):
        manifest = Manifest(
            entries, study.text, _settings(study), list(study.swept), list(study.fixed), device
        )
        with disk.published(folder.next_part) as scratch:
            layout.create(scratch, manifest)
    _store_copy(path / STUDY_FILE, study.text)


def _store_copy(copy: Path, text: str) -> None:
    """The file that is there may be the user's own or hold their edits, so it is kept under another name."""
    if copy.is_file():
        if read_text(copy) == text:
            return
        names = (copy.with_stem(f"study-replaced-{number}") for number in itertools.count(1))
        with disk.writing(copy):
            shutil.copyfile(copy, next(name for name in names if not os.path.lexists(name)))
    with disk.published(copy) as scratch, disk.writing(copy):
        scratch.write_text(text, encoding="utf-8")


def task_for(key: str, entry: Entry, checkup: Checkup, wanted: int) -> Task | None:
    """What is left to do for a run. Damaged frames are remade even if the study no longer names them."""
    if not checkup.damage and (checkup.failed or checkup.frames >= wanted):
        return None
    frames, restart = max(wanted, checkup.frames), checkup.restart
    cost = remaining_cost(stored_spec(entry), frames, restart.step) if restart.frames < frames else 0.0
    return Task(key, frames, restart, cost)


def assign(tasks: Sequence[Task], ranks: int) -> list[list[Task]]:
    """Each task in turn, dearest first, goes to the rank with the least work so far."""
    shares: list[list[Task]] = [[] for _ in range(ranks)]
    loads = [(0.0, rank) for rank in range(ranks)]
    for task in sorted(tasks, key=lambda task: (-task.cost, task.key)):
        load, rank = loads[0]
        shares[rank].append(task)
        heapq.heapreplace(loads, (load + task.cost, rank))
    return shares


def _settings(study: Study) -> dict[str, Any]:
    return {"seed": study.seed, **study.run.model_dump(exclude={"replicas", "frames"})}


def _shown(value: Any) -> str:
    return "not given" if value is None else json.dumps(value)
