"""The Markov chain's side of a model: its parameters, their starts and their M-step."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray  # as an attribute of the module, it is slow to look up

from hmmc._arguments import as_prior
from hmmc._core.categorical import Table
from hmmc._core.chain import Chain
from hmmc._core.checks import as_floats
from hmmc._core.dense_chain import DenseChain
from hmmc._core.distributions import draw, estimate
from hmmc._core.sparse_chain import FEWEST_STATES, SparseChain, chain_for
from hmmc._covariates import logit_chain
from hmmc._sparse import is_sparse, row_sums
from hmmc.emissions._base import Parameters, Statistics

STAY_PROBABILITIES = (0.9, 0.0, 0.99, None)  # of successive starts; None is a random matrix


def end_probabilities(parameters: Parameters, n_states: int) -> np.ndarray:
    ends = as_floats(parameters["endprob_"], "endprob_")
    if ends.shape != (n_states,) or not ((ends >= 0) & (ends <= 1)).all():
        raise ValueError(f"endprob_ must hold {n_states} probabilities, one for each state")
    return ends


def chain_of(parameters: Parameters, n_states: int, covariates: np.ndarray | None = None) -> Chain:
    """`covariates` have been centred."""
    if covariates is not None or "transcoef_" in parameters:
        return logit_chain(parameters, n_states, covariates)
    survival = 1 - end_probabilities(parameters, n_states) if "endprob_" in parameters else None
    matrix = parameters["transmat_"]
    build = DenseChain if n_states < FEWEST_STATES and type(matrix) is ndarray else chain_for
    return build(parameters["startprob_"], matrix, n_states, survival)


def ending_evidence(parameters: Parameters, n_states: int, bounds: np.ndarray) -> Table:
    """That each sequence ends where it does. That it went on until then is part of the chain."""
    is_last = np.zeros(bounds[-1], np.uint8)
    is_last[bounds[1:] - 1] = 1
    table = np.column_stack([np.ones(n_states), end_probabilities(parameters, n_states)])
    return Table(table, is_last, n_states, None)


def revived_rows(
    parameters: Parameters, start: Parameters, least: float, names: Collection[str]
) -> Parameters:
    """Distributions in which what was possible at the `start` has at least `least` of an even share."""
    new = {}
    for name in names:
        rows = np.maximum(parameters[name], (start[name] > 0) * (least / start[name].shape[-1]))
        new[name] = rows / rows.sum(axis=-1, keepdims=True)
    return new


def sample_states(
    parameters: Parameters, n: int, first: int | None, rng: np.random.Generator, covariates: np.ndarray | None
) -> np.ndarray:
    """A path of n states, or fewer if it ends first."""
    start, matrix = parameters["startprob_"], parameters["transmat_"]
    if first is None:
        first = draw(start[None], np.zeros(1, np.intp), rng)[0]
    if covariates is not None:
        later = logit_chain(parameters, len(start), covariates).walk(first, rng.random(n - 1))
    elif is_sparse(matrix):
        later = SparseChain(start, matrix).walk(first, rng.random(n - 1))
    else:
        later = draw(matrix, None, rng, n - 1, first)
    states = np.append(first, later)
    if "endprob_" in parameters:
        ends = rng.random(n) < parameters["endprob_"][states]
        return states[: ends.argmax() + 1] if ends.any() else states
    return states


@dataclass
class Transitions:
    """A free start distribution and one transition matrix, and perhaps a chance of ending in each state."""

    n_states: int
    startprob_prior: Any
    transmat_prior: Any
    has_end: bool

    distributions: ClassVar[tuple[str, ...]] = ("startprob_", "transmat_")
    may_cut: ClassVar[bool] = True  # whether a window from mid-sequence is as good as a sequence

    @property
    def letters(self) -> dict[str, str]:
        letters = {"startprob_": "s", "transmat_": "t"}
        return letters | {"endprob_": "t"} if self.has_end else letters

    def start(self, attempt: int, rng: np.random.Generator) -> Parameters:
        n = self.n_states
        ends = {"endprob_": np.full(n, 0.1)} if self.has_end else {}
        return {"startprob_": np.full(n, 1 / n), "transmat_": self._start_moves(attempt, rng)} | ends

    def _start_moves(self, attempt: int, rng: np.random.Generator) -> Any:
        n, stay = self.n_states, STAY_PROBABILITIES[attempt % len(STAY_PROBABILITIES)]
        if stay is None:
            return 0.99 * rng.dirichlet(np.full(n, 0.5), n) + 0.01 / n
        return stay * np.eye(n) + (1 - stay) / n

    def checked(self, parameters: Parameters) -> Parameters:
        chain_of(parameters, self.n_states)  # it checks the values
        return {name: as_floats(parameters[name], name) for name in self.letters}

    def derived(self, parameters: Parameters) -> Parameters:
        """The parameters that follow from the others."""
        return {}

    def priors(self) -> tuple[Any, Any]:
        n = self.n_states
        return (
            as_prior(self.startprob_prior, "startprob_prior", (n,)),
            as_prior(self.transmat_prior, "transmat_prior", (n, n)),
        )

    def treats_states_alike(self) -> bool:
        """Whether the priors would be the same under any numbering of the states."""
        starts, moves = self.priors()
        stays = np.eye(self.n_states, dtype=bool)
        groups = [starts] if np.ndim(moves) == 0 else [starts, moves[stays], moves[~stays]]
        return all(len(np.unique(group)) <= 1 for group in groups)

    def runs_left_to_right(self, parameters: Parameters) -> bool:
        """Whether there is a transition matrix that never moves to an earlier state."""
        matrix = as_floats(parameters.get("transmat_", ()), "transmat_")
        return matrix.ndim == 2 and not np.tril(matrix, -1).any()

    def gathered(self, problem: Any, starts: np.ndarray, moves: Any) -> Statistics:
        """What an E-step returned, with any more that it left in the problem."""
        if self.has_end:
            return {"starts": starts, "moves": moves, "ends": problem.source.parts[-1].totals[:, 1]}
        return {"starts": starts, "moves": moves}

    def maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        new, (start_prior, move_prior) = {}, parameters["chain priors"]
        if "startprob_" in free:
            new["startprob_"] = estimate(statistics["starts"], start_prior, parameters["startprob_"])
        if "transmat_" in free:
            new["transmat_"] = estimate(statistics["moves"], move_prior, parameters["transmat_"])
        if "endprob_" in free:
            counts = np.column_stack([statistics["ends"], row_sums(statistics["moves"])])
            old = np.column_stack([parameters["endprob_"], 1 - parameters["endprob_"]])
            prior = move_prior if np.ndim(move_prior) == 0 else 1.0
            new["endprob_"] = estimate(counts, prior, old)[:, 0].copy()
        return new

    def implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        """Statistics of the same mass that would leave the parameters as they are."""
        visits, ends = (
            row_sums(statistics["moves"]) + statistics.get("ends", 0),
            parameters.get("endprob_", 0),
        )
        return {
            "starts": parameters["startprob_"] * statistics["starts"].sum(),
            "moves": parameters["transmat_"] * (visits * (1 - ends))[:, None],
        } | ({"ends": visits * ends} if self.has_end else {})

    def carried(self, statistics: Statistics, old: Parameters, new: Parameters) -> Statistics:
        """Statistics that were gathered under `old`, as they would stand under `new`."""
        return statistics

    def revived(
        self, parameters: Parameters, start: Parameters, least: float, free: Collection[str]
    ) -> Parameters:
        new = revived_rows(parameters, start, least, set(free).intersection(self.distributions))
        if "endprob_" in free:
            ends = start["endprob_"]
            new["endprob_"] = parameters["endprob_"].clip((ends > 0) * least, 1 - (ends < 1) * least)
        return new | self.derived(parameters | new)

    def renumbered(self, parameters: Parameters, order: np.ndarray) -> Parameters:
        moved = {name: parameters[name][order] for name in self.letters}
        return moved | {"transmat_": np.ascontiguousarray(moved["transmat_"][:, order])}

    def n_parameters(self, parameters: Parameters) -> dict[str, int]:
        n = self.n_states
        return {"startprob_": n - 1, "transmat_": n * (n - 1), "endprob_": n}
