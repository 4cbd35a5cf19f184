"""What all commands share: a light start, lazy public names, and failures without a traceback."""

import ast
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import launch
import pytest
from typer.testing import CliRunner

import hpcsim
from hpcsim.cli.app import COMMANDS, app
from hpcsim.errors import DataError, InputError

HEAVY = {"numpy", "torch", "cupy", "mpi4py", "h5py", "pydantic", "matplotlib", "lightgbm", "mlrun"}


def test_help_lists_every_command_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hpcsim", "--help"]
    process = subprocess.run(command, env=launch.environment(), capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "typer" in imported and not imported & HEAVY
    assert all(f"\n  {name} " in process.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    result = CliRunner().invoke(app, [name, "--help"])
    assert result.exit_code == 0 and "Usage:" in result.output


def test_public_names_resolve_and_type_checkers_see_the_same():
    tree = ast.parse(Path(hpcsim.__file__).read_text())
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    typed = {alias.asname: node.module for node in imports for alias in node.names if alias.asname}
    assert typed == hpcsim._NAMES
    assert not typed.keys() & {module.name for module in pkgutil.iter_modules(hpcsim.__path__)}
    assert all(getattr(hpcsim, name) for name in dir(hpcsim))
    assert not hasattr(hpcsim, "absent")


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("a bad key"), 2, "Error: a bad key\n"),
        (DataError("damaged"), 1, "Error: damaged\n"),
        (OSError(28, "No space left on device"), 1, "Error: [Errno 28] No space left on device\n"),
        (MemoryError(), 1, "Error: out of memory.\n"),
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
    ],
)
def test_failures_become_a_message_and_a_status(monkeypatch, error, status, message):
    def fail(*arguments, **settings):
        raise error

    monkeypatch.setattr(importlib.import_module("hpcsim.slurm"), "submit", fail)
    result = CliRunner().invoke(app, ["submit", "melting-quick", "-o", "out", "--dry-run"])
    assert (result.exit_code, result.stderr) == (status, message)


def test_a_mistake_that_every_rank_finds_is_reported_once(tmp_path):
    process = launch.run(3, "-m", "hpcsim", "submit", "melting-quick", "-o", tmp_path, "--dry-run")
    assert process.returncode == 2
    assert process.stderr.count("Error:") == 1 and "without mpiexec" in process.stderr


def test_ctrl_c_while_the_command_loads_is_clean(tmp_path):
    (tmp_path / "typer.py").write_text("raise KeyboardInterrupt")
    command = [sys.executable, "-m", "hpcsim", "--help"]
    process = subprocess.run(command, cwd=tmp_path, env=launch.environment(), capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("status ~no-such-user/out", "holds no data set"),
        ("status out", "inside it, such as out/quick."),
        ("plan ~no-such-user/study.toml", "neither a file nor a preset"),
        ("plan melting-quick --no-trial -o loop", "Points"),
        ("plan melting-quick --no-trial -o file/out", "file is a file"),
        ("submit melting-quick --dry-run -o loop", "#SBATCH"),
        ("init mine.toml", "-o mine.toml"),
    ],
)
def test_odd_paths_end_without_a_traceback(tmp_path, monkeypatch, line, said):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    Path("file").touch()
    Path("out/quick").mkdir(parents=True)
    Path("out/quick/data.h5").touch()
    output = CliRunner().invoke(app, line.split()).output
    assert said in output and "Traceback" not in output
