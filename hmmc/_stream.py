"""Inference on observations as they arrive."""

from collections import deque
from typing import Any

import numpy as np

from hmmc._arguments import check_integer
from hmmc._core.hindsight import smooth_backward
from hmmc._core.online import OnlineFilter
from hmmc._forecast import Forecast, forecast, snapshot
from hmmc._sequences import check_columns, is_pandas
from hmmc._transitions import chain_of
from hmmc.emissions._base import Emission, Parameters


class Stream:
    """A filter that takes one observation at a time, in constant memory. A model's ``stream`` makes one.

    It keeps its own copy of the model's parameters. Use it from one thread at a time.

    Examples
    --------
    >>> import hmmc
    >>> model = hmmc.CategoricalHMM(2)
    >>> model.startprob_, model.transmat_ = [0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]]
    >>> model.emissionprob_ = [[0.8, 0.2], [0.2, 0.8]]
    >>> model.stream().update(1)
    array([0.2, 0.8])
    """

    def __init__(self, family: Emission, parameters: Parameters, lag: int) -> None:
        self._family, self._parameters = family, snapshot(parameters)
        n_states = len(parameters["startprob_"])
        self._chain = chain_of(self._parameters, n_states)
        self._read = family._reader(self._parameters, n_states)
        self._filter = OnlineFilter(self._chain)
        self._columns = parameters.get("feature_names_in_")
        self._recent: deque[np.ndarray] | None = deque(maxlen=lag + 1) if lag else None

    def update(self, x: Any) -> np.ndarray:
        """Take in the next observation, and return each state's probability now.

        None or NaN is a missing observation. An invalid or impossible one raises a ValueError and
        leaves the stream as it was.
        """
        if self._columns is not None and is_pandas(x):
            check_columns(list(x.index if x.ndim == 1 else x.columns), self._columns)
        filtered = self._filter.update(*self._read(x))
        if self._recent is not None:
            self._recent.append(self._filter.log_belief())
        return filtered

    @property
    def log_likelihood(self) -> float:
        """Of all the observations so far."""
        return self._filter.log_likelihood

    @property
    def n_steps(self) -> int:
        """The number of observations so far."""
        return self._filter.n_steps

    def smoothed(self) -> np.ndarray:
        """State probabilities for the last ``lag + 1`` steps, given everything so far.

        Row 0 is the fixed-lag estimate, once that many steps have come; the last row is the present.
        """
        if not self.n_steps:
            raise ValueError("the stream has had no observation yet")
        return smooth_backward(self._chain, list(self._recent or [self._filter.log_belief()]))

    def forecast(self, horizon: int = 1) -> Forecast:
        """What the next ``horizon`` steps are likely to hold."""
        return forecast(
            self._family, self._parameters, self.smoothed()[-1], check_integer(horizon, "horizon", 1)
        )
