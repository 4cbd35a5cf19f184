"""Labels: the numbers at ticks, and fitting words into the room that they have."""

import re

import numpy as np
from matplotlib.text import Text
from matplotlib.ticker import Locator, LogLocator, MaxNLocator, ScalarFormatter

from hpcsim.views.names import raised

_WORD = re.compile(r"(?:\$[^$]+\$| = |\S)+")  # A formula, or a name with its value, stays whole.
_NAMED_SYMBOL = re.compile(r"[^$=]+ (\$[^$]+\$)")
_IN_A_DECADE = ((1, 3), (1, 2, 5), (1, 2, 3, 5))  # ever finer ticks


class Ticks(ScalarFormatter):
    """Plain text, with a common power of ten in Unicode. Typesetting each tick as a formula is slow."""

    def __init__(self) -> None:
        super().__init__(useMathText=False)

    def get_offset(self) -> str:
        power = super().get_offset().removeprefix("1e").replace("−", "-")
        return f"×10{raised(power)}" if power else ""


def power_of_ten(value: float, _: int) -> str:
    """A tick such as 10³ or 2×10³."""
    if not value:
        return "0"
    digits, power = f"{abs(value):e}".split("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}×"
    return f"{'−' if value < 0 else ''}{factor}10{raised(int(power))}"


def between_decades(low: float, high: float) -> Locator | None:
    """A few round ticks for a logarithmic axis over these values; None if it holds three powers of ten."""

    def count(steps: tuple[int, ...]) -> int:
        """How many of these multiples of powers of ten lie between the two."""
        first, last = np.log10(np.divide.outer([low, high], steps))
        return int(np.sum(np.floor(last + 1e-9) - np.ceil(first - 1e-9) + 1))

    if count((1,)) >= 3:
        return None
    for steps in _IN_A_DECADE:
        if count(steps) >= 4:
            return LogLocator(subs=steps, numticks=20)
    return MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3)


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
