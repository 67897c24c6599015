"""One Gaussian in each state."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import as_prior, check_choice
from hmmc._core.checks import as_floats
from hmmc._core.gaussian_update import has_leapt, refit
from hmmc._core.source import Source
from hmmc.emissions import _covariance as covariance
from hmmc.emissions._base import CompiledEmission, Parameters, Starter, Statistics
from hmmc.emissions._clusters import Clusters


class Gaussian(CompiledEmission):
    """Rows of real numbers, drawn from a Gaussian with ``means_`` and ``covars_``.

    Parameters
    ----------
    covariance_type : {"diag", "spherical", "full", "tied"}, default="diag"
        A variance for each state and column; one for each state; a matrix for each state; or one
        matrix for all states.
    min_covar : float, default=1e-3
        The least variance that a fit gives, in units of the squared gap between a column's closest
        distinct values. It matters only where a state would collapse onto one value.
    means_prior, means_weight : float or array-like, default=0
        A normal prior on the means: its centre, and the number of observations that it is worth.
    covars_prior, covars_weight : float or array-like, default=0 and 1
        An inverse gamma or inverse Wishart prior. ``covars_prior`` joins the sums of squares, and
        ``covars_weight``, less 1 (less the number of columns, for matrices), joins their divisor.
        For matrices, a number stands for that multiple of the identity.
    """

    letters: ClassVar = {"means_": "m", "covars_": "c"}
    surveyed = ("resolution_",)

    def __init__(
        self,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike | None = 0,
        covars_weight: ArrayLike | None = 1,
    ) -> None:
        self.covariance_type = covariance_type
        self.min_covar = min_covar
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight

    @property
    def _full(self) -> bool:
        return self.covariance_type in ("full", "tied")

    @property
    def _tied(self) -> bool:
        return self.covariance_type == "tied"

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return covariance.draw_gaussians(parameters["means_"], parameters["covars_"], states, rng)

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        clusters, least = Clusters(X), self._least(parameters)

        def start(rng: np.random.Generator) -> Parameters:
            means, covars = covariance.fit_groups(clusters.filled, clusters.shares(n_states, rng), self._full)
            if self._tied or "means_" in parameters:
                covars[:] = covars.mean(axis=0)
            if self.covariance_type == "spherical":
                covars[:] = covars.mean(axis=1, keepdims=True)
            if rng.random() < 1 / 3:  # wide states leave more for the order of the rows to decide
                covars *= 4
            return {"means_": means, "covars_": covariance.floored(covars, least, self.covariance_type)}

        return start

    def mean(self, parameters: Parameters) -> np.ndarray:
        return parameters["means_"]

    def variance(self, parameters: Parameters) -> np.ndarray:
        return covariance.as_variances(parameters["covars_"], parameters["means_"])

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        *groups, dims = parameters["means_"].shape
        count, matrix = int(np.prod(groups)), dims * (dims + 1) // 2
        shared = count // groups[-1] * matrix
        covars = {"spherical": count, "diag": count * dims, "full": count * matrix, "tied": shared}
        return {"means_": count * dims, "covars_": covars[self.covariance_type]}

    def _survey(self, parameters: Parameters, X: np.ndarray) -> Parameters:
        if self._n_columns(parameters) not in (None, X.shape[1]):
            raise ValueError(f"X has {X.shape[1]} features, but means_ has {self._n_columns(parameters)}")
        return {} if "resolution_" in parameters else {"resolution_": covariance.resolution(X)}

    def _least(self, parameters: Parameters) -> np.ndarray:
        check_choice(self.covariance_type, "covariance_type", covariance.TYPES)
        return max(as_prior(self.min_covar, "min_covar", ()), 1e-12) * parameters["resolution_"] ** 2

    def _arrays(self, parameters: Parameters, n_states: int) -> tuple[np.ndarray, np.ndarray]:
        means = as_floats(parameters["means_"], "means_")
        if means.ndim != 2 or len(means) != n_states:
            raise ValueError(f"means_ must have shape ({n_states}, n_features), not {means.shape}")
        return means, covariance.working_form(parameters["covars_"], self.covariance_type, means.shape)

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        means, covars = self._arrays(parameters, n_states)
        covariance.gaussians(means, covars, means, self._full)  # it checks the values
        return {"means_": means, "covars_": covars}

    def _priors(self, parameters: Parameters) -> tuple[Any, ...]:
        """The means' centre and weight, and what joins the sums of squares and their divisor."""
        shape = parameters["means_"].shape
        by_state = (shape[0], 1) if self._full else shape
        squares: Any = 0 if self.covars_prior is None else self.covars_prior
        weight = 1 if self.covars_weight is None else self.covars_weight
        if self._full:
            squares = self._matrix_prior(() if self._tied else shape[:1], shape[1])
        elif self.covariance_type == "spherical" and np.shape(squares) == shape[:1]:
            squares = as_prior(np.reshape(squares, (-1, 1)), "covars_prior", shape)
        else:
            squares = as_prior(squares, "covars_prior", shape)
        weight = as_prior(weight, "covars_weight", () if self._tied else by_state, -np.inf)
        return (
            as_prior(self.means_prior, "means_prior", shape, -np.inf),
            as_prior(self.means_weight, "means_weight", by_state),
            squares,
            np.maximum(weight - (shape[1] if self._full else 1), 0),
        )

    def _matrix_prior(self, groups: tuple[int, ...], dims: int) -> Any:
        """``covars_prior`` as a matrix for each of some groups, or for just one; or 0."""
        prior: Any = 0 if self.covars_prior is None else self.covars_prior
        if np.ndim(prior) == 0:
            if not (size := as_prior(prior, "covars_prior", ())):
                return 0
            prior = size * np.eye(dims)
        matrices = as_prior(prior, "covars_prior", (*groups, dims, dims), -np.inf)
        if not covariance.is_semidefinite(matrices):
            raise ValueError("covars_prior must be a number, or symmetric and positive semidefinite")
        return matrices if groups else matrices[None]

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        if "priors" in parameters:  # within a fit, which has checked their shapes
            return covariance.gaussians(parameters["means_"], parameters["covars_"], X, self._full)
        return covariance.gaussians(*self._arrays(parameters, n_states), X, self._full)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        return covariance.moments_of(source, self._full)

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        covars, tied = parameters["covars_"], self._tied
        new = self._refit(parameters, covars[:1] if tied else covars, statistics, free)
        if tied and "covars_" in new:
            new["covars_"] = new["covars_"].repeat(len(covars), axis=0)
        return new

    def _refit(
        self, parameters: Parameters, covars: np.ndarray, statistics: Statistics, free: Collection[str]
    ) -> Parameters:
        """`covars` are variances for each mean, or the distinct matrices."""
        kind, fits_means = self.covariance_type, "means_" in free
        means, covars = refit(
            statistics, parameters["means_"], covars, parameters["priors"], fits_means, kind == "spherical"
        )
        new = {"means_": means} if fits_means else {}
        if "covars_" in free:
            new["covars_"] = covariance.floored(covars, self._least(parameters), kind)
        return new

    def _recentred(self, old: Parameters, new: Parameters, statistics: Statistics) -> Parameters:
        leapt = has_leapt(old["means_"], new["means_"], new["covars_"], self._full)
        return {"means_": new["means_"]} if leapt else {}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        return covariance.implied_moments(statistics["mass"], parameters["covars_"])

    def _carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        return covariance.recentred(statistics, new["means_"] - old["means_"])

    def _restarted(
        self, parameters: Parameters, states: list[int], X: np.ndarray, rng: np.random.Generator
    ) -> Parameters:
        new = super()._restarted(parameters, states, X, rng)
        shared_by_states = self._tied and new["means_"].ndim == 2
        return new | {"covars_": parameters["covars_"]} if shared_by_states else new

    def _order_keys(self, parameters: Parameters) -> np.ndarray:
        return np.hstack([self.mean(parameters), self.variance(parameters)])

    def _collapsed(self, parameters: Parameters) -> np.ndarray:
        return covariance.at_floor(parameters["covars_"], parameters["means_"], self._least(parameters))
