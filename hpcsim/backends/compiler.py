"""The host C++ compiler, behind a cache that many processes and unlike machines can share."""

import ctypes
import fcntl
import functools
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hpcsim.errors import DeviceError
from hpcsim.files import opened, visible

# No -ffast-math and no automatic fusing: a result must not depend on how the compiler arranged a loop.
FLAGS = (
    "-std=c++17 -O3 -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno -fno-trapping-math "
    "-fno-strict-aliasing -fno-exceptions -Wno-psabi"
)
GCC_FLAGS = ("-fschedule-insns", "-fsched-pressure")  # interleave the chains of neighbouring pairs
CLANG_FLAGS = ("-fmax-type-align=8",)  # lanes are read from any address
_LONGEST_WAIT = 60.0  # seconds for another process's compiler, which may be suspended


def command() -> tuple[str, ...]:
    """The compiler (`CXX`) and its flags. `HPCSIM_TARGET` replaces those that choose this machine's CPU."""
    native = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    words = f"{os.environ.get('CXX', 'c++')} {FLAGS} {os.environ.get('HPCSIM_TARGET', native)}"
    compiler = tuple(shlex.split(words))
    return compiler + (CLANG_FLAGS if "__clang__" in target_macros(compiler) else GCC_FLAGS)


def _run(arguments: tuple[str, ...], source: str) -> str:
    try:
        done = subprocess.run(
            [*arguments, "-x", "c++", "-"], input=source, capture_output=True, encoding="utf-8"
        )
    except OSError as error:
        raise DeviceError(
            f"The C++ compiler '{arguments[0]}' cannot be run ({error.strerror}). "
            "Install g++ or clang++, or name one in the variable CXX."
        ) from None
    if done.returncode:
        raise DeviceError(f"'{arguments[0]}' could not compile a kernel:\n{done.stderr[:4000]}")
    return done.stdout


@functools.cache
def target_macros(compiler: tuple[str, ...]) -> str:
    """The predefined macros: they spell out the compiler's version and the CPU features that it will use."""
    return "\n".join(sorted(_run((*compiler, "-dM", "-E"), "").splitlines()))


def cache_folder() -> Path:
    if chosen := os.environ.get("HPCSIM_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "hpcsim"


def cache_path(*ingredients: str) -> Path:
    return cache_folder().absolute() / hashlib.sha256("\0".join(ingredients).encode()).hexdigest()[:32]


@contextmanager
def turn_to_make(product: Path) -> Iterator[None]:
    """Enter once `product` exists, or as the only process that is making it.

    Where the folder cannot be written or has no locks, each process makes its own.
    """
    lock, deadline = product.with_suffix(".lock"), time.monotonic() + _LONGEST_WAIT
    missing = not os.path.exists(product)
    with ExitStack() as held:
        with suppress(OSError):
            if missing:
                product.parent.mkdir(parents=True, exist_ok=True)
                descriptor = held.enter_context(opened(lock, os.O_RDWR | os.O_CREAT))
                while not (_locked(descriptor) or product.exists() or time.monotonic() > deadline):
                    time.sleep(0.1)
                if visible(product):
                    held.close()
        yield
    if missing:
        with suppress(OSError):
            lock.unlink()


def _locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def load(source: str, compiler: tuple[str, ...]) -> ctypes.CDLL:
    """`source` as a loaded library. Like machines that share the cache compile it once between them."""
    cached = cache_path(source, *compiler, target_macros(compiler)).with_suffix(".so")
    with turn_to_make(cached):
        try:
            return ctypes.CDLL(str(cached))
        except OSError:
            return _build(source, compiler, cached)


def _build(source: str, compiler: tuple[str, ...], cached: Path) -> ctypes.CDLL:
    """Where the cache cannot be written, the library is built in a temporary folder."""
    try:
        workshop = tempfile.TemporaryDirectory(dir=cached.parent, ignore_cleanup_errors=True)
    except OSError:
        workshop = tempfile.TemporaryDirectory()
    with workshop as name:
        built = Path(name) / cached.name
        _run((*compiler, "-shared", "-o", str(built)), source)
        library = ctypes.CDLL(str(built))
        if built.parent.parent == cached.parent:
            built.replace(cached)
        return library
