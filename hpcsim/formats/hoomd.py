"""GSD files in HOOMD-blue's schema, through the gsd library."""

from pathlib import Path

import gsd.hoomd
import numpy as np

from hpcsim.formats.frame import FormatProblem, Frame, blank_index, centred_box
from hpcsim.formats.handle import Handle

PARAMETER_PREFIX = "parameters/"


def headings_of(quaternions: np.ndarray) -> np.ndarray:
    """The x axis turned by each quaternion (w, x, y, z)."""
    w, x, y, z = quaternions.astype(np.float64).T
    return np.stack([w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)], axis=1)


def quaternions_of(headings: np.ndarray) -> np.ndarray:
    """Quaternions that turn the x axis onto each 3D heading: a pitch, then a yaw about z."""
    x, y, z = headings.astype(np.float64).T
    yaw, pitch = np.arctan2(y, x) / 2, -np.arctan2(z, np.hypot(x, y)) / 2
    cos, sin = np.cos(pitch), np.sin(pitch)
    return np.stack([np.cos(yaw) * cos, -np.sin(yaw) * sin, np.cos(yaw) * sin, np.sin(yaw) * cos], axis=1)


class GsdSource:
    """A GSD frame inherits from frame 0 whatever it leaves out, so stale image flags look like real ones.

    HOOMD-blue writes them after frame 0 only on request; they are trusted only if a later frame has them.
    """

    def __init__(self, path: Path) -> None:
        self._handle = Handle(lambda: _open(path))
        file = self._handle.file.file
        frames = range(file.nframes)

        def series(name: str) -> np.ndarray:
            """Each frame's value, NaN where it has none."""
            values = (
                file.read_chunk(k, name).flat[0] if file.chunk_exists(k, name) else np.nan for k in frames
            )
            return np.fromiter(values, np.float64, len(frames))

        def kept_current(name: str) -> bool:
            return any(file.chunk_exists(k, name) for k in frames[1:] or frames)

        self.index = blank_index(len(frames))
        steps, self.index["time"] = series("configuration/step"), series("log/time")
        if len(frames) == 1 or not np.isnan(steps[1:]).all():
            self.index["step"] = np.nan_to_num(steps)
        for k in frames:
            if file.chunk_exists(k, "configuration/box"):
                self.index["box"][k] = file.read_chunk(k, "configuration/box")[:3]
            else:
                self.index["box"][k] = self.index["box"][0]
        self.index["origin"] = -self.index["box"] / 2
        self._has_images = kept_current("particles/image")
        self._has_headings = kept_current("particles/orientation")
        self._has_sizes = bool(frames) and file.chunk_exists(0, "particles/diameter")  # gsd would say 1
        self._has_box = bool(frames) and file.chunk_exists(0, "configuration/box")

    def read(self, number: int) -> Frame:
        try:
            frame = self._handle.file[number]
        except RuntimeError as error:
            raise FormatProblem(f"it is damaged ({error})") from None
        particles, log = frame.particles, frame.log
        dim = 2 if frame.configuration.dimensions == 2 else 3
        box, origin = centred_box(frame.configuration.box) if self._has_box else (None, None)
        return Frame(
            positions=particles.position[:, :dim].astype(np.float64),
            box=box,
            origin=origin,
            periodic=tuple(np.resize(log.get("periodic", [1]), 3).astype(bool).tolist()),
            walls="".join(axis for axis, flag in zip("xyz", log.get("walls", ()), strict=False) if flag),
            tracked=bool(log.get("tracked", [1])[0]),
            images=particles.image[:, :dim] if self._has_images else None,
            headings=headings_of(particles.orientation) if self._has_headings else None,
            species=particles.typeid,
            species_names=tuple(particles.types),
            active=log["particles/active"] != 0 if "particles/active" in log else None,
            diameters=particles.diameter if self._has_sizes else None,
            params={
                name.removeprefix(PARAMETER_PREFIX): float(value[0])
                for name, value in log.items()
                if name.startswith(PARAMETER_PREFIX)
            },
        )

    def close(self) -> None:
        self._handle.close()


def _open(path: Path) -> gsd.hoomd.HOOMDTrajectory:
    try:
        return gsd.hoomd.open(path, "r")
    except RuntimeError as error:
        raise FormatProblem(f"it is damaged or not a HOOMD-blue GSD file ({error})") from None
