"""The errors that hpcsim raises on purpose. The command line prints them without a traceback."""

import importlib
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class HpcsimError(Exception):
    """A failure whose message names its cause and, where there is one, the fix."""


class InputError(HpcsimError, ValueError):
    """A study, parameter or file that cannot be used as given."""


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where a mistake is, unless the place is empty."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise InputError(f"{place}: {error}") from None


class DataError(HpcsimError):
    """Stored data that is missing, damaged, in use or cannot be written."""


class DeviceError(HpcsimError):
    """A device or compiler that is absent or too small for the work."""


class SimulationError(HpcsimError):
    """A run that could not be carried on."""


class MissingExtra(HpcsimError, ImportError):
    """An optional dependency that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"This needs {module}, which cannot be imported ({error}). "
            f'In the hpcsim checkout, run: pip install ".[{extra}]"'
        ) from error


def require_installed(module: str, extra: str) -> None:
    """Refuse as `require` would, without the seconds that importing takes."""
    if importlib.util.find_spec(module) is None:
        require(module, extra)
