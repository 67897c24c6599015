"""What lies ahead of an autoregression.

Its law h steps on is a mixture over every path of states, but its moments are not so hard: those of
the lags, taken jointly with each state, follow a linear recursion.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hmmc._arguments import Seed, as_generator
from hmmc._core.distributions import draw
from hmmc._forecast import Forecast
from hmmc._sparse import is_sparse
from hmmc.emissions._autoregressive import companions
from hmmc.emissions._covariance import draw_gaussians


class LaggedForecast(Forecast):
    """`recent` holds the last rows, the latest first, and `moves` the matrix that leads into each step."""

    def __init__(self, plain: Forecast, moves: Sequence[Any], recent: np.ndarray) -> None:
        super().__init__(plain._family, plain._parameters, plain.state_proba)
        order = self._parameters["coefs_"].shape[1]
        if len(recent) < order or np.isnan(recent[:order]).any():
            raise ValueError(f"a forecast needs the last {order} rows, with nothing missing")
        self._moves, self._lags = moves, recent[:order].flatten()

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """They are taken about the present lags, so that the series' level costs no digits."""
        intercepts, steps = self._parameters["intercepts_"], companions(self._parameters["coefs_"])
        (n_states, dims), size = intercepts.shape, len(self._lags)
        affine = np.zeros((n_states, size + 1, size + 1))  # acts on the lags and a last entry of 1
        affine[:, :size, :size], affine[:, :size, size] = steps, steps @ self._lags - self._lags
        affine[:, :dims, size] += intercepts
        affine[:, size, size] = 1
        products, totals = np.zeros_like(affine), []
        products[:, size, size] = self.state_proba[0]
        for ahead, shares in enumerate(self.state_proba):
            if ahead:
                products = (self._moves[ahead].T @ products.reshape(n_states, -1)).reshape(affine.shape)
                products /= products[:, size, size].sum()
            products = affine @ products @ affine.swapaxes(1, 2)
            products[:, :dims, :dims] += shares[:, None, None] * self._parameters["covars_"]
            totals.append(products.sum(axis=0))
        shifts, squares = np.array(totals)[:, :dims, size], np.diagonal(totals, axis1=1, axis2=2)[:, :dims]
        return self._lags[:dims] + shifts, squares - shifts**2

    @property
    def mean(self) -> np.ndarray:
        return self._moments[0]

    @property
    def variance(self) -> np.ndarray:
        return self._moments[1]

    def _log_densities(self, X: Any) -> np.ndarray:
        if len(self.state_proba) > 1:
            raise ValueError("an autoregression's density has a closed form only for horizon=1; use sample")
        X = self._family._as_array(X)
        lagged = np.hstack([X, np.tile(self._lags, (len(X), 1))])
        lagged[np.isnan(X).any(axis=1), 0] = np.nan
        return self._family._source(self._parameters, lagged, self.state_proba.shape[1]).log_likelihoods()

    def sample(self, n: int = 1, random_state: Seed = None) -> np.ndarray:
        """n whole paths ahead, (horizon, n, n_features)."""
        rng, n, parameters = as_generator(random_state), self._checked_count(n), self._parameters
        dims, steps = parameters["intercepts_"].shape[1], companions(parameters["coefs_"])
        lags, rows = np.tile(self._lags, (n, 1)), []
        for states in self._state_paths(n, rng):
            lags = (steps[states] @ lags[..., None])[..., 0]
            lags[:, :dims] += draw_gaussians(parameters["intercepts_"], parameters["covars_"], states, rng)
            rows.append(lags[:, :dims])
        return np.array(rows)

    def _state_paths(self, n: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Drawn from the horizon back, which also conditions on the sequence lasting until then."""
        paths = [draw(self.state_proba[-1:], np.zeros(n, np.intp), rng)]
        for shares, matrix in zip(self.state_proba[-2::-1], self._moves[:0:-1], strict=True):
            later, places = np.unique(paths[-1], return_inverse=True)
            into = matrix[:, later].toarray() if is_sparse(matrix) else matrix[:, later]
            paths.append(draw(into.T * shares, places, rng))
        return paths[::-1]
