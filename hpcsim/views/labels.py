"""Fitting a label into the room that it has, by Matplotlib's own measure of its length."""

import re

from matplotlib.text import Text

_WORD = re.compile(r"(?:\$[^$]+\$| = |\S)+")  # A formula, or a name with its value, stays whole.
_NAMED_SYMBOL = re.compile(r"[^$=]+ (\$[^$]+\$)")


def fit_label(label: Text, room: float) -> None:
    """Make a label at most `room` pixels long: words before a symbol go, and other text is broken."""

    def fits(text: str) -> bool:
        label.set_text(text)
        extent = label.get_window_extent()
        return (extent.height if label.get_rotation() else extent.width) <= room

    text = label.get_text()
    if not text or fits(text):
        return
    if named := _NAMED_SYMBOL.fullmatch(text):
        label.set_text(named[1])
        return
    lines: list[str] = []
    for word in _WORD.findall(text):
        if lines and fits(f"{lines[-1]} {word}"):
            lines[-1] += f" {word}"
            continue
        while not re.search("[$ ]", word) and len(word) > 8 and not fits(word):  # such as a file's path
            word = f"…{word[len(word) // 8 + 1 :]}"
        lines.append(word)
    label.set_text("\n".join(lines))
