"""Other programs' files: trajectories and camera tables in, GSD and extended XYZ out."""

from hpcsim.formats.options import ReadOptions
from hpcsim.formats.reading import read
from hpcsim.formats.tracks import Tracks, read_tracks

__all__ = ["ReadOptions", "Tracks", "read", "read_tracks"]
