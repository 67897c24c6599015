"""Draws a robot's path and its readings."""

from collections.abc import Sequence
from operator import index
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hmmc.grid._model import Model, at_step


class Simulation(NamedTuple):
    """A simulated run.

    Attributes
    ----------
    path : ndarray of shape (n_steps, ndim)
        The robot's cell after each action.
    readings : ndarray of shape (n_steps,), or None
        What it sensed there. None if the filter has no sensor table.
    """

    path: NDArray[np.intp]
    readings: NDArray[np.intp] | None


def _first_cell(model: Model, start: Any, rng: np.random.Generator) -> int:
    free = model.geometry.free
    if start is None:
        if model.prior is None:
            return int(rng.choice(np.flatnonzero(free)))
        return int(rng.choice(free.size, p=model.prior.ravel() / model.prior.sum()))
    try:
        cell = int(np.ravel_multi_index(tuple(map(index, np.atleast_1d(start))), free.shape))
    except (TypeError, ValueError):
        raise ValueError(f"start must be a cell of a grid of the shape {free.shape}, not {start!r}") from None
    if not free.flat[cell]:
        raise ValueError(f"start is the blocked cell {start!r}")
    return cell


def _draw_readings(
    table: NDArray[np.float64], classes: NDArray, rng: np.random.Generator
) -> NDArray[np.intp]:
    readings = np.empty(len(classes), np.intp)
    order = np.argsort(classes, kind="stable")
    met, firsts = np.unique(classes[order], return_index=True)
    for terrain_class, steps in zip(met, np.split(order, firsts)[1:], strict=True):
        readings[steps] = rng.choice(table.shape[1], len(steps), p=table[terrain_class])
    return readings


def simulate(
    model: Model, actions: list[Any], start: int | Sequence[int] | None, rng: np.random.Generator
) -> Simulation:
    cell, cells = _first_cell(model, start, rng), []
    free_cells = None
    lucks, moves = rng.random((2, len(actions))).tolist()
    for step, (action, luck, move) in enumerate(zip(actions, lucks, moves, strict=True)):
        try:
            stencil = model.motions.find(action).backward
        except ValueError as error:
            raise at_step(step, error) from None
        if luck < stencil.kidnapping:
            if free_cells is None:
                free_cells = np.flatnonzero(model.geometry.free)
            cell = int(free_cells[int(move * len(free_cells))])
        else:
            cell = stencil.draw(cell, move)
        cells.append(cell)

    path, sensor = np.array(cells, np.intp), model.sensor
    readings = None if sensor.table is None else _draw_readings(sensor.table, sensor.classes.take(path), rng)
    return Simulation(model.cells(path), readings)
