"""The hysteresis loop and the glass of protocols.md run from their study to their figure, shrunk."""

import re
import shlex

import launch
import pytest
from typer.testing import CliRunner

from hpcsim.cli.app import app

BLOCK = re.compile(r"^```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)
SMALLER = {
    "hysteresis.toml": {"n = 576": "n = 64", "[10, 100]": "[0.1, 0.2]", "frames = 200": "frames = 10"},
    "glass.toml": {"n = 400": "n = 50", "= 200.0": "= 0.2", "= 100.0": "= 0.2"},
}


@pytest.mark.parametrize("name", SMALLER)
def test_the_example_writes_its_figure(name, tmp_path, monkeypatch):
    page = (launch.ROOT / "docs" / "protocols.md").read_text(encoding="utf-8")
    study, commands = BLOCK.findall(page.partition(f"`{name}`")[2])[:2]
    for large, small in SMALLER[name].items():
        assert large in study
        study = study.replace(large, small)
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(study)
    for line in commands.splitlines():
        result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
        assert result.exit_code == 0, result.output
    figure = tmp_path / commands.partition("# writes ")[2].strip()
    assert figure.read_bytes().startswith(b"%PDF")
