"""The manual's `python` blocks run: in order, a page at a time, in an empty folder. `py` blocks do not.

Its commands and whole studies, which take minutes to run, are parsed. The examples and presets of the first
release are kept in tests/data/manual-0.1.0, and must work too.
"""

import re
import shlex
import subprocess
import sys
import textwrap

import launch
import pytest
import typer

import hpcsim
from hpcsim.cli.app import app
from mlrun import methods

BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = sorted([*launch.ROOT.glob("*.md"), *launch.ROOT.glob("docs/*.md")])
FIRST_RELEASE = launch.ROOT / "tests/data/manual-0.1.0"
FIRST_PAGES = sorted(FIRST_RELEASE.glob("*.md"))


def program(page):
    """The page's blocks as one program, each line where it stands on the page, so tracebacks point there."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n")) + textwrap.dedent(block[2])
    return code


def distinct_examples():
    """The pages with a program, less old ones that a page of today begins with: they would run twice."""
    statements = {page: re.sub(r"\n+", "\n", program(page)).strip() for page in PAGES + FIRST_PAGES}
    today = [page for page in PAGES if statements[page]]
    changed = [
        old for old in FIRST_PAGES if not any(statements[new].startswith(statements[old]) for new in today)
    ]
    return today + changed


@pytest.mark.parametrize("page", distinct_examples(), ids=lambda page: f"{page.parent.name}/{page.name}")
def test_examples_run(page, tmp_path):
    runner = "import sys; exec(compile(sys.stdin.read(), sys.argv[1], 'exec'))"
    process = subprocess.run(
        [sys.executable, "-c", runner, page],
        input=program(page),
        cwd=tmp_path,
        env=launch.environment(),
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_files_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def found(pattern, pages=PAGES):
    """Every match of a pattern's group in the manual."""
    texts = (page.read_text(encoding="utf-8") for page in pages)
    return [match for text in texts for match in re.findall(pattern, text, re.MULTILINE | re.DOTALL)]


@pytest.mark.parametrize("pages", [PAGES, FIRST_PAGES], ids=["today", "first release"])
def test_commands_are_accepted_as_printed(pages):
    commands = typer.main.get_command(app).commands
    lines = [line for block in found(r"^```sh\n(.*?)^```", pages) for line in block.splitlines()]
    calls = [shlex.split(line.split(" > ")[0], comments=True) for line in lines if line.startswith("hpcsim ")]
    assert len(calls) > 20
    for _, name, *arguments in calls:
        commands[name].make_context(name, arguments)  # parses, and runs nothing


def test_whole_studies_are_valid():
    studies = [block for block in found(r"^```toml\n(.*?)^```") if "[run]" in block]
    assert studies and all(hpcsim.study.parse(text).points for text in studies)


def test_studies_of_the_first_release_are_accepted():
    studies = [block for block in found(r"^```toml\n(.*?)^```", FIRST_PAGES) if "[run]" in block]
    studies += [preset.read_text(encoding="utf-8") for preset in FIRST_RELEASE.glob("presets/*.toml")]
    assert len(studies) == 11
    for text in studies:
        study = hpcsim.study.parse(text)
        methods.check(study, None, {})
        assert study.points
