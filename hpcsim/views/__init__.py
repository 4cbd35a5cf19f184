"""Pictures of runs and of tables: snapshots, movies, curves, maps and pages, all in one style."""

from hpcsim.views.colours import Colouring
from hpcsim.views.frames import draw_frame
from hpcsim.views.measurements import write_measurements
from hpcsim.views.names import quantity
from hpcsim.views.style import COLUMN, PAGE, figure, styled
from hpcsim.views.tables import plot

__all__ = [
    "COLUMN",
    "PAGE",
    "Colouring",
    "draw_frame",
    "figure",
    "plot",
    "quantity",
    "styled",
    "write_measurements",
]
