"""The compiled search against a plain statement of the model, and the enumeration of every path."""

import itertools
import math
import signal
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pytest
from scipy.sparse import csr_array

from hmmc._core.ngram_posterior import state_posteriors
from hmmc._core.ngram_viterbi import best_states
from hmmc.text._ngrams import count_ngrams, smoothed_chain
from hmmc.text._search import Lattice, candidate_table

SMOOTHING = [(0.3, 1.0), (0.5, 2.0), (0.8, 0.5)]


class Problem:
    """A random model. `probability` follows the definition of the smoothing, with dicts."""

    def __init__(self, seed, n_states=None, order=None):
        self.random = random = np.random.default_rng(seed)
        self.n_states = n_states = n_states or random.choice([2, 4, 9, 150])
        self.order = order = order or int(random.integers(1, 5))
        self.classes = np.append(0, random.integers(1, 3, n_states - 1) % n_states) if seed % 2 else None
        frequencies = random.dirichlet(np.full(n_states - 1, 0.3))
        self.sequences = [
            1 + random.choice(n_states - 1, size, p=frequencies) for size in random.integers(0, 30, 20)
        ]
        bounds = np.cumsum([0, *map(len, self.sequences)])
        counts = count_ngrams(np.concatenate(self.sequences), bounds, order, n_states)
        depth = len(self.context((0,) * order))
        self.chain = smoothed_chain(*counts, n_states, SMOOTHING, depth, self.classes)

        self.counts = defaultdict(Counter)
        for sequence in filter(len, self.sequences):
            for history, state in self.moves(sequence):
                self.counts[self.context(history)][state] += 1
        for size in range(depth, 0, -1):
            for context in [context for context in self.counts if len(context) == size]:
                for state, count in self.counts[context].items():
                    self.counts[context[:-1]][state] += count ** SMOOTHING[min(size, 2)][0]
        self.probability = cache(self.probability)

        self.weights = np.zeros((6, n_states))
        for row in self.weights:
            row[1 + random.choice(n_states - 1, 3, p=(frequencies + 1 / (n_states - 1)) / 2)] = (
                random.random(3) ** 4
            )

    def context(self, history):
        if self.classes is None:
            return tuple(history[::-1])
        return tuple(symbol for state in history[::-1] for symbol in (self.classes[state], state))

    def moves(self, sequence):
        padded = [0] * self.order + list(sequence) + [0]
        return [(padded[t : t + self.order], padded[t + self.order]) for t in range(len(sequence) + 1)]

    def probability(self, context, state):
        shorter = self.probability(context[:-1], state) if context else 1 / self.n_states
        discount, strength = SMOOTHING[min(len(context), 2)]
        counts = self.counts.get(context, {})
        given_up = {move: discount * count**discount for move, count in counts.items()}
        own = counts.get(state, 0) - given_up.get(state, 0)
        return (own + (strength + sum(given_up.values())) * shorter) / (strength + sum(counts.values()))

    def log_weight(self, symbols, path):
        moves = sum(
            math.log(self.probability(self.context(history), state)) for history, state in self.moves(path)
        )
        return moves + np.log(self.weights[symbols, path]).sum()

    def lattice(self, sequences):
        symbols = np.concatenate(sequences).astype(np.int32)
        tables = candidate_table(csr_array(self.weights[:4])), candidate_table(csr_array(self.weights[4:]))
        return Lattice(
            np.where(symbols < 4, symbols, ~(symbols - 4)), np.cumsum([0, *map(len, sequences)]), *tables
        )

    def decode(self, sequences, beam=0.0):
        lattice = self.lattice(sequences)
        states, impossible = best_states(self.chain, lattice, beam, bytearray(1))
        assert impossible == -1
        return np.split(states, lattice.bounds[1:-1])

    def smooth(self, sequences, beam=0.0):
        lattice = self.lattice(sequences)
        (starts, states, values), totals = state_posteriors(self.chain, lattice, beam, bytearray(1))
        rows = csr_array((values, states, starts), (len(starts) - 1, self.n_states)).toarray()
        return np.split(rows, lattice.bounds[1:-1]), totals


@pytest.mark.parametrize("seed", range(40))
def test_against_enumeration(seed):
    problem = Problem(seed)
    sequences = [problem.random.integers(0, 6, size) for size in problem.random.integers(0, 6, 20)]
    results = zip(sequences, problem.decode(sequences), *problem.smooth(sequences), strict=True)
    for symbols, best, posteriors, total in results:
        if not len(symbols):
            assert (len(best), len(posteriors), total) == (0, 0, 0)
            continue
        paths = np.array(list(itertools.product(*(np.flatnonzero(row) for row in problem.weights[symbols]))))
        weights = np.exp([problem.log_weight(symbols, path) for path in paths])
        assert problem.log_weight(symbols, best) == pytest.approx(np.log(weights.max()), abs=1e-11)
        assert total == pytest.approx(np.log(weights.sum()), abs=1e-11)
        expected = [np.bincount(column, weights / weights.sum(), problem.n_states) for column in paths.T]
        np.testing.assert_allclose(posteriors, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_the_stated_model_sums_to_one(seed):
    problem = Problem(seed)
    for context in problem.counts:
        assert sum(problem.probability(context, state) for state in range(problem.n_states)) == pytest.approx(
            1
        )


def test_a_long_sequence_is_settled_piece_by_piece_without_loss():
    problem = Problem(1, n_states=9, order=2)
    symbols = problem.random.integers(0, 6, 12_000)
    scores = {(0, 0): 0.0}
    for row in problem.weights[symbols]:
        extended = defaultdict(lambda: -math.inf)
        for (history, score), state in itertools.product(scores.items(), np.flatnonzero(row)):
            step = math.log(problem.probability(problem.context(history), state) * row[state])
            extended[history[1], state] = max(extended[history[1], state], score + step)
        scores = extended
    best = max(score + math.log(problem.probability(problem.context(h), 0)) for h, score in scores.items())
    assert problem.log_weight(symbols, problem.decode([symbols])[0]) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("beam", [0.5, 1e-3])
def test_posteriors_under_a_beam_are_distributions_over_fewer_paths(beam):
    problem = Problem(3, n_states=9, order=3)
    sequences = [problem.random.integers(0, 6, 3000)]
    (posteriors,), total = problem.smooth(sequences, beam)
    np.testing.assert_allclose(posteriors.sum(axis=1), 1, atol=1e-12)
    assert total < problem.smooth(sequences)[1]


def test_long_ngrams_of_many_states_do_not_overflow_their_keys():
    states = np.tile(np.random.default_rng(0).choice([1, 2**15], 300), 2)
    ngrams, counts = count_ngrams(states, np.array([0, 600]), 9, 2**16)
    padded = [0] * 9 + states.tolist() + [0]
    expected = Counter(tuple(padded[t : t + 10]) for t in range(601))
    assert dict(zip(map(tuple, ngrams.tolist()), counts.tolist(), strict=True)) == expected


@pytest.mark.parametrize("search", [best_states, state_posteriors])
def test_a_long_search_can_be_stopped(search):
    problem = Problem(0, n_states=9, order=3)
    lattice = problem.lattice([problem.random.integers(0, 6, 3_000_000)])
    with pytest.raises(InterruptedError):
        search(problem.chain, lattice, 0.0, bytearray([1]))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_a_signal_is_handled_during_the_search():
    problem = Problem(0, n_states=9, order=3)
    lattice = problem.lattice([problem.random.integers(0, 6, 3_000_000)])
    stopped = bytearray(1)  # the search sees this flag only if the handler runs before it ends
    previous = signal.signal(signal.SIGVTALRM, lambda *_: stopped.__setitem__(0, 1))
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
        with pytest.raises(InterruptedError):
            best_states(problem.chain, lattice, 0.0, stopped)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
