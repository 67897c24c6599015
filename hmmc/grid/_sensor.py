"""Turns readings into likelihoods."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmc._core.grid_likelihood import Likelihood, from_array, from_table, packed_classes
from hmmc.grid._checks import as_distributions, as_numbers
from hmmc.grid._geometry import Geometry, bit_set

NUMBER = (int, float, np.integer, np.floating)

Reading = int | float | ArrayLike | None


class Sensor:
    """A table of P(reading | terrain class), which may be absent."""

    def __init__(self, geometry: Geometry, terrain: NDArray, table: ArrayLike | None) -> None:
        self._geometry = geometry
        self.silence = from_table(np.ones(2), geometry.free_bits)
        self._known: dict[Any, Likelihood] = {None: self.silence}
        self.table: NDArray[np.float64] | None = None
        if table is None:
            return
        if as_numbers(table, "sensor").ndim != 2 or not np.size(table):
            raise ValueError("sensor must be a table of P(reading | class), with a row for each class")
        self.table = as_distributions(table, "sensor")
        self.classes = self._read_classes(terrain, len(self.table))
        self._packed: NDArray[np.uint8] | NDArray[np.uint32] | None = None
        if len(self.table) == 2:
            self._packed = bit_set(self.classes == 1)
        elif self.classes.dtype == np.uint8:
            self._packed = packed_classes(self.classes, len(self.table))

    def _read_classes(self, terrain: NDArray, n_classes: int) -> NDArray:
        classes = np.where(self._geometry.free, terrain, False)  # a blocked cell's class is never used
        whole = classes.dtype.kind != "f" or (classes == np.floor(classes)).all()
        if not (whole and classes.min() >= 0 and float(classes.max()) < n_classes):
            bad = classes[~np.isin(classes, np.arange(n_classes))][0]
            raise ValueError(f"terrain holds the class {bad}, but sensor has rows for 0 to {n_classes - 1}")
        return classes.astype(np.min_scalar_type(n_classes - 1), order="C")

    def find(self, reading: Any) -> Likelihood:
        """The likelihood of a reading: a column of the table, None or NaN if missing, or an array."""
        try:
            return self._known[reading]
        except KeyError:
            pass
        except TypeError:
            if reading is np.ma.masked:
                return self.silence
            array = as_numbers(reading, "a reading")
            return self.from_array(array) if array.ndim else self.find(array.item())
        if isinstance(reading, np.bool_):
            reading = int(reading)
        if isinstance(reading, NUMBER) and reading != reading:
            return self.silence
        if self.table is None:
            raise ValueError(f"the reading {reading!r} needs a sensor table; without one, pass a likelihood")
        n_readings = self.table.shape[1]
        if not (isinstance(reading, NUMBER) and 0 <= reading < n_readings and reading % 1 == 0):
            raise ValueError(
                f"a reading must be an integer from 0 to {n_readings - 1} or None, not {reading!r}"
            )
        column = self.table[:, int(reading)].copy()
        if self._packed is None:
            return from_array(column.take(self.classes))
        self._known[reading] = from_table(column, self._packed)
        return self._known[reading]

    def from_array(self, likelihood: ArrayLike) -> Likelihood:
        return from_array(self._geometry.per_cell(likelihood, "the likelihood"))

    def from_logs(self, log_likelihood: ArrayLike) -> Likelihood:
        return from_array(self._geometry.per_cell(log_likelihood, "log_likelihood"), is_log=True)

    def to_array(self, likelihood: Likelihood) -> NDArray[np.float64]:
        """A value for each cell, and zero in the blocked ones."""
        free = self._geometry.free
        if likelihood is self.silence:
            return free.astype(np.float64)
        if likelihood.is_log:
            logs = np.where(free, likelihood.values, -np.inf)
            return np.exp(logs - logs.max())
        values = likelihood.values if likelihood.classes is None else likelihood.values.take(self.classes)
        return np.where(free, values, 0.0)
