"""The user's copy of a study in a data set's folder, and when it stands for the study that made the data."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hpcsim.errors import InputError, within
from hpcsim.files import unused_path
from hpcsim.study.parsing import parse
from hpcsim.study.source import read_text
from hpcsim.study.study import Study

STUDY_FILE = "study.toml"
_REPLACED = "study-replaced-{}.toml"


@dataclass(frozen=True)
class StudyCopy:
    """Studies are read as they were meant when the data was made, whatever has changed since."""

    folder: Path
    first_release: bool  # whether that release's defaults hold
    diameter_files: Mapping[str, str]  # as the data has them described

    @property
    def path(self) -> Path:
        return self.folder / STUDY_FILE

    def has_text(self, text: str) -> bool:
        return _text_of(self.path) == text

    def unused_name(self) -> Path:
        """Where to keep the copy when another study takes its place."""
        return unused_path(self.folder, _REPLACED)

    def or_recorded(self, text: str) -> tuple[Study, str | None]:
        """The copy, if it asks for the same runs as the recorded study. Otherwise that study, and why."""
        recorded = self._parse(text)
        if not self.path.is_file() or self.has_text(text):
            return recorded, None
        try:
            copy = self._read()
        except InputError as mistake:
            return recorded, f"The study that made the data is used, since its copy has a mistake: {mistake}"
        if copy.frames_by_run == recorded.frames_by_run:
            return copy, None
        return (
            recorded,
            f"{self.path} has been edited and not simulated. The study that made the data is used.",
        )

    def last_simulated(
        self, newest: str, settings: Mapping[str, Any] | None, could_hold: Callable[[Mapping[str, int]], bool]
    ) -> Study:
        """The study that was last run in a folder with no record of it, such as one of the first release.

        `newest` is the text of the last study that added a file, and `settings` are that file's. A later
        study that added none left only the copy. A copy that asks for frames that the files could not hold
        has been edited, unless the last file is lost. That leaves one trace: `newest` was replaced.
        """
        with contextlib.suppress(InputError):
            copy = self._read()
            replaced = map(_text_of, self.folder.glob(_REPLACED.format("*")))
            if copy.settings == settings and (could_hold(copy.frames_by_run) or newest in replaced):
                return copy
        return self._parse(newest)

    def _read(self) -> Study:
        text = read_text(self.path)
        with within(str(self.path)):
            return self._parse(text)

    def _parse(self, text: str) -> Study:
        return parse(text, self.first_release, self.diameter_files)


def _text_of(path: Path) -> str | None:
    try:
        return read_text(path)
    except InputError:
        return None
