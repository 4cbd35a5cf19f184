"""The `hpcsim` command: lists the subcommands, and turns their failures into a message and a status."""

import functools
import pkgutil
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from hpcsim import __version__, parallel

# Command -> "module:function", in the order of `--help`. A command's module imports the library inside the
# function, so that `--help` loads no NumPy.
COMMANDS: dict[str, str] = {
    "run": "hpcsim.cli.learning:run",
    "simulate": "hpcsim.cli.simulate:simulate",
    "learn": "hpcsim.cli.learning:learn",
    "measure": "hpcsim.cli.measure:measure",
    "show": "hpcsim.cli.show:show",
    "init": "hpcsim.cli.simulate:init",
    "plan": "hpcsim.cli.simulate:plan",
    "submit": "hpcsim.cli.submit:submit",
    "status": "hpcsim.cli.simulate:status",
    "verify": "hpcsim.cli.simulate:verify",
    "repair": "hpcsim.cli.simulate:repair",
    "import": "hpcsim.cli.exchange:import_files",
    "export": "hpcsim.cli.exchange:export",
    "score": "hpcsim.cli.learning:score",
    "predict": "hpcsim.cli.predict:predict",
    "doctor": "hpcsim.cli.doctor:doctor",
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"hpcsim {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From a parameter grid to simulated snapshots of active matter and a learned phase diagram.

    STUDY is a preset's name or a TOML file. The same command works alone, under mpiexec and under srun.
    """


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with any failure reported once for all ranks."""

    @functools.wraps(command)
    def guarded(**arguments: Any) -> None:
        speaks = True
        try:
            speaks = parallel.world().is_root
            with parallel.abort_on_error():
                try:
                    command(**arguments)
                except typer.Exit as stop:  # a status that the command chose, not a failure
                    raise SystemExit(stop.exit_code) from None
        except (typer.BadParameter, BrokenPipeError):  # Typer deals with these.
            raise
        except (Exception, KeyboardInterrupt) as error:
            message, status = parallel.describe_failure(error)
            if speaks:
                print(message, file=sys.stderr)
            raise SystemExit(status) from None

    return guarded


for _name, _function in COMMANDS.items():
    app.command(_name)(_guarded(pkgutil.resolve_name(_function)))
