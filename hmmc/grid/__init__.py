"""A discrete Bayes filter that localises a robot on a grid."""

from hmmc.grid._filter import GridFilter
from hmmc.grid._maps import OccupancyMap, load_map
from hmmc.grid._simulate import Simulation
from hmmc.grid._textbook import compass_motion, noisy_sensor, rocky_world

__all__ = [
    "GridFilter",
    "OccupancyMap",
    "Simulation",
    "compass_motion",
    "load_map",
    "noisy_sensor",
    "rocky_world",
]
