"""What must hold of any figure that goes into a paper."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection

from hpcsim.views import COLUMN, PAGE


def pixels(figure, dpi=100):
    """(rows, columns, RGB), with the bottom row first, as in display coordinates."""
    figure.set_dpi(dpi)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3].astype(int)


def faults(figure):
    """A width that no journal has, text beyond the edge, and points or error bars beyond their axes."""
    found = [] if figure.get_figwidth() in (COLUMN, PAGE) else [f"{figure.get_figwidth()} inches wide"]
    ink = figure.get_tightbbox()
    if (ink.min < -0.01).any() or (ink.max > figure.get_size_inches() + 0.01).any():
        found.append(f"text reaches to {ink.extents.round(2)}")
    for axes in figure.axes:
        drawn = [line.get_xydata() for line in axes.lines if line.get_transform() is axes.transData]
        bars = [each for each in axes.collections if isinstance(each, LineCollection)]
        drawn += [segment.reshape(-1, 2) for each in bars for segment in each.get_segments()]
        low, high = np.sort([axes.get_xlim(), axes.get_ylim()]).T
        slack = 1e-9 * (high - low)
        for points in (each[np.isfinite(each).all(axis=1)] for each in drawn):
            if ((points < low - slack) | (points > high + slack)).any():
                found.append(f"points beyond {low} to {high} in {axes.get_title('left')!r}")
    return found
