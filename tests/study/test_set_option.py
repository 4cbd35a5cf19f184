"""`--set` means the same to every command that has it."""

import pytest
from typer.testing import CliRunner

from hpcsim.cli.app import app
from hpcsim.cli.arguments import settings


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("alexnet", "alexnet"),
        ('"a, b"', "a, b"),
        ("false", False),
        ("40", 40),
        ("7.2", 7.2),
        (".5", 0.5),
        ("1e-3", 0.001),
        ("[]", []),
        ("[psi6, defects]", ["psi6", "defects"]),
        ("[64,64]", [64, 64]),
        ("[{f=100}]", [{"f": 100}]),
        ("{f = [5, 10]}", {"f": [5, 10]}),
    ],
)
def test_a_value_is_read_as_in_a_study_and_words_need_no_quotes(typed, value):
    found = settings(["key=0", f" key = {typed} "])
    assert found == {"key": value} and type(found["key"]) is type(value)


@pytest.mark.parametrize("command", ["measure", "learn"])
@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("cluster_cutoff", "takes KEY=VALUE"),
        ("cluster_cutoff=", "takes KEY=VALUE"),
        ("=1.2", "takes KEY=VALUE"),
        ("cluster_cutoff=1,2", "decimal point"),
        ("cluster_cutoff=1.2,bins=4", "Repeat --set"),
    ],
)
def test_each_command_refuses_the_same_before_it_opens_the_folder(command, typed, message, tmp_path):
    done = CliRunner().invoke(app, [command, str(tmp_path), "--set", typed])
    assert done.exit_code == 2 and message in done.stderr
