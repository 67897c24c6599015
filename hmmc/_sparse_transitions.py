"""A chain whose possible moves are the stored entries of a sparse matrix."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmc._arguments import as_prior
from hmmc._core.checks import as_floats
from hmmc._core.distributions import NO_MASS
from hmmc._sparse import as_sparse_transitions, origins, row_sums, with_values
from hmmc._transitions import STAY_PROBABILITIES, Transitions, chain_of
from hmmc.emissions._base import Parameters, Statistics

LEAST_PROBABILITY = 1e-300  # so that a fit never drops an entry, and values stay in step with counts


@dataclass
class SparseTransitions(Transitions):
    """A fit may change the values of the `pattern`'s entries, or start them afresh, but adds none."""

    pattern: Any

    distributions = ("startprob_",)
    may_cut = False

    def _matrix(self, transmat: Any) -> Any:
        return as_sparse_transitions(transmat, "transmat_", self.n_states)

    def _start_moves(self, attempt: int, rng: np.random.Generator) -> Any:
        matrix, stay = self._matrix(self.pattern), STAY_PROBABILITIES[attempt % len(STAY_PROBABILITIES)]
        if stay is None:
            return _normalised(matrix, rng.gamma(0.5, size=matrix.nnz) + 0.01)
        rows = origins(matrix)
        return _normalised(
            matrix, stay * (rows == matrix.indices) + (1 - stay) / np.diff(matrix.indptr)[rows]
        )

    def checked(self, parameters: Parameters) -> Parameters:
        chain_of(parameters, self.n_states)  # it checks the values
        dense = {name: as_floats(parameters[name], name) for name in self.letters if name != "transmat_"}
        return dense | {"transmat_": self._matrix(parameters["transmat_"])}

    def priors(self) -> tuple[Any, Any]:
        if np.ndim(self.transmat_prior):
            raise ValueError("transmat_prior must be one number when transmat_ is sparse")
        return super().priors()[0], as_prior(self.transmat_prior, "transmat_prior", ())

    def treats_states_alike(self) -> bool:
        return False

    def runs_left_to_right(self, parameters: Parameters) -> bool:
        matrix = self._matrix(self.pattern)
        return bool((matrix.indices >= origins(matrix)).all())

    def gathered(self, problem: Any, starts: np.ndarray, moves: Any) -> Statistics:
        """Adding sparse matrices drops their zeros, so the counts also go as a plain vector."""
        return super().gathered(problem, starts, moves) | {"edges": moves.data}

    def maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        new = super().maximise(parameters, statistics, set(free) - {"transmat_"})
        if "transmat_" in free:
            matrix, seen = parameters["transmat_"], statistics["edges"]
            counts = np.maximum(seen + (parameters["chain priors"][1] - 1), 1e-10 * seen)
            used = row_sums(matrix, np.maximum(counts, seen)) > NO_MASS * seen.sum()
            new["transmat_"] = _normalised(matrix, np.where(used[origins(matrix)], counts, matrix.data))
        return new

    def implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        matrix, own = parameters["transmat_"], super().implied(parameters | {"transmat_": 1}, statistics)
        edges = matrix.data * own["moves"][origins(matrix), 0]
        return own | {"moves": with_values(matrix, edges), "edges": edges}

    def revived(
        self, parameters: Parameters, start: Parameters, least: float, free: Collection[str]
    ) -> Parameters:
        new, matrix = super().revived(parameters, start, least, free), parameters["transmat_"]
        if "transmat_" in free:
            floors = least / np.diff(matrix.indptr)[origins(matrix)]
            new["transmat_"] = _normalised(matrix, np.maximum(matrix.data, floors))
        return new

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        return super().n_parameters(parameters) | {"transmat_": parameters["transmat_"].nnz - self.n_states}


def _normalised(matrix: Any, values: np.ndarray) -> Any:
    return with_values(
        matrix, np.maximum(values / row_sums(matrix, values)[origins(matrix)], LEAST_PROBABILITY)
    )
