"""Counts that vary more than a Poisson's do."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, digamma, gammaln, xlogy, zeta

from hmmc._core.composite import Joint
from hmmc._core.lookup import LogTable
from hmmc._core.source import Source
from hmmc.emissions._base import Parameters, Statistics
from hmmc.emissions._columnwise import NOT_NEGATIVE, POSITIVE, Columnwise, Rule
from hmmc.emissions._histogram import MOST_COUNT, distinct, pack, unpack
from hmmc.emissions._poisson import LEAST_RATE
from hmmc.emissions._roots import climb

LEAST_EXCESS = 1e-5  # of a fitted variance over the Poisson's, as a share of it
MOST_DISPERSION = 1e6
LARGE_SIZE = 1e4  # from here one term of Stirling's series is exact


class NegativeBinomial(Columnwise):
    """Rows of independent counts, each with the variance ``mean + dispersion * mean ** 2``.

    The parameters are ``means_`` (letter "m") and ``dispersions_`` ("d"), of shape
    (n_states, n_features). SciPy's ``n`` is the inverse of the dispersion.
    """

    letters: ClassVar = {"means_": "m", "dispersions_": "d"}
    rules: ClassVar = {"means_": NOT_NEGATIVE, "dispersions_": POSITIVE}
    may_collapse = False

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means, dispersions = (parameters[name].take(states, axis=0) for name in self.letters)
        return rng.poisson(rng.gamma(1 / dispersions, means * dispersions))

    def mean(self, parameters: Parameters) -> np.ndarray:
        return parameters["means_"]

    def variance(self, parameters: Parameters) -> np.ndarray:
        return parameters["means_"] * (1 + parameters["dispersions_"] * parameters["means_"])

    def _support(self) -> Rule:
        return "be whole and not negative", lambda X: (X >= 0) & (X <= MOST_COUNT) & (np.floor(X) == X)

    def _points(self, X: np.ndarray) -> np.ndarray:
        return np.sqrt(X)

    def _guess(self, parameters: Parameters, means: np.ndarray, variances: np.ndarray) -> Parameters:
        rates = np.maximum(means**2 + variances, 0.01)
        return {"means_": rates, "dispersions_": np.maximum(4 * variances - 1, 0.5) / rates}

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        """A table for each column, with a row for each count that it holds."""
        arrays, parts = self._valid(parameters, n_states), []
        for column, means, dispersions in zip(X.T, arrays["means_"].T, arrays["dispersions_"].T, strict=True):
            values, codes = distinct(column)
            parts.append(_Column(_log_probabilities(values[:, None], means, dispersions), codes))
            parts[-1].values = values
        return Joint(parts)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        return _statistics([(part.values, part.totals) for part in source.parts])

    def _estimate(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        means, dispersions = parameters["means_"].copy(), parameters["dispersions_"].copy()
        for column, mass in enumerate(statistics["mass"].T):
            values, masses = unpack(statistics[f"column {column}"])
            shares = masses / mass[:, None]
            if "means_" in free:
                means[:, column] = np.maximum(shares @ values, np.minimum(means[:, column], LEAST_RATE))
            if "dispersions_" in free:
                sizes = _best_sizes(values, shares, means[:, column], 1 / dispersions[:, column])
                dispersions[:, column] = 1 / sizes
        return {"means_": means, "dispersions_": dispersions}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        """From evenly spaced quantiles, since the counts have no end."""
        from scipy.stats import nbinom

        histograms, levels = [], (np.arange(4096) + 0.5) / 4096
        for column, mass in enumerate(statistics["mass"].T):
            means, dispersions = (parameters[name][:, column] for name in self.letters)
            draws = nbinom.ppf(levels[:, None], 1 / dispersions, 1 / (1 + means * dispersions)).T
            values, codes = distinct(draws.ravel())
            counts = [np.bincount(row, minlength=len(values)) for row in codes.reshape(draws.shape)]
            histograms.append((values, np.array(counts) * mass[:, None] / len(levels)))
        return _statistics(histograms)


class _Column(LogTable):
    values: np.ndarray


def _log_probabilities(counts: np.ndarray, means: np.ndarray, dispersions: np.ndarray) -> np.ndarray:
    """Near the Poisson limit the log-gammas of the size would cancel, so Stirling's series takes over."""
    sizes, odds = 1 / dispersions, means * dispersions
    totals = counts + sizes
    ways = -np.log(totals) - betaln(sizes, counts + 1) - counts * np.log(sizes)
    if (large := sizes > LARGE_SIZE).any():
        series = (totals - 0.5) * np.log1p(counts / sizes) - counts + (1 / totals - dispersions) / 12
        ways = np.where(large, series - gammaln(counts + 1), ways)
    return ways - sizes * np.log1p(odds) + xlogy(counts, means / (1 + odds))


def _statistics(histograms: list[tuple[np.ndarray, np.ndarray]]) -> Statistics:
    mass = np.column_stack([masses.sum(axis=1) for _, masses in histograms])
    return {"mass": mass} | {f"column {column}": pack(*each) for column, each in enumerate(histograms)}


def _best_sizes(values: np.ndarray, shares: np.ndarray, means: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The inverse dispersions that best fit each state's `shares` of the counts."""
    excess = shares @ values - means

    def derivatives(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shifted, total = values + sizes[:, None], sizes + means
        slope = (
            np.vecdot(shares, digamma(shifted)) - digamma(sizes) - np.log1p(means / sizes) - excess / total
        )
        bend = np.vecdot(shares, zeta(2, shifted)) - zeta(2, sizes) + (means / sizes + excess / total) / total
        return slope, -sizes * bend - slope

    return climb(derivatives, start, 1 / MOST_DISPERSION, np.fmax(means, 0.01) / LEAST_EXCESS)
