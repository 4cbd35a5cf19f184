"""The comment line of an XYZ frame, where programs put the step, the time and the box.

extended XYZ   Lattice="10 0 0 0 10 0 0 0 10" Origin="-5 -5 -5" Time=0.5
LAMMPS         Atoms. Timestep: 1000
atooms         step:1000 columns:species,position dt:0.001 cell:10,10,10
RUMD           timeStepIndex=1000 integrator=IntegratorNVT,0.004,... sim_box=RectangularSimulationBox,10,10,10
"""

import functools
import re

import numpy as np

from hpcsim.formats import text
from hpcsim.formats.frame import FormatProblem, tilted

PARAMETER_PREFIX = "param_"

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PAIR = re.compile(
    rf"""(?<![\w-])([\w-]+)\s*[=:]\s*(?:
        "([^"]*)" | '([^']*)' | \[([^=]*)\]
        | ((?:{_NUMBER}[,\s]+)*{_NUMBER})(?![^\s,;])  # numbers, which blanks may part
        | (?![\w-]+\s*=)(?![\w-]+:\s)([^\s"']+)  # a word, unless it is the next key
    )""",
    re.VERBOSE,
)
_STEPS = ("timestepindex", "timestep", "step")
_EDGES = ("cell", "boxlengths", "box")


def header(n: int, line: str) -> text.FrameHeader:
    items = {}
    for key, *spellings in _PAIR.findall(line):
        name = key if key.startswith(PARAMETER_PREFIX) else key.lower()
        items[name] = re.sub(r"[][,]", " ", "".join(spellings))
    if "lattice" not in items and re.search(r"lattice\s*=", line, re.IGNORECASE):
        raise FormatProblem("the Lattice in its comment line has no closing quote")
    counts = (count for key in _STEPS for count in _numbers(items.get(key))[:1])
    step = next((int(count) for count in counts if count.is_integer() and 0 <= count < 2**53), None)
    time = next(iter(_numbers(items.get("time"))), None)
    dt = _numbers(items.get("dt")) or _numbers(items.get("integrator", "").partition(" ")[2])
    if time is None and step is not None and dt and dt[0] > 0:
        time = step * dt[0]
    edges = next((items[key] for key in _EDGES if key in items), None)
    box = _box(items.get("lattice"), items.get("origin"), items.get("sim_box"), edges)
    return text.FrameHeader(n, step, time, box, items)


def _numbers(value: str | None) -> list[float]:
    """None of them unless all are numbers, since a comment is free text."""
    words = (value or "").split()
    numbers = [float(word) for word in words if re.fullmatch(_NUMBER, word)]
    return numbers if len(numbers) == len(words) and all(abs(x) < 1e100 for x in numbers) else []


@functools.lru_cache(maxsize=1)
def _box(lattice: str | None, origin: str | None, rumd: str | None, edges: str | None) -> text.Box | None:
    corner = None
    if rumd is not None and not _numbers(lattice):
        shape, _, lengths = rumd.partition(" ")
        if shape != "RectangularSimulationBox":
            raise tilted(f"sim_box is a {shape}")
        box = text.numbers(lengths, "the sim_box", 3)
        return text.Box(tuple(box), tuple(-box / 2))
    if lattice is not None and re.search(r"\d", lattice):
        numbers = text.numbers(lattice, "the Lattice", 9).tolist()
        corner = None if origin is None else tuple(text.numbers(origin, "the Origin", 3))
    else:
        numbers = _numbers(edges)
    if len(numbers) == 9:
        vectors = np.reshape(numbers, (3, 3))
        if np.abs(vectors - np.diag(vectors.diagonal())).max() > 1e-9 * np.abs(vectors).max():
            raise tilted(f"Lattice = {vectors.tolist()}")
        return text.Box(tuple(vectors.diagonal()), corner)
    if len(numbers) == 6 and all(30 <= angle <= 150 for angle in numbers[3:]):
        if numbers[3:] != [90, 90, 90]:
            raise tilted(f"its angles are {numbers[3:]}")
        numbers = numbers[:3]
    return text.Box((*numbers, 0.0)[:3], corner) if len(numbers) in (2, 3) else None
