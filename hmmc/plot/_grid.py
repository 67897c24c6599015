"""A grid filter's step in four panels: the truth, the prediction, the evidence and their product."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from hmmc.grid import GridFilter
from hmmc.grid._model import as_run, at_step
from hmmc.plot._style import LITERAL, as_label

MARKER: dict[str, Any] = {"marker": "o", "ms": 9, "mew": 2, "mec": "#D55E00", "mfc": "none", "ls": ""}
WALL = "black"
TERRAIN, BELIEF = (
    LinearSegmentedColormap.from_list("", ["white", color]).with_extremes(bad=WALL)
    for color in ("#A0A0A0", "#0072B2")
)


def grid(
    robot: GridFilter, position: ArrayLike | None = None, *, ax: Sequence[Axes] | None = None
) -> list[Axes]:
    """Draw a filter's last step: the map, the predicted belief, the likelihood and the posterior.

    Walls are black. On a grid of three dimensions, beliefs are summed over the heading, and the
    likelihood is the greatest of any heading.

    Parameters
    ----------
    robot : hmmc.grid.GridFilter
    position : tuple of int, optional
        The robot's true cell, which gets a ring in every panel.
    ax : four matplotlib.axes.Axes, optional

    Returns
    -------
    list of matplotlib.axes.Axes
    """
    cell = None if position is None else _as_cells(_checked(robot), [position], "position")[0]
    panels = Panels(_checked(robot), ax, cell is not None)
    panels.show(robot, cell)
    return panels.axes


def animate_grid(
    robot: GridFilter,
    actions: Iterable[Any],
    readings: Iterable[Any],
    path: ArrayLike | None = None,
    *,
    interval: float = 300,
    ax: Sequence[Axes] | None = None,
) -> FuncAnimation:
    """Show the panels of :func:`grid` at each step of a recorded run.

    The run starts from the prior. The filter's own belief is neither used nor changed.

    Parameters
    ----------
    robot : hmmc.grid.GridFilter
    actions, readings : sequences of length n_steps
        As for :meth:`~hmmc.grid.GridFilter.smooth`.
    path : array-like of shape (n_steps, ndim), optional
        The true cell after each action.
    interval : float, default=300
        Milliseconds between frames.
    ax : four matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.animation.FuncAnimation
    """
    replay = Replay(_checked(robot), *as_run(actions, readings))
    n_steps = len(replay.actions)
    cells = [None] * n_steps if path is None else _as_cells(robot, path, "path")
    if not n_steps or len(cells) != n_steps:
        raise ValueError(f"there must be some actions, and a cell of path for each; there are {n_steps}")
    replay.after(n_steps - 1)  # a fault in the run is raised now, and not by some later frame
    panels = Panels(robot, ax, path is not None)

    def show(step: int) -> list[Any]:
        panels.show(replay.after(step), cells[step])
        action, reading = replay.actions[step], replay.readings[step]
        parts = [f"step {step}"] + [
            f"{name} {as_label(value)}"
            for name, value in (("action", action), ("reading", reading))
            if np.isscalar(value)
        ]
        panels.axes[0].set_title(f"{panels.map_title}\n{', '.join(parts)}", size="medium", **LITERAL)
        return panels.images

    show(0)
    figure: Any = panels.axes[0].figure.figure
    return FuncAnimation(figure, show, n_steps, interval=interval)


class Replay:
    """A filter of its own that is run up to any step, so that no frame need be stored."""

    def __init__(self, robot: GridFilter, actions: list[Any], readings: list[Any]) -> None:
        self.actions, self.readings = actions, readings
        self._robot, self._n_done = copy.copy(robot), 0
        self._robot.reset()

    def after(self, last: int) -> GridFilter:
        if last + 1 < self._n_done:
            self._robot.reset()
            self._n_done = 0
        for step in range(self._n_done, last + 1):
            reading = self.readings[step]
            try:
                self._robot.step(
                    self.actions[step], **{"likelihood" if np.ndim(reading) else "reading": reading}
                )
            except ValueError as error:
                raise at_step(step, error) from None
        self._n_done = last + 1
        return self._robot


class Panels:
    def __init__(self, robot: GridFilter, ax: Sequence[Axes] | None, has_position: bool) -> None:
        self._walls = _as_plane(robot.blocked, np.all)
        self.axes, self.map_title = (
            _four_axes(ax, len(robot.shape)),
            "true position" if has_position else "map",
        )
        titles = self.map_title, "predicted belief", "likelihood", "posterior"
        self.images: list[Any] = []
        self._rings = []
        terrain: Any = np.ma.array(_as_plane(robot.terrain, np.max), float, mask=self._walls)
        for axes, title in zip(self.axes, titles, strict=True):
            is_map = axes is self.axes[0]
            image = axes.imshow(
                terrain, TERRAIN if is_map else BELIEF, aspect="auto" if len(terrain) == 1 else 1
            )
            if not is_map:
                axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.04, 1)), format="%.2g")
            axes.set_title(title, size="medium")
            _label(axes, len(robot.shape))
            self.images.append(image)
            self._rings += axes.plot([], [], **MARKER)

    def show(self, robot: GridFilter, cell: np.ndarray | None) -> None:
        planes = [
            _as_plane(robot.predicted, np.sum),
            _as_plane(robot.likelihood, np.max),
            _as_plane(robot.belief, np.sum),
        ]
        for image, plane in zip(self.images[1:], planes, strict=True):
            image.set(data=np.ma.array(plane, mask=self._walls), clim=(0, plane.max()))
        if cell is not None:
            row, column = (0, cell[0]) if len(cell) == 1 else cell[:2]
            for ring in self._rings:
                ring.set_data([column], [row])


def _checked(robot: Any) -> GridFilter:
    if not isinstance(robot, GridFilter):
        raise ValueError(f"robot must be a GridFilter, not a {type(robot).__name__}")
    return robot


def _as_cells(robot: GridFilter, cells: Any, name: str) -> Any:
    array = np.asarray(cells)
    array = array[:, None] if array.ndim == 1 else array
    if array.shape[1:] != (len(robot.shape),) or not ((array >= 0) & (array < robot.shape)).all():
        raise ValueError(f"{name} must lie on the grid, whose shape is {robot.shape}")
    return array


def _as_plane(values: np.ndarray, over_headings: Any) -> np.ndarray:
    return over_headings(values, axis=2) if values.ndim == 3 else np.atleast_2d(values)


def _four_axes(ax: Any, ndim: int) -> list[Axes]:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(2, 2, figsize=(8, 3.4 if ndim == 1 else 6.8), layout="constrained")[1]
    axes = np.ravel(ax).tolist()
    if len(axes) != 4 or not all(isinstance(each, Axes) for each in axes):
        raise ValueError("ax must hold four matplotlib Axes, one for each panel")
    return axes


def _label(ax: Axes, ndim: int) -> None:
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(5, integer=True))
    if ndim == 1:
        ax.set(xlabel="cell", yticks=[])
    else:
        ax.set(xlabel="column", ylabel="row")
