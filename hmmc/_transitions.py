"""The Markov chain's side of a model: its parameters, their starts and their M-step."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmc._arguments import as_prior
from hmmc._core.categorical import Table
from hmmc._core.chain import Chain
from hmmc._core.checks import as_floats
from hmmc._core.dense_chain import DenseChain
from hmmc._core.distributions import draw, estimate
from hmmc.emissions._base import Parameters, Statistics

STAY_PROBABILITIES = (0.9, 0.0, 0.99, None)  # of successive starts; None is a random matrix


def end_probabilities(parameters: Parameters, n_states: int) -> np.ndarray:
    ends = as_floats(parameters["endprob_"], "endprob_")
    if ends.shape != (n_states,) or not ((ends >= 0) & (ends <= 1)).all():
        raise ValueError(f"endprob_ must hold {n_states} probabilities, one for each state")
    return ends


def chain_of(parameters: Parameters, n_states: int) -> Chain:
    survival = 1 - end_probabilities(parameters, n_states) if "endprob_" in parameters else None
    return DenseChain(parameters["startprob_"], parameters["transmat_"], n_states, survival)


def ending_evidence(parameters: Parameters, n_states: int, bounds: np.ndarray) -> Table:
    """That each sequence ends where it does. That it went on until then is part of the chain."""
    is_last = np.zeros(bounds[-1], np.uint8)
    is_last[bounds[1:] - 1] = 1
    table = np.column_stack([np.ones(n_states), end_probabilities(parameters, n_states)])
    return Table(table, is_last, n_states, None)


def sample_states(parameters: Parameters, n: int, first: int | None, rng: np.random.Generator) -> np.ndarray:
    """A path of n states, or fewer if it ends first."""
    moves = np.vstack([parameters["transmat_"], parameters["startprob_"]])
    if first is None:
        states = draw(moves, None, rng, n, len(moves) - 1)
    else:
        states = np.append(first, draw(moves, None, rng, n - 1, first))
    if "endprob_" in parameters:
        ends = rng.random(n) < parameters["endprob_"][states]
        return states[: ends.argmax() + 1] if ends.any() else states
    return states


@dataclass(frozen=True)
class Transitions:
    """A free start distribution and one transition matrix, and perhaps a chance of ending in each state."""

    n_states: int
    startprob_prior: Any
    transmat_prior: Any
    has_end: bool

    distributions = ("startprob_", "transmat_")

    @property
    def letters(self) -> dict[str, str]:
        return {"startprob_": "s", "transmat_": "t"} | ({"endprob_": "t"} if self.has_end else {})

    def start(self, attempt: int, rng: np.random.Generator) -> Parameters:
        n, stay = self.n_states, STAY_PROBABILITIES[attempt % len(STAY_PROBABILITIES)]
        if stay is None:
            transmat = 0.99 * rng.dirichlet(np.full(n, 0.5), n) + 0.01 / n
        else:
            transmat = stay * np.eye(n) + (1 - stay) / n
        ends = {"endprob_": np.full(n, 0.1)} if self.has_end else {}
        return {"startprob_": np.full(n, 1 / n), "transmat_": transmat} | ends

    def checked(self, parameters: Parameters) -> Parameters:
        chain_of(parameters, self.n_states)  # it checks the values
        return {name: as_floats(parameters[name], name) for name in self.letters}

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

    def maximise(self, parameters: Parameters, statistics: Statistics, free: Collection[str]) -> Parameters:
        new, (start_prior, move_prior) = {}, parameters["chain priors"]
        if "startprob_" in free:
            new["startprob_"] = estimate(statistics["starts"], start_prior, parameters["startprob_"])
        if "transmat_" in free:
            new["transmat_"] = estimate(statistics["moves"], move_prior, parameters["transmat_"])
        if "endprob_" in free:
            counts = np.column_stack([statistics["ends"], statistics["moves"].sum(axis=1)])
            old = np.column_stack([parameters["endprob_"], 1 - parameters["endprob_"]])
            prior = move_prior if np.ndim(move_prior) == 0 else 1.0
            new["endprob_"] = estimate(counts, prior, old)[:, 0].copy()
        return new

    def implied(self, parameters: Parameters, statistics: Statistics) -> Statistics:
        """Statistics of the same mass that would leave the parameters as they are."""
        visits, ends = (
            statistics["moves"].sum(axis=1) + statistics.get("ends", 0),
            parameters.get("endprob_", 0),
        )
        return {
            "starts": parameters["startprob_"] * statistics["starts"].sum(),
            "moves": parameters["transmat_"] * (visits * (1 - ends))[:, None],
        } | ({"ends": visits * ends} if self.has_end else {})

    def renumbered(self, parameters: Parameters, order: np.ndarray) -> Parameters:
        moved = {name: parameters[name][order] for name in self.letters}
        return moved | {"transmat_": np.ascontiguousarray(moved["transmat_"][:, order])}

    def n_parameters(self) -> dict[str, int]:
        n = self.n_states
        return {"startprob_": n - 1, "transmat_": n * (n - 1), "endprob_": n}
