"""Making a folder ready for a study, or refusing a study that contradicts its data."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hpcsim.engine import RunSpec
from hpcsim.errors import InputError
from hpcsim.models.diameters import checksum_of, path_of
from hpcsim.store import changing, layout
from hpcsim.store.folder import Folder
from hpcsim.store.manifest import Manifest
from hpcsim.study import Study, load
from hpcsim.study.source import read_text
from hpcsim.sweep.origins import Origins
from hpcsim.sweep.requests import next_request, store_copy
from hpcsim.sweep.room import missing_entries

_ADD_A_VALUE = " To add another value of a model parameter, name it in a [[sweep]] block."


def study_for(study: str | os.PathLike[str] | Study, output: str | os.PathLike[str] | None) -> Study:
    """The study, with the defaults that hold in the folder `output`. A new folder takes the study's."""
    folder = None if output is None else Folder.scan(output)
    return load(study, folder.first_release if folder and folder.files else None)


def folder_for(study: Study, path: str | os.PathLike[str]) -> Folder:
    """The folder as it is, unchanged; or the refusal that `prepare` would give."""
    folder = Folder.scan(path)
    folder.refuse_strays()
    copy = folder.study_copy.path
    if not folder.files and copy.exists() and read_text(copy) != study.text:
        raise InputError(
            f"{copy} would be replaced by a copy of the study. Move it, or choose another folder."
        )
    if folder.is_imported:
        raise InputError(f"{folder.path} holds imported data. Simulate into a folder of its own.")
    if _holds_work(folder) and (contradiction := _contradiction(study, folder)):
        raise InputError(contradiction)
    return folder


def check_learning(study: Study, output: str | os.PathLike[str] | None) -> None:
    """Refuse a study whose own [melting] or [mixture] table `learn` would refuse."""
    if study.melting or study.mixture:
        from mlrun import methods

        methods.check(study, output, {})


def prepare(path: Path, study: Study, specs: Mapping[str, RunSpec], device: str) -> list[str]:
    """Mend the folder and give it room for the study. Only the holder of its lease calls this.

    Returns what had to be mended, as sentences.
    """
    folder = folder_for(study, path)
    if folder.files and not _holds_work(folder) and _contradiction(study, folder):
        changing.remove_files(folder)
        folder = Folder.scan(path)
    request = next_request(folder, study)
    notes = changing.mend_files(folder)
    folder = Folder.scan(path)
    if entries := missing_entries(study, specs, folder):
        manifest = Manifest(
            entries,
            study=study.text,
            settings=study.settings,
            swept=list(study.swept),
            fixed=list(study.fixed),
            device=device,
            first_release=study.first_release,
        )
        with changing.new_file(folder, request) as scratch:
            layout.create(scratch, manifest.encode())
    else:
        changing.record(folder, request)
    store_copy(folder.study_copy, study.text)
    return notes


def _holds_work(folder: Folder) -> bool:
    """False if nothing was ever committed, as when a potential did not compile: then no study contradicts."""
    commits = (run.committed() for run in folder.runs.values())
    return bool(folder.lost) or any(commit is None or commit.frames or commit.step for commit in commits)


def _contradiction(study: Study, folder: Folder) -> str | None:
    """A study may add points, starts, replicas and frames. Any other change would mix unlike runs."""
    changes = list(_changed_settings(study, folder)) or list(_changed_equilibration(study, folder))[:3]
    changes += dict.fromkeys(_changed_origins(study, folder))
    parameters = dict(_changed_parameters(study, folder))
    if rewritten := sorted(set(_rewritten_files(study, folder))):
        changes += [f"{path} no longer has the diameters that its runs were made with" for path in rewritten]
        parameters.pop("diameters", None)
    hint = _ADD_A_VALUE if parameters and "kind" not in parameters else ""
    changes += [parameters["kind"]] if "kind" in parameters else parameters.values()
    if not changes:
        return None
    return (
        f"The study contradicts the data in {folder.path}: {'; '.join(changes)}. Nothing was changed. "
        f"Undo the change, or choose another folder.{hint}"
    )


def _changed_settings(study: Study, folder: Folder) -> Iterator[str]:
    stored = folder.files[0].manifest.shared_settings or {}
    asked = study.settings
    for name in {**asked, **stored}:
        if asked.get(name) == stored.get(name):
            continue
        if name == "stages":
            yield "its [[stage]] tables are not those that made the data"
        else:
            yield _difference(name, _shown(asked.get(name)), _shown(stored.get(name)))


def _changed_equilibration(study: Study, folder: Folder) -> Iterator[str]:
    """Runs of one model and replica share their noise, so a second one would only repeat the first."""

    def point(model_identity: str, settings: Mapping[str, Any]) -> str:
        return json.dumps([model_identity, settings["start"], settings.get("variables")], sort_keys=True)

    entries = (run.entry for run in folder.runs.values())
    stored = {point(entry.model_identity, entry.settings): entry.settings["equilibrate"] for entry in entries}
    for run in study.runs.values():
        if run.replica == 0:
            asked = run.settings["equilibrate"]
            if (had := stored.get(point(run.model.identity, run.settings), asked)) != asked:
                yield _difference(f"at {study.label(run)}, equilibrate", _shown(asked), _shown(had))


def _changed_origins(study: Study, folder: Folder) -> Iterator[str]:
    origins = Origins()
    for identity, run in study.runs.items():
        spec = folder.runs[identity].entry.spec if run.source and identity in folder.runs else None
        if spec and origins.has_changed(spec["origin"]):
            yield f"{spec['origin']['path']} no longer has the frame that its runs started from"


def _rewritten_files(study: Study, folder: Folder) -> Iterator[str]:
    """A run's identity has only the path of its diameters, so one path must keep one content."""
    stored = folder.diameter_files
    for setting in (model.diameters for model in study.points if isinstance(model.diameters, str)):
        if checksum_of(stored.get(path_of(setting), setting)) != checksum_of(setting):
            yield path_of(setting)


def _changed_parameters(study: Study, folder: Folder) -> Iterator[tuple[str, str]]:
    fixed = ["kind", *study.fixed, *(name for file in folder.files for name in file.manifest.fixed)]
    for name in dict.fromkeys(name for name in fixed if name not in study.swept):
        had = {json.dumps(run.params.get(name)) for run in folder.runs.values()}
        if new := {json.dumps(model.params.get(name)) for model in study.points} - had:
            yield name, _difference(name, min(new), ", ".join(sorted(had)[:5]))


def _difference(name: str, asked: str, stored: str) -> str:
    return f"{name} is {asked} in the study but {stored} in the data"


def _shown(value: Any) -> str:
    return "not given" if value is None else json.dumps(value)
