"""What a reader calls the things that the code knows by keys: words, symbols and units."""

import numbers
import re
import string
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup, escape

from hpcsim.observables.registry import ABSCISSAE, OBSERVABLES

# Key -> words and symbol, for parameters. Observables have their own.
_GREEK = "alpha beta delta zeta eta theta kappa mu nu xi rho tau phi chi psi omega"
_NAMES = {
    **{letter: ("", letter) for letter in string.ascii_letters},  # users' own, as in a typed potential
    **{letter: ("", f"\\{letter}") for letter in _GREEK.split()},
    "gamma": ("coupling", r"\Gamma"),
    "f": ("active force", "f"),
    "peclet": ("Péclet number", r"\mathrm{Pe}"),
    "packing_fraction": ("packing fraction", r"\phi"),
    "density": ("density", r"\rho"),
    "temperature": ("temperature", "T"),
    "n": ("number of particles", "N"),
    "dim": ("dimension", "d"),
    "screening": ("screening", r"\lambda"),
    "epsilon": ("energy scale", r"\epsilon"),
    "sigma": ("diameter", r"\sigma"),
    "cutoff": ("cutoff", "r_c"),
    "rotational_diffusion": ("rotational diffusion", "D_r"),
    "tumble_rate": ("tumble rate", r"\alpha"),
    "chirality": ("angular velocity", r"\omega"),
    **{f"fraction_{letter}": (f"fraction of species {letter.upper()}", "") for letter in "bcd"},
    "time": ("time", "t"),
}
_MOST_LISTED = 10
_LOWERED = str.maketrans("0123456789rs", "₀₁₂₃₄₅₆₇₈₉ᵣₛ")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SIGNS = {"langle": "⟨", "rangle": "⟩", "lambda": "λ", "ln": " ln "}
_MATH = re.compile(r"(?<!\\)\$(.+?)\$")


def _entry(key: str) -> tuple[str, str, str]:
    """Words, mathtext without its dollars, and unit."""
    if key in _NAMES:
        return (*_NAMES[key], "")
    if known := OBSERVABLES.get(key):
        return known.title, known.symbol, known.unit
    return key.replace("_", " "), "", ""


def quantity(key: str, *, short: bool = False) -> str:
    """An axis label for a parameter or an observable, such as "coupling $\\Gamma$"; `short`, its symbol."""
    title, math, _ = _entry(key)
    title = title.replace("$", r"\$")
    if not math:
        return title
    return f"${math}$" if short or not title else f"{title} ${math}$"


def abscissa_label(key: str) -> str:
    """For what a curve runs over. That may share its key with a parameter, as a local density does."""
    return f"{ABSCISSAE[key].title} ${ABSCISSAE[key].symbol}$" if key in ABSCISSAE else quantity(key)


def words(key: str) -> str:
    return _entry(key)[0] or symbol(key)


def unit(key: str) -> str:
    return re.sub(r"\^(-?\d)", lambda power: raised(power[1]), _entry(key)[2])


def symbol(key: str) -> str:
    """In plain text, such as "Γ". A quantity without a symbol has its words."""
    title, math, _ = _entry(key)
    return plain(f"${math}$") if math else title


def heading(key: str) -> str:
    """Words and symbol, to begin a sentence. A symbol alone keeps its case."""
    text = " ".join(dict.fromkeys([words(key), symbol(key)]))
    return text if not _entry(key)[0] else text[:1].upper() + text[1:]


def raised(power: object) -> str:
    return str(power).translate(_RAISED)


def spelled(value: Any) -> str:
    return f"{value:g}" if isinstance(value, numbers.Real) and not isinstance(value, bool) else str(value)


def values_of(values: Sequence[Any]) -> str:
    """A parameter's distinct values: all if they are few, and else their range."""
    if all(isinstance(value, numbers.Real) for value in values):
        values = sorted(values)
        if len(values) > _MOST_LISTED:
            return f"{len(values):,} values from {spelled(values[0])} to {spelled(values[-1])}"
    return ", ".join(map(spelled, values))


def state(params: Mapping[str, Any], *, math: bool = False) -> str:
    """A state point, such as "f = 4, Γ = 350", in plain text or for a figure."""
    names = (quantity(key, short=True) if math else symbol(key) for key in params)
    return ", ".join(f"{name} = {spelled(value)}" for name, value in zip(names, params.values(), strict=True))


def with_symbols(text: str) -> str:
    """For a figure: in "gamma = 350" and the like, the parameter's label in place of its key."""
    if "$" in text:
        return text
    return re.sub(r"(?:^|(?<=, )|(?<=[Aa]t ))[a-z_]+(?= = )", lambda key: quantity(key[0], short=True), text)


def is_safe_mathtext(text: str) -> bool:
    """Whether the only formulas in a text are known symbols. Any other dollar is a user's, and stays one."""
    known = {each.symbol for each in OBSERVABLES.values()} | {each.symbol for each in ABSCISSAE.values()}
    known |= {math for _, math in _NAMES.values()}
    rest = _MATH.sub(lambda formula: "" if formula[1] in known else formula[0], text)
    return "$" not in rest.replace(r"\$", "")


def as_html(text: str) -> Markup:
    """A text for a page: escaped, with `code` in its type, and with the indices of known symbols set."""
    html = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))
    if "_" in html or "^" in html:
        for written in sorted(map(symbol, (*_NAMES, *OBSERVABLES)), key=len, reverse=True):
            indexed = re.sub(r"\^(\w+)", r"<sup>\1</sup>", re.sub(r"_([a-z]+|\w)", r"<sub>\1</sub>", written))
            if indexed != written:
                html = re.sub(rf"(?<!\w){re.escape(written)}(?!\w)", indexed, html)
    return Markup(html)


def plain(label: str) -> str:
    """A label with its mathtext in Unicode, for pages and CSV files."""
    return _MATH.sub(lambda formula: _unicode(formula[1]), label) if is_safe_mathtext(label) else label


def _unicode(math: str) -> str:
    text = re.sub(r"\\math[a-z]+|\\rm ?|\\[,;!]", "", math)
    text = re.sub(r"\\bar ?\{?(\w)\}?", "\\1\N{COMBINING MACRON}", text)
    text = re.sub(r"\\([A-Za-z]+) ?", lambda command: _sign(command[1]), text)
    text = re.sub(r"_\{?([\drs])\}?(?![a-z])", lambda index: index[1].translate(_LOWERED), text)
    text = re.sub(r"\^\{?(\d)\}?", lambda power: raised(power[1]), text)
    return re.sub(r"[{}\\]", "", text)


def _sign(command: str) -> str:
    case = "CAPITAL" if command[0].isupper() else "SMALL"
    try:
        return _SIGNS.get(command) or unicodedata.lookup(f"GREEK {case} LETTER {command}")
    except KeyError:
        return command
