"""The manual builds as a site with no warning, its notebook runs, and it names the code as it is."""

import re
import subprocess
import sys

import launch
from needs import need_module

from hpcsim.models import Model

SMALLER = {"n = 576": "n = 144", "tolerance = 0.05": "tolerance = 0.15"}


def test_the_site_builds_with_its_reference(tmp_path):
    need_module("mkdocs")
    build = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    process = subprocess.run(build, cwd=launch.ROOT, env=launch.environment(), capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    expected = {"commands": "--overwrite", "settings": "frame_interval", "python": 'id="hpcsim.show"'}
    for page, text in expected.items():
        assert text in (tmp_path / f"reference-{page}.html").read_text(encoding="utf-8")
    settings = (tmp_path / "reference-settings.html").read_text(encoding="utf-8")
    assert [key for key in Model.model_fields if f"<td><code>{key}</code>" not in settings] == ["kind"]


def test_every_row_of_a_table_has_as_many_cells():
    for page in (*launch.ROOT.glob("*.md"), *launch.ROOT.glob("docs/*.md")):
        for table in re.findall(r"(?:^\|.*\n)+", page.read_text(encoding="utf-8"), re.MULTILINE):
            assert len({row.replace("\\|", "").count("|") for row in table.splitlines()}) == 1, table


def test_the_architecture_page_matches_the_tree():
    page = (launch.ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w./]+)`", page))
    packages = ("hpcsim", "mlrun")
    parts = [path for package in packages for path in (launch.ROOT / package).glob("[a-z]*")]
    layers = {path.stem for path in parts if path.suffix == ".py" or (path / "__init__.py").exists()}
    assert layers - {name.rstrip("/") for name in named} == set()

    tree = [
        path.as_posix() for top in (*packages, "kernels", "tests") for path in (launch.ROOT / top).rglob("*")
    ]
    files = [name for name in named if name.endswith((".py", ".cu", ".cuh")) and "NAME" not in name]
    assert [name for name in files if not any(path.endswith(f"/{name}") for path in tree)] == []


def test_the_notebook_runs_at_a_small_size(tmp_path, monkeypatch):
    notebook = need_module("nbformat").read(launch.ROOT / "docs" / "melting.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for large, small in SMALLER.items():
        assert large in cells[0].source
        cells[0].source = cells[0].source.replace(large, small)
    monkeypatch.setenv("PYTHONPATH", launch.environment()["PYTHONPATH"])
    # Jupyter picks TCP ports seconds before its kernel binds them, and another test's ranks could take one.
    sockets = {"transport": "ipc", "ip": str(tmp_path / "k")}
    config = need_module("traitlets.config").Config(KernelManager=sockets)
    need_module("nbclient").execute(notebook, cwd=str(tmp_path), config=config)
    for cell in cells:
        assert {"text/html", "image/png"} & cell.outputs[-1].data.keys(), cell.source
    assert (tmp_path / "out" / "notebook" / "melting.pdf").is_file()
