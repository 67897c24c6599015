"""The public filter."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmc._arguments import Seed, as_generator
from hmmc._core.grid_belief import Belief
from hmmc._threads import thread_count
from hmmc.grid._checks import as_numbers
from hmmc.grid._decode import decode
from hmmc.grid._geometry import Geometry
from hmmc.grid._mean import mean_cell
from hmmc.grid._model import Model, as_run, as_steps
from hmmc.grid._motion import Action, Motions
from hmmc.grid._moves import MotionLike
from hmmc.grid._sensor import Reading, Sensor
from hmmc.grid._simulate import Simulation, simulate
from hmmc.grid._smooth import smooth


class GridFilter:
    """A discrete Bayes filter: the probability that a robot is in each cell of a map.

    Parameters
    ----------
    terrain : array-like with 1, 2 or 3 dimensions
        Each cell's class, which is a row of `sensor`. Without a sensor only its shape matters.
    motion : dict, optional
        For each action, a dict from offsets to their probabilities; or a kernel array with odd sides,
        whose centre is the probability of staying; or a list with a dict of offsets for each heading,
        that is, for each index of the last axis.
    sensor : array-like of shape (n_classes, n_readings), optional
        The probability of each reading on each class of terrain.
    blocked : array-like of bool, optional
        The walls. A move that would end in one or pass through one leaves the robot where it was.
    boundary : {"stay", "wrap"}, or one of them for each axis
        Whether a move off the map leaves the robot where it was, or comes in at the other side.
    prior : array-like, optional
        The belief before the first step, up to a factor. By default it is uniform over the free cells.
    kidnapping : float, default=0
        The probability that an action ends in a random free cell instead.
    n_jobs : int, optional
        Threads for large grids; by default, every core. Results do not depend on it.

    Examples
    --------
    >>> robot = GridFilter([0, 0, 1, 0], {"R": {1: 0.9, 0: 0.1}}, sensor=[[0.8, 0.2], [0.2, 0.8]])
    >>> robot.step("R", 1)
    >>> robot.belief.round(3)
    array([0.014, 0.143, 0.571, 0.271])
    >>> robot.most_probable_cell
    (2,)
    """

    def __init__(
        self,
        terrain: ArrayLike,
        motion: Mapping[Any, MotionLike] | None = None,
        sensor: ArrayLike | None = None,
        *,
        blocked: ArrayLike | None = None,
        boundary: str | Sequence[str] = "stay",
        prior: ArrayLike | None = None,
        kidnapping: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        terrain = as_numbers(terrain, "terrain")
        geometry = Geometry(terrain.shape, blocked, boundary)
        self._terrain = terrain.copy()
        self._motions = Motions(geometry, motion, kidnapping)
        self._sensor = Sensor(geometry, terrain, sensor)
        weights = None if prior is None else geometry.weights(prior, "prior")
        self._model = Model(geometry, self._motions, self._sensor, weights, thread_count(n_jobs))
        self.reset()

    def __repr__(self) -> str:
        return f"<GridFilter on {' x '.join(map(str, self.shape))} cells, with the actions {self.actions}>"

    def __copy__(self) -> Self:
        """A filter with a belief of its own, on the same map and motions."""
        twin, note = object.__new__(type(self)), self._state.note
        vars(twin).update(vars(self), _state=copy.deepcopy(self._state, {id(note): note}))
        return twin

    def reset(self) -> None:
        """Go back to the prior, with a log-likelihood of zero."""
        self._start_from(self._model.belief(self._model.prior))

    def _start_from(self, state: Belief) -> None:
        still, silence = self._motions.find(None), self._sensor.silence
        state.step(still.forward, silence, False, (still, silence))  # so that there is a last step to show
        self._state = state

    def predict(self, action: Action) -> None:
        """Move the belief by an action: its name, or a motion in any form that `motion` takes."""
        self.step(action)

    def update(
        self,
        reading: Reading = None,
        *,
        likelihood: ArrayLike | None = None,
        log_likelihood: ArrayLike | None = None,
    ) -> None:
        """Weigh the belief by a reading, and normalise it. This is `step` without an action."""
        self.step(None, reading, likelihood=likelihood, log_likelihood=log_likelihood)

    def step(
        self,
        action: Action,
        reading: Reading = None,
        *,
        likelihood: ArrayLike | None = None,
        log_likelihood: ArrayLike | None = None,
    ) -> None:
        """Predict and then update, in one pass over the grid.

        Parameters
        ----------
        action : hashable, dict, array or None
            A key of `motion`, or a motion itself. None is no move.
        reading : int, optional
            A column of `sensor`. None or NaN is a missing reading, which is skipped.
        likelihood, log_likelihood : array-like, optional
            Instead of `reading`, its likelihood in each cell or the log of that. Blocked cells are ignored.

        Raises
        ------
        ValueError
            If the reading is impossible wherever the robot can be. The filter is left as it was.
        """
        motion = self._motions.find(action)
        if likelihood is None and log_likelihood is None:
            evidence = self._sensor.find(reading)
        elif reading is None and log_likelihood is None and likelihood is not None:
            evidence = self._sensor.from_array(likelihood)
        elif reading is None and likelihood is None and log_likelihood is not None:
            evidence = self._sensor.from_logs(log_likelihood)
        else:
            raise ValueError("give only one of reading, likelihood and log_likelihood")
        self._state.step(motion.forward, evidence, evidence is not self._sensor.silence, (motion, evidence))

    @property
    def belief(self) -> NDArray[np.float64]:
        """The probability of each cell, as a new read-only array. Assign to it to replace the belief.

        Zero means impossible: a probability too small for a double is shown as the smallest normal one.
        """
        return self._export(as_log=False)

    @belief.setter
    def belief(self, weights: ArrayLike) -> None:
        checked = self._model.geometry.weights(weights, "belief")
        self._start_from(self._model.belief(checked, self.log_likelihood))

    @property
    def log_belief(self) -> NDArray[np.float64]:
        """The log of each cell's probability, however small that is."""
        return self._export(as_log=True)

    @property
    def predicted(self) -> NDArray[np.float64]:
        """The belief after the last move, and before the last reading was weighed in."""
        state, out = self._state, np.empty(self.shape)
        state.preview(state.note[0].forward, self._sensor.silence, state.previous, out)
        return _read_only(out)

    @property
    def likelihood(self) -> NDArray[np.float64]:
        """The last reading's likelihood in each cell: one if there was none, and zero in blocked cells.

        An array given as `likelihood` is not copied, so changes to it show here. One given as
        `log_likelihood` is scaled to a maximum of one.
        """
        _, evidence = self._state.note
        return _read_only(self._sensor.to_array(evidence))

    @property
    def log_likelihood(self) -> float:
        """The log-probability of all the readings so far, given the actions."""
        return self._state.log_likelihood

    @property
    def most_probable_cell(self) -> tuple[int, ...]:
        """The cell with the highest belief; among equals, the first."""
        return tuple(map(int, np.unravel_index(self._state.current.best_cell(), self.shape)))

    @property
    def mean(self) -> NDArray[np.float64]:
        """The expected cell. On an axis that wraps it is the circular mean, or NaN if there is none."""
        return mean_cell(self.belief, self._model.geometry.wraps)

    @property
    def entropy(self) -> float:
        """The belief's entropy, in nats."""
        return self._state.current.entropy()

    @property
    def shape(self) -> tuple[int, ...]:
        """The grid's shape."""
        return self._model.geometry.shape

    @property
    def terrain(self) -> NDArray:
        """Each cell's class."""
        return _read_only(self._terrain.view())

    @property
    def blocked(self) -> NDArray[np.bool_]:
        """Whether each cell is a wall."""
        return _read_only(~self._model.geometry.free)

    @property
    def actions(self) -> list[Any]:
        """The keys of `motion`."""
        return self._motions.names

    def smooth(self, actions: Iterable[Action], readings: Iterable[Reading]) -> NDArray[np.float64]:
        """The probability of each cell at each step of a recorded run, given all of it.

        The run starts from the prior. The filter's own belief is neither used nor changed.

        Parameters
        ----------
        actions, readings : sequences of length n_steps
            What `step` would be given. A reading may also be a likelihood array.

        Returns
        -------
        ndarray of shape (n_steps, ...)
            Row t, which has the grid's shape, is the belief about the cell after action t.
        """
        return smooth(self._model, *as_run(actions, readings))

    def decode(self, actions: Iterable[Action], readings: Iterable[Reading]) -> NDArray[np.intp]:
        """The most probable path of a recorded run, which is given as for `smooth`.

        It keeps at most 128 MB of scores, or about log2(n_steps) copies of the grid if that is more.

        Returns
        -------
        ndarray of shape (n_steps, ndim)
            The cell after each action.
        """
        return decode(self._model, *as_run(actions, readings))

    def simulate(
        self,
        actions: Iterable[Action],
        *,
        start: int | Sequence[int] | None = None,
        random_state: Seed = None,
    ) -> Simulation:
        """Draw a path and its readings. The filter's own belief is neither used nor changed.

        Parameters
        ----------
        actions : sequence of length n_steps
        start : tuple of int, optional
            The cell before the first action. By default it is drawn from the prior.
        random_state : int, RandomState or Generator, optional

        Returns
        -------
        Simulation
            The pair (path, readings).
        """
        return simulate(self._model, as_steps(actions, "actions"), start, as_generator(random_state))

    def _export(self, as_log: bool) -> NDArray[np.float64]:
        out = np.empty(self.shape)  # first, since any call lets another thread step and reuse the plane
        return _read_only(self._state.current.export(out, as_log))


def _read_only(array: NDArray) -> NDArray:
    """Writing to a copy would have no effect on the filter, so it had better fail."""
    array.flags.writeable = False
    return array
