"""A mixture of Gaussians in each state."""

from collections.abc import Collection
from itertools import islice, product
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import as_prior, check_choice, check_integer
from hmmc._core.checks import as_floats, as_probabilities
from hmmc._core.distributions import draw, estimate
from hmmc._core.mixture import Mixture
from hmmc._core.source import Source
from hmmc.emissions import _covariance as covariance
from hmmc.emissions._base import Parameters, Starter, Statistics
from hmmc.emissions._clusters import Clusters, soften
from hmmc.emissions._gaussian import Gaussian

MOST_TRADES = 9  # of components between two states, that a repair tries


def _by_component(prior: Any, shape: tuple[int, ...]) -> Any:
    """A prior of some `shape`, with a last axis that suits the columns."""
    return prior if np.isscalar(prior) else np.broadcast_to(prior, shape).reshape(*shape[:2], -1)


class GaussianMixture(Gaussian):
    """Rows of real numbers, drawn from one of a state's ``n_mix`` Gaussians, chosen by ``weights_``.

    ``means_`` has shape (n_states, n_mix, n_features). ``covars_`` has shape (n_states, n_mix) if
    spherical, (n_states, n_mix, n_features) if diag, (n_states, n_mix, n_features, n_features) if
    full, and (n_states, n_features, n_features) if tied, that is, shared within each state.

    Parameters
    ----------
    n_mix : int, default=1
    covariance_type, min_covar, means_prior, means_weight
        As for :class:`Gaussian`.
    weights_prior : float or array-like of shape (n_states, n_mix), default=1.0
        A Dirichlet prior on each state's weights.
    covars_prior, covars_weight : float or array-like, optional
        For variances, the shape and the scale of an inverse gamma prior. For matrices, the scale
        matrix and the degrees of freedom of an inverse Wishart prior. By default there is none.
    """

    letters: ClassVar = {"means_": "m", "covars_": "c", "weights_": "w"}
    distributions = ("weights_",)

    def __init__(
        self,
        n_mix: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
    ) -> None:
        super().__init__(covariance_type, min_covar, means_prior, means_weight, covars_prior, covars_weight)
        self.n_mix = n_mix
        self.weights_prior = weights_prior

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        which = states * self.n_mix + draw(parameters["weights_"], states, rng)
        means, covars = parameters["means_"], self._working(parameters)
        return covariance.draw_gaussians(np.concatenate(means), np.concatenate(covars), which, rng)

    def starter(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Starter:
        clusters, least = Clusters(X), self._least(parameters)
        n_mix = check_integer(self.n_mix, "n_mix", 1)

        def start(rng: np.random.Generator) -> Parameters:
            if rng.random() < 0.5:  # a state's components lie together
                labels = clusters.labels(n_states, rng) * n_mix
                for members in [labels == state * n_mix for state in range(n_states)]:
                    labels[members] += clusters.labels(n_mix, rng, members)
            else:  # or they follow one another in time
                labels = clusters.labels(n_states * n_mix, rng)
                labels = clusters.by_succession(labels, n_states * n_mix, n_mix)
            means, covars = covariance.fit_groups(
                clusters.filled, soften(labels, n_states * n_mix), self._full
            )
            covars = covars.reshape(n_states, n_mix, *covars.shape[1:])
            if self.covariance_type in ("tied", "spherical"):
                covars[:] = covars.mean(axis=1 if self._full else 2, keepdims=True)
            return {
                "means_": means.reshape(n_states, n_mix, -1),
                "covars_": self._compact(covariance.floored(covars, least, self.covariance_type)),
                "weights_": np.full((n_states, n_mix), 1 / n_mix),
            }

        return start

    def mean(self, parameters: Parameters) -> np.ndarray:
        return np.einsum("km,kmd->kd", parameters["weights_"], parameters["means_"])

    def variance(self, parameters: Parameters) -> np.ndarray:
        means = parameters["means_"]
        within = covariance.as_variances(self._working(parameters), means)
        between = (means - self.mean(parameters)[:, None]) ** 2
        return np.einsum("km,kmd->kd", parameters["weights_"], within + between)

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        return super().n_parameters(parameters) | {"weights_": len(parameters["means_"]) * (self.n_mix - 1)}

    def _working(self, parameters: Parameters) -> np.ndarray:
        """Variances or a matrix for every component."""
        covars, shape = parameters["covars_"], parameters["means_"].shape
        if self.covariance_type == "spherical":
            return covars[..., None].repeat(shape[2], axis=2)
        return covars[:, None].repeat(shape[1], axis=1) if self._tied else covars

    def _compact(self, covars: np.ndarray) -> np.ndarray:
        if self.covariance_type == "spherical":
            return covars[..., 0].copy()
        return covars[:, 0].copy() if self._tied else covars

    def _shaped(self, parameters: Parameters, n_states: int) -> Parameters:
        check_choice(self.covariance_type, "covariance_type", covariance.TYPES)
        means, covars = as_floats(parameters["means_"], "means_"), as_floats(parameters["covars_"], "covars_")
        if means.ndim != 3 or means.shape[:2] != (n_states, self.n_mix):
            raise ValueError(
                f"means_ must have shape ({n_states}, {self.n_mix}, n_features), not {means.shape}"
            )
        dims = means.shape[2]
        shapes = {"spherical": means.shape[:2], "diag": means.shape, "full": (*means.shape, dims)}
        shape = shapes.get(self.covariance_type, (n_states, dims, dims))
        if covars.shape != shape:
            raise ValueError(
                f"covars_ must have shape {shape} when covariance_type is {self.covariance_type!r}, "
                f"not {covars.shape}"
            )
        weights = as_probabilities(parameters["weights_"], "weights_", 2, n_states)
        if weights.shape != means.shape[:2]:
            raise ValueError(f"weights_ must have shape {means.shape[:2]}, not {weights.shape}")
        return {"means_": means, "covars_": covars, "weights_": weights}

    def _checked(self, parameters: Parameters, n_states: int) -> Parameters:
        arrays = self._shaped(parameters, n_states)
        self._source(arrays, arrays["means_"][0], n_states)  # it checks the values
        return arrays

    def _priors(self, parameters: Parameters) -> tuple[Any, ...]:
        """Those of a single Gaussian, for each component, and then that of the weights."""
        shape = parameters["means_"].shape
        means_weight = as_prior(self.means_weight, "means_weight", shape[:2])
        return (
            as_prior(self.means_prior, "means_prior", shape, -np.inf),
            _by_component(means_weight, shape[:2]),
            *(self._inverse_wishart(*shape) if self._full else self._inverse_gamma(*shape)),
            as_prior(self.weights_prior, "weights_prior", shape[:2]),
        )

    def _inverse_wishart(self, n_states: int, n_mix: int, dims: int) -> tuple[Any, Any]:
        """What the prior adds to the sums of squares, and to their divisor."""
        groups = (n_states,) if self._tied else (n_states, n_mix)
        squares = self._matrix_prior(groups, dims)
        squares = squares[:, None] if np.ndim(squares) == 3 else squares
        if self.covars_weight is None:
            return squares, 0
        freedom = as_prior(self.covars_weight, "covars_weight", groups, -np.inf)
        n_means = n_mix if self._tied else 1
        return squares, np.broadcast_to(freedom, groups).reshape(n_states, -1, 1) + dims + 1 + n_means

    def _inverse_gamma(self, n_states: int, n_mix: int, dims: int) -> tuple[Any, Any]:
        """The same for variances. A spherical one's prior is spread over its columns."""
        spherical = self.covariance_type == "spherical"
        shape, columns = ((n_states, n_mix), dims) if spherical else ((n_states, n_mix, dims), 1)
        scale = as_prior(0 if self.covars_weight is None else self.covars_weight, "covars_weight", shape)
        squares = 2 * _by_component(scale, shape) / columns
        if self.covars_prior is None:
            return squares, 0
        form = as_prior(self.covars_prior, "covars_prior", shape, -np.inf)
        return squares, 1 + 2 * (_by_component(form, shape) + 1) / columns

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        arrays = parameters if "priors" in parameters else self._shaped(parameters, n_states)
        covars = arrays["covars_"] if self._full else self._working(arrays)
        return Mixture(covariance.gaussians(arrays["means_"], covars, X, self._full), arrays["weights_"])

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        picks = source.components.totals.reshape(-1, self.n_mix)
        return covariance.moments_of(source.components, self._full) | {"picks": picks}

    def _maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        covars = parameters["covars_"] if self._full else self._working(parameters)
        new = self._refit(parameters, covars, statistics, free)
        if "covars_" in free and not self._full:
            new["covars_"] = self._compact(new["covars_"])
        if "weights_" in free:
            new["weights_"] = estimate(statistics["picks"], parameters["priors"][-1], parameters["weights_"])
        return new

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        picks = parameters["weights_"] * statistics["picks"].sum(axis=1, keepdims=True)
        mass = picks[..., None].repeat(parameters["means_"].shape[2], axis=2)
        return covariance.implied_moments(mass, self._working(parameters)) | {"picks": picks}

    def _carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        return statistics | super()._carried(statistics, old, new)

    def _n_starts(self, n_states: int) -> int:
        return min(6 * n_states, 24)

    def _trades(self, parameters: Parameters, state: int, other: int) -> list[Parameters]:
        trades = []
        for mine, theirs in islice(product(range(self.n_mix), repeat=2), MOST_TRADES):
            new = {name: parameters[name].copy() for name in self.letters}
            for name in ["means_"] if self._tied else ["means_", "covars_"]:
                new[name][[state, other], [mine, theirs]] = new[name][[other, state], [theirs, mine]]
            trades.append(new)
        return trades

    def _collapsed(self, parameters: Parameters) -> np.ndarray:
        return super()._collapsed(parameters | {"covars_": self._working(parameters)}).max(axis=1)
