"""Observations that depend on the few before them."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np

from hmmc._arguments import check_integer
from hmmc._core.checks import as_floats
from hmmc._core.gaussian_update import LEAP
from hmmc._core.regression import Regressions, accumulate, refit, with_lags
from hmmc._core.source import Source
from hmmc._sequences import as_numbers
from hmmc.emissions import _covariance as covariance
from hmmc.emissions._base import Emission, Parameters, Reader, Starter, Statistics, as_row, has_mass
from hmmc.emissions._clusters import MOST_ROWS, Clusters, soften, spread_rows
from hmmc.emissions._gaussian import Gaussian


class Autoregressive(Emission):
    """Rows of real numbers, each a linear function of the ``order`` rows before it plus Gaussian noise.

    In state k, ``x[t] = intercepts_[k] + coefs_[k, 0] @ x[t - 1] + ... + noise``, and the noise has the
    covariance ``covars_[k]``. Their shapes are (n_states, n_features), (n_states, order, n_features,
    n_features) and (n_states, n_features, n_features), and their letters "m", "a" and "c".

    The likelihood is conditional: a row counts only if it and its ``order`` lags are all observed. The
    first rows of a sequence, and the first after a gap, serve as lags alone.

    Parameters
    ----------
    order : int, default=1
    covariance_type : {"full", "diag", "spherical", "tied"}, default="full"
    min_covar : float, default=1e-3
        Both as for :class:`Gaussian`.
    """

    letters: ClassVar = {"intercepts_": "m", "coefs_": "a", "covars_": "c"}
    surveyed = ("resolution_", "centre_", "lag_centres_")
    looks_back = True

    def __init__(self, order: int = 1, covariance_type: str = "full", min_covar: float = 1e-3) -> None:
        self.order = order
        self.covariance_type = covariance_type
        self.min_covar = min_covar

    def log_density(self, parameters: Parameters, X: np.ndarray) -> np.ndarray:
        n_states = len(parameters["intercepts_"])
        return self._source(parameters, self._encode(parameters, X), n_states).log_likelihoods()

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A series that sets out from the first state's long-run mean, or from 0 if it has none."""
        intercepts, coefs = parameters["intercepts_"], parameters["coefs_"]
        dims, level = intercepts.shape[1], np.zeros_like(intercepts[0])
        if np.abs(np.linalg.eigvals(companions(coefs[states[:1]]))).max() < 1 - 1e-9:
            level = np.linalg.solve(np.eye(dims) - coefs[states[0]].sum(axis=0), intercepts[states[0]])
        shocks = covariance.draw_gaussians(intercepts, parameters["covars_"], states, rng)
        return accumulate(coefs, states, np.vstack([np.tile(level, (self.order, 1)), shocks]))

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        sizes = Gaussian(self.covariance_type).n_parameters({"means_": parameters["intercepts_"]})
        return {
            "intercepts_": sizes["means_"],
            "coefs_": parameters["coefs_"].size,
            "covars_": sizes["covars_"],
        }

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        """Regressions on groups of rows: alike in value, or in one regression's errors, or close in time."""
        rows = spread_rows(X[~np.isnan(X[:, 0])], MOST_ROWS)
        if not len(rows):
            raise ValueError(
                f"X must hold at least {self.order + 1} complete rows on end, for order={self.order}"
            )
        dims = X.shape[1] // (1 + self.order)
        centre = np.tile(parameters["centre_"], self.order)
        inputs = np.column_stack([np.ones(len(rows)), rows[:, dims:] - centre])

        if not np.abs(rows).max() < 1e140:
            raise ValueError("X holds values whose squares are beyond the range of a float; rescale it")
        pooled = np.linalg.lstsq(inputs, rows[:, :dims])[0].T
        errors = rows[:, :dims] - inputs @ pooled.T
        slopes = pooled[:, 1:]
        base = parameters | {
            "intercepts_": np.tile(pooled[:, 0] - slopes @ centre, (n_states, 1)),
            "lag_centres_": np.tile(centre, (n_states, 1)),
            "coefs_": np.tile(slopes.reshape(dims, self.order, dims).swapaxes(0, 1), (n_states, 1, 1, 1)),
            "covars_": np.tile(np.eye(dims), (n_states, 1, 1)),
        }
        base["priors"], terms = self._priors(base), np.hstack([inputs, errors])

        def fitted(shares: np.ndarray) -> Parameters:
            products = np.array([terms.T * share @ terms for share in shares.T])
            return self._maximise(base, {"products": _triangles(products)}, self.letters)

        views = [
            Clusters(view)
            for view in (rows[:, :dims], errors, np.abs(errors), errors * inputs[:, 1 : 1 + dims])
        ]
        turns: list[int] = []

        def start(rng: np.random.Generator) -> Parameters:
            turns.extend(() if turns else rng.permutation(len(views) + 1))
            if (turn := turns.pop()) < len(views):
                return fitted(views[turn].shares(n_states, rng))
            stretches = rng.permutation(3 * n_states) % n_states
            labels = stretches[np.arange(len(rows)) * len(stretches) // len(rows)]
            return fitted(soften(labels, n_states))

        return start

    def _n_columns(self, parameters: Parameters) -> int | None:
        given = as_floats(parameters.get("intercepts_", ()), "intercepts_")
        return given.shape[1] if given.ndim == 2 else None

    def _survey(self, parameters: Parameters, X: np.ndarray) -> Parameters:
        if "centre_" in parameters:
            return {}
        return {"resolution_": covariance.resolution(X), "centre_": np.median(Clusters(X).filled, axis=0)}

    def _encode(self, parameters: Parameters, X: np.ndarray, lengths: Any = None) -> np.ndarray:
        X, expected = as_numbers(X), self._n_columns(parameters)
        if expected not in (None, X.shape[1]):
            raise ValueError(f"X has {X.shape[1]} features, but the model is expecting {expected}")
        return with_lags(X, check_integer(self.order, "order", 1), lengths)

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        arrays = self._arrays(parameters, n_states)
        no_rows = np.zeros((0, arrays["covars_"].shape[1] * (self.order + 1)))
        self._regressions(arrays, no_rows)  # it checks the rest
        return arrays

    def _arrays(self, parameters: Parameters, n_states: int) -> Parameters:
        intercepts, coefs = (
            as_floats(parameters["intercepts_"], "intercepts_"),
            as_floats(parameters["coefs_"], "coefs_"),
        )
        if intercepts.ndim != 2 or len(intercepts) != n_states or not intercepts.size:
            raise ValueError(f"intercepts_ must have shape ({n_states}, n_features), not {intercepts.shape}")
        dims = intercepts.shape[1]
        shape = (n_states, check_integer(self.order, "order", 1), dims, dims)
        if coefs.shape != shape and (dims > 1 or coefs.shape != shape[:2]):
            raise ValueError(f"coefs_ must have shape {shape}, not {coefs.shape}")
        covars = covariance.working_form(parameters["covars_"], self.covariance_type, (n_states, dims))
        zeros = np.zeros((n_states, dims))
        covariance.gaussians(zeros, covars, zeros, covars.ndim == 3)  # it checks the covariances
        covars = covariance.as_matrices(covars, intercepts)
        return {"intercepts_": intercepts, "coefs_": coefs.reshape(shape), "covars_": covars}

    def _centres(self, parameters: Parameters) -> np.ndarray:
        """(n_states, n_lags): the origins of the lags, which states share unless they lie far apart."""
        if "lag_centres_" in parameters:
            return parameters["lag_centres_"]
        intercepts = parameters["intercepts_"]
        centre = as_floats(parameters.get("centre_", intercepts[0]), "centre_")
        return centre[None].repeat(len(intercepts) * self.order, axis=0).reshape(len(intercepts), -1)

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        return self._regressions(
            parameters if "priors" in parameters else self._arrays(parameters, n_states), X
        )

    def _regressions(self, arrays: Parameters, X: np.ndarray) -> Source:
        centres = self._centres(arrays)
        return Regressions(arrays["intercepts_"], arrays["coefs_"], arrays["covars_"], centres, X)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        return {"products": source.totals}

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        intercepts, coefs, squares, mass = refit(
            statistics["products"],
            parameters["intercepts_"],
            parameters["coefs_"],
            self._centres(parameters),
            "intercepts_" in free,
            "coefs_" in free,
        )
        covars = self._noise(parameters, squares, mass) if "covars_" in free else parameters["covars_"]
        return {"intercepts_": intercepts, "coefs_": coefs, "covars_": covars}

    def _noise(self, parameters: Parameters, squares: np.ndarray, mass: np.ndarray) -> np.ndarray:
        kind, old = self.covariance_type, parameters["covars_"]
        least = parameters["priors"][0][0]
        if kind == "tied":
            squares, mass = squares.sum(axis=0), mass.sum(axis=0)
        covars = np.divide(squares, mass, out=old.copy(), where=mass > 0)
        if len(least) == 1:
            return np.maximum(covars, least)
        if kind in ("diag", "spherical"):
            covars = covars.diagonal(axis1=1, axis2=2)
            covars = (
                covars if kind == "diag" else covars.mean(axis=1, keepdims=True).repeat(len(least), axis=1)
            )
        return covariance.as_matrices(covariance.floored(covars, least, kind), old[:, 0])

    def _priors(self, parameters: Parameters) -> tuple[Any, ...]:
        """None; but the floor under the variances is also worth working out only once."""
        return (np.tile(self._least(parameters), (len(parameters["coefs_"]), 1)),)

    def _least(self, parameters: Parameters) -> np.ndarray:
        return Gaussian(self.covariance_type, self.min_covar)._least(parameters)

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        dims = parameters["intercepts_"].shape[1]
        products = covariance.from_triangles(statistics["products"], 1 + dims * (self.order + 1))
        products[:, -dims:] = products[:, :, -dims:] = 0
        products[:, -dims:, -dims:] = parameters["covars_"] * products[:, :1, :1]
        return {"products": _triangles(products)}

    def _recentred(self, old: Parameters, new: Parameters, statistics: Statistics) -> Parameters:
        packed, noise = statistics["products"], new["covars_"].diagonal(axis1=1, axis2=2)
        (n_states, dims), terms = noise.shape, np.arange(1, 1 + noise.shape[1] * (self.order + 1))
        squares = packed[:, terms * (terms + 3) // 2].reshape(n_states, -1, dims)
        if (squares <= LEAP**2 * (packed[:, :1] * noise)[:, None]).all():
            return {}
        products, used = covariance.from_triangles(packed, 1 + len(terms)), has_mass(packed[:, :1])
        products = products[:, :-dims, :-dims] * (used / np.where(used, packed[:, :1], 1))[..., None]
        offsets, lag_squares = products[:, 0, 1:], products.diagonal(axis1=1, axis2=2)[:, 1:]
        centres = self._centres(old)
        if (offsets**2 > LEAP**2 * (abs(lag_squares - offsets**2) + np.tile(noise, self.order))).any():
            return {"lag_centres_": centres + offsets}
        change = _change(old, new, centres)
        leapt = (np.vecdot(change @ products, change) > LEAP**2 * noise).any()
        return {"intercepts_": new["intercepts_"], "coefs_": new["coefs_"]} if leapt else {}

    def _carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        after = self._centres(new)
        before = self._centres(old) if "centre_" in old else after
        return {"products": _corrected(statistics["products"], _change(old, new, before), after - before)}

    def _n_starts(self, n_states: int) -> int:
        return 1 if n_states == 1 else min(5 * n_states, 20)

    def _restarted(
        self, parameters: Parameters, states: list[int], X: np.ndarray, rng: np.random.Generator
    ) -> Parameters:
        new = super()._restarted(parameters, states, X, rng)
        return new | {"covars_": parameters["covars_"]} if self.covariance_type == "tied" else new

    def _order_keys(self, parameters: Parameters) -> np.ndarray:
        centre = np.tile(parameters["centre_"], self.order)
        levels = parameters["intercepts_"] + side_by_side(parameters["coefs_"]) @ centre
        return np.hstack([levels, parameters["covars_"].diagonal(axis1=1, axis2=2)])

    def _collapsed(self, parameters: Parameters) -> np.ndarray:
        return covariance.at_floor(parameters["covars_"], parameters["intercepts_"], self._least(parameters))

    def _reader(self, parameters: Parameters, n_states: int) -> Reader:
        return LagReader(self, parameters, n_states)


class LagReader:
    """Reads a stream's observations, and keeps the latest of them."""

    def __init__(self, family: Autoregressive, parameters: Parameters, n_states: int) -> None:
        self.recent = np.full((family.order + 1, parameters["intercepts_"].shape[1]), np.nan)  # latest first
        self._row = self.recent.reshape(1, -1).copy()
        self._source = family._source(parameters, self._row, n_states)

    def __call__(self, x: Any) -> tuple[Source, int]:
        x = as_row(x, self.recent.shape[1])
        if (np.abs(x) > 1e140).any():  # it might be found impossible, after it had become a lag
            raise ValueError(
                "an observation must be finite, and so must its square; use NaN for a missing one"
            )
        self.recent[1:] = self.recent[:-1]
        self.recent[0] = x
        self._row[0] = np.nan if np.isnan(self.recent).any() else self.recent.ravel()
        return self._source, 0


def side_by_side(coefs: np.ndarray) -> np.ndarray:
    """(n_states, n_columns, order * n_columns), to multiply the lags end to end."""
    return coefs.swapaxes(1, 2).reshape(len(coefs), coefs.shape[2], -1)


def companions(coefs: np.ndarray) -> np.ndarray:
    """The matrices that take the lags, end to end, one step on."""
    n_states, order, dims, _ = coefs.shape
    matrices = np.tile(np.eye(order * dims, k=-dims), (n_states, 1, 1))
    matrices[:, :dims] = side_by_side(coefs)
    return matrices


def _triangles(matrices: np.ndarray) -> np.ndarray:
    return matrices[:, np.tri(matrices.shape[1], dtype=bool)]


def _change(old: Parameters, new: Parameters, centres: np.ndarray) -> np.ndarray:
    """(n_states, n_columns, 1 + n_lags): the change in what multiplies 1, and each lag less its centre."""
    slopes = side_by_side(new["coefs_"] - old["coefs_"])
    levels = (new["intercepts_"] - old["intercepts_"])[..., None] + slopes @ centres[..., None]
    return np.concatenate([levels, slopes], axis=2)


def _corrected(triangles: np.ndarray, change: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The same products, once `change` has joined the weights and the centres have moved by `shifts`."""
    n_states, dims, n_inputs = change.shape
    transform = np.tile(np.eye(n_inputs + dims), (n_states, 1, 1))
    transform[:, n_inputs:, :n_inputs] = -change
    transform[:, 1:n_inputs, 0] = -shifts
    return _triangles(
        transform @ covariance.from_triangles(triangles, n_inputs + dims) @ transform.swapaxes(1, 2)
    )
