"""Frames into a GSD or an extended XYZ file."""

import numbers
import re
import string
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gsd.fl
import gsd.hoomd
import numpy as np

from hpcsim import __version__
from hpcsim.formats import comment, hoomd
from hpcsim.formats.sizes import known_diameters
from hpcsim.trajectory import Run, wrap

_GSD_SCHEMA = [1, 4]  # gsd 5 writes 2.0 unless told otherwise, and readers built on earlier ones refuse that


@dataclass(frozen=True)
class OutputFrame:
    """The particles that one frame has, with three components for every vector."""

    number: int
    rows: np.ndarray
    positions: np.ndarray
    images: np.ndarray | None
    headings: np.ndarray | None
    values: dict[str, np.ndarray]


def write_gsd(path: Path, run: Run, outputs: Iterator[OutputFrame]) -> None:
    times, names, diameters = run.times, _type_names(run), _diameters(run)
    constants = {hoomd.PARAMETER_PREFIX + name: np.array([v]) for name, v in _numeric_params(run).items()}
    constants["periodic"] = np.array(run.periodic, np.uint8, ndmin=1)
    if run.walls:
        constants["walls"] = np.isin(range(run.dim), run.walls).astype(np.uint8)
    constants["tracked"] = np.array([_all_tracked(run)], np.uint8)
    file = gsd.fl.open(str(path), "w", f"hpcsim {__version__}", "hoomd", _GSD_SCHEMA)
    with gsd.hoomd.HOOMDTrajectory(file) as trajectory:
        for k, output in enumerate(outputs):
            box = np.pad(run.boxes[output.number], (0, 3 - run.dim))
            frame = gsd.hoomd.Frame()
            frame.configuration.step, frame.configuration.box = output.number, [*box, 0, 0, 0]
            particles = frame.particles
            particles.N = len(output.rows)
            particles.types, particles.typeid = names, run.types[output.rows]
            particles.position, images = _centred(run, output)
            if diameters is not None:
                particles.diameter = diameters[output.rows]
            frame.log.update({f"particles/{name}": column for name, column in output.values.items()})
            frame.log.update({"time": times[[output.number]], **({} if k else constants)})
            frame.log.update({name: np.array([v]) for name, v in _moment(run, output, "/").items()})
            # gsd leaves out what equals frame 0, and a reader then cannot tell "unchanged" from "unknown".
            if images is not None:
                file.write_chunk("particles/image", images)
            if output.headings is not None:
                file.write_chunk(
                    "particles/orientation", hoomd.quaternions_of(output.headings).astype(np.float32)
                )
            trajectory.append(frame)


def write_xyz(path: Path, run: Run, outputs: Iterator[OutputFrame]) -> None:
    pbc = " ".join("T" if wraps else "F" for wraps in [*run.periodic_axes, False][:3])
    constants = [f'Origin="0 0 0" pbc="{pbc}"']
    constants += [
        f"{comment.PARAMETER_PREFIX}{name}={value!r}" for name, value in _numeric_params(run).items()
    ]
    if run.walls:
        constants.append("walls=" + "".join("xyz"[axis] for axis in run.walls))
    if not _all_tracked(run):
        constants.append("tracked=F")
    names, times, diameters = np.array(_type_names(run), object), run.times, _diameters(run)
    with path.open("w", encoding="utf-8") as file:
        for output in outputs:
            n = len(output.rows)
            radii = None if diameters is None else diameters[output.rows] / 2
            arrays = {"pos": output.positions, "image": output.images, "heading": output.headings}
            arrays |= {**output.values, "radius": radii}
            fields = {name: array.reshape(n, -1) for name, array in arrays.items() if array is not None}
            properties, line = "species:S:1", "%s"
            for name, array in fields.items():
                kind, spec = ("I", " %d") if array.dtype.kind == "i" else ("R", " %.9g")
                properties += f":{name}:{kind}:{array.shape[1]}"
                line += spec * array.shape[1]
            lattice = " ".join(map(repr, np.diag([*run.boxes[output.number], 1.0][:3]).ravel().tolist()))
            file.write(f'{n}\nLattice="{lattice}" Properties={properties} ')
            file.writelines(f"{name}={value!r} " for name, value in _moment(run, output, "_").items())
            file.write(f"Time={float(times[output.number])!r} {' '.join(constants)}\n")
            cells = np.concatenate([names[run.types[output.rows], None], *fields.values()], axis=1)
            file.write(f"{line}\n" * n % tuple(cells.ravel()))


def _centred(run: Run, output: OutputFrame) -> tuple[np.ndarray, np.ndarray | None]:
    """Positions and images in a box about 0. Periodic axes get one shift in all frames, to keep paths."""
    box, dim = run.boxes[output.number], run.dim
    positions, images = output.positions.astype(np.float64), output.images
    if (box != run.box).any():
        positions[:, :dim], crossed = wrap(
            positions[:, :dim] + (box - run.box) / 2 * run.periodic_axes, box, run.periodic_axes, float
        )
        if images is not None:
            images = images + np.pad(crossed, ((0, 0), (0, 3 - dim))).astype(np.int32)
    positions[:, :dim] -= box / 2
    return positions.astype(np.float32), images


def _diameters(run: Run) -> np.ndarray | None:
    """The sizes at which `show` draws the particles. Those of a model are left out if all are alike."""
    known = known_diameters(run)
    return None if known is None or (run.model and not np.ptp(known)) else known


def _all_tracked(run: Run) -> bool:
    return run.tracked and (run.ids is None or bool((run.ids >= 0).all()))


def _type_names(run: Run) -> list[str]:
    count = int(run.types.max()) + 1
    lettered = string.ascii_uppercase[:count] if count <= 26 else map(str, range(1, count + 1))
    return [re.sub(r"\s", "_", name) or "_" for name in getattr(run, "type_names", lettered)]


def _moment(run: Run, output: OutputFrame, joint: str) -> dict[str, float]:
    """The stage of a frame, and the parameters that stages have changed."""
    columns = {f"varying{joint}{name}": values for name, values in run.varying.items()}
    if run.stages is not None:
        columns["stage"] = run.stages
    return {name: values[output.number].item() for name, values in columns.items()}


def _numeric_params(run: Run) -> dict[str, float]:
    """Those that hold for all frames."""
    return {
        name: float(value)
        for name, value in run.params.items()
        if isinstance(value, numbers.Real)
        and re.fullmatch(r"\w+", name, re.ASCII)
        and name not in run.varying
    }
