"""What MkDocs needs beyond docs/: the README as its home page, files that pages link to, and the reference.

A line `<!-- generate: NAME ARGUMENT ... -->` is replaced by what the function NAME in generated.py returns.
"""

import re
import runpy
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
_GENERATORS = runpy.run_path(str(Path(__file__).with_name("generated.py")))
_FROM_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
_LINK = re.compile(r'(?<=\]\()(?!\w+:|#)[^)#\s]+|(?<=<img src=")[^"]+')


def on_files(files: Files, config: MkDocsConfig) -> Files:
    sources = {file.src_uri: Path(file.abs_src_path or "") for file in files.documentation_pages()}
    sources |= {name: ROOT / source for source, name in _FROM_ROOT.items()}
    for name, source in sources.items():
        text = _LINK.sub(
            lambda link, at=source: _on_site(link[0], at, files, config), source.read_text("utf-8")
        )
        if page := files.get_file_from_path(name):
            files.remove(page)
        files.append(File.generated(config, name, content=text))
    return files


def _on_site(link: str, page: Path, files: Files, config: MkDocsConfig) -> str:
    """Where a link leads on the site. A file outside docs/ is copied there, as text that a browser shows."""
    target = (page.parent / link).resolve()
    if not (target.is_file() and target.is_relative_to(ROOT)):
        return link
    if target.is_relative_to(ROOT / "docs"):
        return target.relative_to(ROOT / "docs").as_posix()
    path = target.relative_to(ROOT).as_posix()
    name = _FROM_ROOT.get(path) or f"repository/{path}{'' if target.suffix == '.png' else '.txt'}"
    if path not in _FROM_ROOT and not files.get_file_from_path(name):
        files.append(File.generated(config, name, abs_src_path=str(target)))
    return name


def on_page_markdown(markdown: str, **_: object) -> str:
    def generated(order: re.Match[str]) -> str:
        name, *arguments = order[1].split()
        return _GENERATORS[name](*arguments)

    return re.sub(r"^<!-- generate: (.+) -->$", generated, markdown, flags=re.MULTILINE)
