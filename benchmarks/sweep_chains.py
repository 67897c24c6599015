"""The four operations of the race, on chains of every kind and size."""

import copy
from functools import partial

import numpy as np
from cells import Cell, log_uniform, pick
from entrants import EM_STEPS, PEERS, hmmc_ops, hmmlearn_ops
from workloads import Case, Work

import hmmc

MOST_MULTIPLY_ADDS = 3e9  # in a score; with MOST_VALUES, it keeps the sweep to minutes
MOST_VALUES = 2e7
PEER_NANOSECONDS = 4e7  # of a score by hmmlearn, roughly
KINDS = "dense", "sticky", "nearly absorbing", "near zeros", "banded", "left to right", "periodic"


def transitions(rng, kind, n, length):
    dense, stay, forward = rng.dirichlet(np.ones(n), n), np.eye(n), np.roll(np.eye(n), 1, axis=1)
    rows = {
        "dense": lambda: dense,
        "sticky": lambda: stay + pick(rng, 0.2, 0.05, 0.01) * dense,
        "nearly absorbing": lambda: stay + pick(rng, 1e-4, 1e-6, 1e-9) * dense,
        "near zeros": lambda: stay + forward / 9 + dense * 10 ** -(320 * rng.random((n, n)) ** 2),
        "banded": lambda: 4 * stay + forward + forward.T,
        "left to right": lambda: max(1, length / n) * stay + np.eye(n, k=1),
        "periodic": lambda: forward,
    }[kind]()
    return rows / rows.sum(axis=1, keepdims=True)


class RandomCase(Case):
    def __init__(self, rng):
        n, kind, symbols = log_uniform(rng, 1, pick(rng, 30, 2000)), pick(rng, *KINDS), rng.random() < 0.5
        width = log_uniform(rng, 2, 2000) if symbols else log_uniform(rng, 1, pick(rng, 5, 200))
        self.dims = 0 if symbols else width
        most = min(MOST_MULTIPLY_ADDS / (n * (n + 2 * self.dims)), MOST_VALUES / (n + self.dims + 1))
        steps = log_uniform(rng, min(most / 10, pick(rng, 1, 1000, 1e4)), most)
        sequences = pick(rng, 1, log_uniform(rng, 1, min(steps, 1e6)))
        length, ragged = steps // sequences, sequences > 1 and rng.random() < 0.5
        self.work = Work(n, "categorical" if symbols else "diag", width, sequences, length, ragged)
        self.lengths = rng.integers(1, 2 * length, sequences) if ragged else np.full(sequences, length)
        self.start = np.eye(n)[0] if kind == "left to right" else rng.dirichlet(np.ones(n))
        self.trans = transitions(rng, kind, n, length)

        chain = hmmc.CategoricalHMM(n)
        chain.startprob_, chain.transmat_, chain.emissionprob_ = self.start, self.trans, np.ones((n, 1))
        paths = [chain.sample(self.lengths.max(), rng)[1] for _ in range(min(sequences, 50))]
        separation = pick(rng, 2, 2, 20)
        self.observe(
            np.hstack([paths[i % 50][:size] for i, size in enumerate(self.lengths)]), rng, separation
        )
        self.name = (
            f"{n} {kind}, {width}{' symbols' if symbols else '-D'}{' far apart' * (separation > 2)}, "
            f"{sequences} x {'~' * ragged}{length}"
        )

    def shortened(self):
        """As much as a peer can do in the time allowed."""
        n, short = self.work.states, copy.copy(self)
        costs = np.cumsum(5e4 + self.lengths * (30 + n * (n + 4 * self.dims)))
        short.lengths = self.lengths[: max(64, np.searchsorted(costs, PEER_NANOSECONDS))].copy()
        if len(short.lengths) == 1:
            short.lengths[0] = min(len(self.X), max(100, len(self.X) * PEER_NANOSECONDS / costs[0]))
        short.X = self.X[: short.lengths.sum()]
        return short


def right_peers(case):
    """The peers that get the score right. hmmlearn works in logs where its scaled pass fails."""
    truth, peers = hmmc_ops(case)["score"](), {}
    for name, make in [*PEERS.items(), ("hmmlearn", partial(hmmlearn_ops, implementation="log"))]:
        if name not in peers and (ops := make(case)) and works(ops["score"], truth):
            peers[name] = ops
    assert "hmmlearn" in peers, f"hmmlearn disagrees with hmmc on {case.name}"
    return peers


def works(call, truth=None):
    try:
        result = call()
    except (ValueError, RuntimeError):
        return False
    return truth is None or np.isclose(float(result), truth, rtol=1e-9)


def whole_fit(op):
    """Some peers make one step of EM, and others a fit of several."""
    return op[0] if isinstance(op, tuple) else lambda: [op() for _ in range(EM_STEPS)]


def draw(rng):
    case = RandomCase(rng)
    short = case.shortened()
    ours, peers = hmmc_ops(case), right_peers(short)
    steps, n = len(case.X), case.work.states
    moves, emissions = (steps - len(case.lengths)) * np.count_nonzero(case.trans), steps * n * 2 * case.dims
    needs = {
        "score": (moves + emissions, case.X.nbytes),
        "posterior": (2 * moves + emissions, case.X.nbytes + 8 * steps * n),
        "viterbi": (0, case.X.nbytes + 8 * steps),  # pruning may skip any share of the arithmetic
        "em_step": (EM_STEPS * (3 * moves + 2 * emissions), EM_STEPS * case.X.nbytes),
    }
    for op, (multiply_adds, size) in needs.items():
        form = whole_fit if op == "em_step" else lambda call: call
        calls = {name: form(ops[op]) for name, ops in peers.items()}
        if op == "viterbi" and n == 1:  # it gives just the path, which needs no arithmetic
            calls.pop("dynamax", None)
        calls = {name: call for name, call in calls.items() if works(call)}
        yield Cell(case.name, op, form(ours[op]), calls, multiply_adds, size, len(short.X) / steps)
