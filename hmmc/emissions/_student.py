"""Real numbers with heavy tails."""

from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, digamma, zeta

from hmmc._core.gaussian_update import LEAP
from hmmc._core.source import Source
from hmmc._core.student import Students
from hmmc.emissions._base import Parameters, Statistics
from hmmc.emissions._columnwise import FINITE, POSITIVE, Columnwise
from hmmc.emissions._covariance import resolution

LEAST_DOF, MOST_DOF = 0.2, 1000.0
LEAST_SCALE = 0.03  # in units of the gap between a column's closest distinct values


class StudentT(Columnwise):
    """Rows of independent real numbers, each from a shifted and scaled Student t.

    The parameters are the centres ``means_`` (letter "m"), the ``scales_`` ("c") and the degrees of
    freedom ``dofs_`` ("d"), of shape (n_states, n_features). Fitted ones lie between 0.2 and 1000.
    """

    letters: ClassVar = {"means_": "m", "scales_": "c", "dofs_": "d"}
    rules: ClassVar = {"means_": FINITE, "scales_": POSITIVE, "dofs_": POSITIVE}
    surveyed = ("resolution_",)

    def sample(self, parameters: Parameters, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means, scales, dofs = (parameters[name].take(states, axis=0) for name in self.letters)
        return means + scales * rng.standard_t(dofs)

    def mean(self, parameters: Parameters) -> np.ndarray:
        """The centre, which is the mean wherever there is one."""
        return parameters["means_"]

    def variance(self, parameters: Parameters) -> np.ndarray:
        dofs = parameters["dofs_"]
        inflation = np.divide(dofs, dofs - 2, out=np.full_like(dofs, np.inf), where=dofs > 2)
        return parameters["scales_"] ** 2 * inflation

    def _survey(self, parameters: Parameters, X: np.ndarray) -> Parameters:
        return {} if "resolution_" in parameters else {"resolution_": resolution(X)}

    def _points(self, X: np.ndarray) -> np.ndarray:
        """Outliers are drawn in, or each would get a cluster of its own."""
        ordered, last = np.sort(X, axis=0), np.maximum(self._seen(X).sum(axis=0) - 1, 0)
        return X.clip(*ordered[[last // 50, last - last // 50], np.arange(X.shape[1])])

    def _guess(self, parameters: Parameters, means: np.ndarray, variances: np.ndarray) -> Parameters:
        scales = np.maximum(np.sqrt(variances), LEAST_SCALE * parameters["resolution_"])
        return {"means_": means, "scales_": scales, "dofs_": np.full_like(means, 5)}

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        arrays = self._valid(parameters, n_states)
        means, scales, dofs = (arrays[name] for name in self.letters)
        return Students(means, scales, dofs, -betaln(dofs / 2, 0.5) - np.log(scales) - np.log(dofs) / 2, X)

    def _gathered(self, parameters: Parameters, X: np.ndarray, source: Any) -> Statistics:
        """Moments about the means, weighted by precision; and derivatives in 1 / dof.

        EM's own step for the degrees of freedom crawls, so they take Newton's.
        """
        dofs = parameters["dofs_"]
        sums = source.totals.reshape(*dofs.shape, -1).transpose(2, 0, 1)
        mass, weight, first, squares, second, fourth, logs = sums
        unit, half, gain = parameters["scales_"] * np.sqrt(dofs), dofs / 2, 1 + 1 / dofs
        slope = (mass * (digamma(half + 0.5) - digamma(half) - 1 / dofs) - logs + gain * second) / 2
        bend = mass * ((zeta(2, half + 0.5) - zeta(2, half)) / 4 + 0.5 / dofs**2)
        bend += (gain * fourth / 2 - second / dofs) / dofs
        return {
            "mass": mass,
            "weight": gain * weight,
            "first": gain * unit * first,
            "second": gain * unit**2 * squares,
            "slope": -(dofs**2) * slope,
            "curvature": -(dofs**4) * bend - 2 * dofs**3 * slope,
        }

    def _estimate(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        weight, tails = statistics["weight"], 1 / parameters["dofs_"]
        shift = np.where(weight > 0, statistics["first"] / weight, 0) * ("means_" in free)
        squares = np.maximum(statistics["second"] - shift * statistics["first"], 0)
        scales = np.maximum(np.sqrt(squares / statistics["mass"]), LEAST_SCALE * parameters["resolution_"])
        curvature = np.maximum(statistics["curvature"], statistics["mass"] * _information(1 / tails))
        tails = (tails + statistics["slope"] / curvature).clip(tails / 2, 2 * tails)
        return {
            "means_": parameters["means_"] + shift,
            "scales_": scales,
            "dofs_": (1 / tails).clip(LEAST_DOF, MOST_DOF),
        }

    def _recentred(self, old: Parameters, new: Parameters, statistics: Statistics) -> Parameters:
        leapt = (np.abs(new["means_"] - old["means_"]) > LEAP * new["scales_"]).any()
        return {"means_": new["means_"]} if leapt else {}

    def _implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        mass = statistics["mass"]
        return {
            "mass": mass,
            "weight": mass,
            "first": 0 * mass,
            "second": mass * parameters["scales_"] ** 2,
            "slope": 0 * mass,
            "curvature": mass * _information(parameters["dofs_"]),
        }

    def _carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        shift, first = new["means_"] - old["means_"], statistics["first"]
        moved = first - statistics["weight"] * shift
        curvature = np.maximum(statistics["curvature"], statistics["mass"] * _information(old["dofs_"]))
        return statistics | {
            "first": moved,
            "second": statistics["second"] - shift * (first + moved),
            "slope": statistics["slope"] - curvature * (1 / new["dofs_"] - 1 / old["dofs_"]),
        }

    def _order_keys(self, parameters: Parameters) -> np.ndarray:
        return np.hstack([parameters["means_"], parameters["scales_"]])

    def _collapsed(self, parameters: Parameters) -> np.ndarray:
        return (parameters["scales_"] <= 1.001 * LEAST_SCALE * parameters["resolution_"]).any(axis=1)


def _information(dofs: np.ndarray) -> np.ndarray:
    """One observation's Fisher information about 1 / dof."""
    dofs = np.minimum(dofs, MOST_DOF)
    trigammas = zeta(2, dofs / 2) - zeta(2, dofs / 2 + 0.5)
    return dofs**4 * (trigammas / 4 - (dofs + 5) / (2 * dofs * (dofs + 1) * (dofs + 3)))
