"""Everything about a robot and its map that does not change as it moves."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmc._core.grid_belief import Belief
from hmmc._core.grid_plane import Plane
from hmmc._core.grid_sweep import Sweep
from hmmc.grid._geometry import Geometry
from hmmc.grid._motion import Motions
from hmmc.grid._sensor import Sensor


@dataclass(frozen=True)
class Model:
    geometry: Geometry
    motions: Motions
    sensor: Sensor
    prior: NDArray[np.float64] | None  # None is uniform over the free cells
    n_threads: int

    def belief(self, weights: NDArray[np.float64] | None, log_likelihood: float = 0.0) -> Belief:
        """A new one for each job, so that jobs on one model can run side by side."""
        geometry, plane = self.geometry, Plane(self.geometry.n_cells)
        if weights is None:
            plane.assign_evenly(geometry.free_bits, geometry.n_free)
        else:
            plane.assign(weights)
        return Belief(Sweep(geometry.free_bits, geometry.n_free, self.n_threads), plane, None, log_likelihood)

    def cells(self, flat_indices: NDArray[np.intp]) -> NDArray[np.intp]:
        """A row of coordinates for each index into the flattened grid."""
        return np.stack(np.unravel_index(flat_indices, self.geometry.shape), axis=-1)


def as_steps(items: Iterable[Any], name: str) -> list[Any]:
    if isinstance(items, np.ndarray) and items.ndim == 1:
        return items.tolist()
    if not isinstance(items, set | frozenset | dict):
        with suppress(TypeError, OverflowError):
            return list(items)
    raise ValueError(f"{name} must be a sequence with an item for each step, not {items!r:.60}")


def as_run(actions: Iterable[Any], readings: Iterable[Any]) -> tuple[list[Any], list[Any]]:
    actions, readings = as_steps(actions, "actions"), as_steps(readings, "readings")
    if len(actions) != len(readings):
        raise ValueError(
            f"there are {len(actions)} actions but {len(readings)} readings: each step needs one of each, "
            "with None for no move or no reading"
        )
    return actions, readings


def at_step(step: int, error: ValueError) -> ValueError:
    return ValueError(f"at step {step}, {error}")
