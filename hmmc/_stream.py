"""Inference on observations as they arrive."""

from collections import deque
from typing import Any, cast

import numpy as np

from hmmc._arguments import check_integer
from hmmc._core.hindsight import smooth_backward
from hmmc._core.logit_chain import LogitChain
from hmmc._core.online import OnlineFilter
from hmmc._covariates import centred, n_covariates, read_rows, require_covariates
from hmmc._forecast import Forecast, snapshot
from hmmc._outlook import forecast
from hmmc._sequences import check_columns, is_pandas
from hmmc._transitions import chain_of
from hmmc.emissions._base import Emission, Parameters


class Stream:
    """A filter that takes one observation at a time, in constant memory. A model's ``stream`` makes one.

    It keeps its own copy of the model's parameters. It can be pickled or copied, and goes on from where
    it was. Use it from one thread at a time.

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
        self._family, self._parameters, self._lag = family, snapshot(parameters), lag
        n_states = len(parameters["startprob_"])
        size = n_covariates(parameters)
        self._driven = size is not None
        self._drivers: deque[np.ndarray] = deque(maxlen=lag + 1)
        self._chain = chain_of(self._parameters, n_states, None if size is None else np.zeros((1, size)))
        self._read = family._reader(self._parameters, n_states)
        self._filter = OnlineFilter(self._chain)
        self._columns = parameters.get("feature_names_in_")
        self._beliefs: deque[np.ndarray] = deque(maxlen=lag + 1)  # in logs

    def __getstate__(self) -> dict[str, Any]:
        return {
            "made from": (self._family, self._parameters, self._lag),
            "filter": (self._filter.n_steps, self._filter.log_scale, self._filter.log_belief()),
            "beliefs": list(self._beliefs),
            "covariates": list(self._drivers),
            "rows": getattr(self._read, "recent", None),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Stream.__init__(self, *state["made from"])
        self._filter.resume(*state["filter"])
        self._beliefs.extend(state["beliefs"])
        for row in state["covariates"]:
            self._drive(row)
        if state["rows"] is not None:
            cast(Any, self._read).recent[:] = state["rows"]

    def update(self, x: Any, covariates: Any = None) -> np.ndarray:
        """Take in the next observation, and return each state's probability now.

        None or NaN is a missing observation. An invalid or impossible one raises a ValueError and
        leaves the stream as it was. This step's ``covariates`` drive the move to the next.
        """
        if self._columns is not None and is_pandas(x):
            check_columns(list(x.index if x.ndim == 1 else x.columns), self._columns)
        if covariates is None and not self._driven:
            filtered = self._filter.update(*self._read(x))
        else:
            filtered = self._update_driven(x, covariates)
        if self._lag:
            self._beliefs.append(self._filter.log_belief())
        return filtered

    def _update_driven(self, x: Any, covariates: Any) -> np.ndarray:
        require_covariates(self._parameters, covariates)
        if is_pandas(covariates) and covariates.ndim == 1:
            covariates = covariates.to_frame().T
        row = read_rows(
            self._parameters, covariates if is_pandas(covariates) else np.reshape(covariates, (1, -1))
        )[0]
        if len(row) != 1 or not (np.abs(row) < 1e140).all():
            raise ValueError("an update needs one row of finite covariates")
        filtered = self._filter.update(*self._read(x))
        self._drive(row.copy())
        return filtered

    def _drive(self, row: np.ndarray) -> None:
        cast(LogitChain, self._chain).drive(centred(self._parameters, row))
        self._drivers.append(row)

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
        chain = self._chain
        if self._drivers:
            chain = chain_of(
                self._parameters, chain.n_states, centred(self._parameters, np.vstack(self._drivers))
            )
        return smooth_backward(chain, list(self._beliefs or [self._filter.log_belief()]))

    def forecast(self, horizon: int = 1, covariates: Any = None) -> Forecast:
        """What the next ``horizon`` steps are likely to hold. Any ``covariates`` cover all but the last."""
        horizon, belief, ahead = check_integer(horizon, "horizon", 1), self.smoothed()[-1], None
        if covariates is not None:
            require_covariates(self._parameters, covariates)
            ahead = np.vstack([self._drivers[-1], read_rows(self._parameters, covariates)[0]])
        elif self._drivers:
            ahead = self._drivers[-1]
        return forecast(
            self._family, self._parameters, belief, horizon, ahead, getattr(self._read, "recent", None)
        )
