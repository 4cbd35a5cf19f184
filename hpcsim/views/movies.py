"""Movies, written a frame at a time, so that their length costs no memory."""

import base64
import contextlib
import itertools
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import GifImagePlugin, Image

from hpcsim.errors import DataError, require
from hpcsim.views.gallery import Gallery

_MOST_EMBEDDED = 30 << 20  # bytes in a notebook


@dataclass(frozen=True)
class Movie(os.PathLike[str]):
    """A file that `hpcsim.show` wrote. It plays in a notebook."""

    path: Path
    frames: int

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str | None:
        if self.path.stat().st_size > _MOST_EMBEDDED:
            return None
        content = base64.b64encode(self.path.read_bytes()).decode()
        style = 'style="max-height: 32rem; max-width: 100%"'
        if self.path.suffix.lower() == ".gif":
            return f'<img src="data:image/gif;base64,{content}" alt="movie" {style}>'
        return f'<video src="data:video/mp4;base64,{content}" controls loop {style}></video>'


def pictures(gallery: Gallery, dpi: float) -> Iterator[np.ndarray]:
    """Each step as RGBA pixels, valid until the next. What stands still is drawn only once."""
    figure, canvas = gallery.figure, FigureCanvasAgg(gallery.figure)
    figure.set_dpi(dpi)
    even_sides = 2 * np.ceil(figure.get_size_inches() * dpi / 2)  # in pixels, as H.264 needs
    figure.set_size_inches(even_sides / dpi + 1e-6)
    for clock in gallery.clocks(0):
        clock.set_alpha(0)
    canvas.draw()
    still = canvas.copy_from_bbox(figure.bbox)
    for step in range(gallery.steps):
        canvas.restore_region(still)
        for artist in gallery.draw(step, painted=True):
            figure.draw_artist(artist)
            artist.remove()
        for clock in gallery.clocks(step):
            clock.set_alpha(1)
            figure.draw_artist(clock)
        yield np.asarray(canvas.buffer_rgba())


def write_gif(path: Path, frames: Iterator[np.ndarray], fps: float) -> None:
    """Pillow's `save` would hold every frame, so they are encoded one by one, each with its own palette."""
    milliseconds = 10 * round(100 / fps)
    with path.open("wb") as file:
        for number, pixels in enumerate(frames):
            picture = Image.fromarray(pixels).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
            if number == 0:
                file.writelines(GifImagePlugin.getheader(picture.copy(), info={"loop": 0})[0])
            file.writelines(GifImagePlugin.getdata(picture, duration=milliseconds, include_color_table=True))
        file.write(b";")


def write_mp4(path: Path, frames: Iterator[np.ndarray], fps: float) -> None:
    first = next(frames)
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgba -s {width}x{height} -r {fps} -i pipe:"
    coding = "-c:v libx264 -pix_fmt yuv420p -preset veryfast -crf 21 -movflags +faststart -f mp4"
    program = require("imageio_ffmpeg", extra="movies").get_ffmpeg_exe()
    command = [program, "-y", "-loglevel", "error", *source.split(), *coding.split(), f"file:{path}"]
    with contextlib.suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin
        encoder.stdin.writelines(pixels.data for pixels in itertools.chain([first], frames))
    if encoder.wait():
        raise DataError(f"FFmpeg could not write the movie into {path.parent}. Its reason is printed above.")


WRITERS = {".gif": write_gif, ".mp4": write_mp4}
