"""Sparse and varying chains, through hmmc.inference."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp
from slow_passes import best_score, every_path, forward_backward, log, path_score, repeated

from hmmc import ImpossibleSequence, inference
from hmmc._core.sparse_chain import SparseChain, chain_for


def shaped(shape, n, rng):
    ahead = np.arange(n) - np.arange(n)[:, None]
    allowed = {
        "band": np.abs(ahead) <= 2,
        "left-to-right": (ahead >= 0) & (ahead <= 1),
        "ring": (ahead % n <= 1) | (ahead % n == 7),
        "random": (rng.random((n, n)) < 3 / n) | (ahead % n == 1),
        "hub": (ahead == 0) | (np.arange(n) == 0) | (np.arange(n) == 0)[:, None],
    }[shape]
    matrix = allowed * (rng.random((n, n)) + 0.05)
    return matrix / matrix.sum(axis=1, keepdims=True)


def check(start, transmat, log_moves, logs, lengths):
    """Every answer against the slow passes. Returns the expected transitions, theirs and then ours."""
    bounds, problem = np.cumsum([0, *lengths]), (start, transmat, logs, lengths)
    parts = [(start, log_moves[a:b], logs[a:b]) for a, b in pairwise(bounds)]
    totals, filtered, smoothed, flows = zip(*(forward_backward(*part) for part in parts), strict=True)
    close = {"atol": 1e-9 + 1e-14 * abs(sum(totals))}  # the slow passes lose this much
    result, (score, path) = inference.smooth(*problem), inference.viterbi(*problem)
    assert_allclose([inference.log_likelihood(*problem), result.log_likelihood], sum(totals), rtol=1e-12)
    assert_allclose(inference.filter(*problem).filtered, np.vstack(filtered), **close)
    assert_allclose(result.posteriors, np.vstack(smoothed), **close)
    walked = sum(
        path_score(*part, piece) for part, piece in zip(parts, np.split(path, bounds[1:-1]), strict=True)
    )
    assert_allclose([score, walked], sum(best_score(*part) for part in parts), rtol=1e-12)
    return np.vstack([np.pad(flow, [(0, 1), (0, 0), (0, 0)]) for flow in flows]), result.transitions


@pytest.mark.parametrize("spread", [1, 300], ids=["mild", "hostile"])
@pytest.mark.parametrize("n", [1, 3, 13, 70, 131])
@pytest.mark.parametrize("shape", ["band", "left-to-right", "ring", "random", "hub"])
def test_sparse_chains_match_the_slow_passes(shape, n, spread):
    rng = np.random.default_rng(n)
    matrix, lengths = shaped(shape, n, rng), [1, 70, 2, 33]
    start = np.eye(n)[0] if shape == "left-to-right" else rng.dirichlet(np.ones(n))
    logs = spread * rng.normal(size=(106, n))
    flows, counts = check(start, sparse.csr_array(matrix), repeated(matrix, 106), logs, lengths)
    assert_allclose(counts.toarray(), flows.sum(axis=0), atol=1e-8)
    assert_allclose(inference.smooth(start, matrix, logs, lengths).transitions, flows.sum(axis=0), atol=1e-8)


@pytest.mark.parametrize(("shape", "spread"), [("random", 1), ("hub", 1), ("band", 3), ("ring", 200)])
def test_a_long_sequence_on_a_sparse_chain(shape, spread):
    rng = np.random.default_rng(1)
    matrix, logs = shaped(shape, 14, rng), spread * rng.normal(size=(5000, 14))
    flows, counts = check(
        np.full(14, 1 / 14), sparse.coo_matrix(matrix), repeated(matrix, 5000), logs, [5000]
    )
    assert_allclose(counts.toarray(), flows.sum(axis=0), rtol=1e-6, atol=1e-6)


def test_a_dense_matrix_is_taken_for_sparse_only_when_that_pays():
    rng = np.random.default_rng(0)
    band, full = shaped("band", 200, rng), rng.dirichlet(np.ones(200), 200)
    assert isinstance(chain_for(band[0], band), SparseChain)
    assert not isinstance(chain_for(full[0], full), SparseChain)
    assert not isinstance(chain_for(np.eye(8)[0], np.eye(8)), SparseChain)


@pytest.mark.parametrize("spread", [1, 400], ids=["mild", "hostile"])
@pytest.mark.parametrize(
    ("n", "lengths"),
    [(1, [5]), (2, [1]), (2, [2]), (2, [5000]), (3, [1, 2500, 40]), (5, [33, 2] * 6), (11, [90])],
)
def test_varying_chains_match_the_slow_passes(n, lengths, spread):
    rng, size = np.random.default_rng(n), sum(lengths)
    matrices = rng.random((size, n, n)) * ((rng.random((size, n, n)) < 0.7) | np.eye(n, dtype=bool))
    matrices /= matrices.sum(axis=2, keepdims=True)
    start, logs = rng.dirichlet(np.ones(n)), spread * rng.normal(size=(size, n))
    flows, counts = check(start, matrices, log(matrices), logs, lengths)
    assert_allclose(counts, flows, atol=1e-7)
    assert_allclose(inference.smooth(start, matrices[:-1], logs, lengths).transitions, flows[:-1], atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_varying_chains_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    start, matrices, logs = (
        rng.dirichlet(np.ones(3)),
        rng.dirichlet(np.ones(3), (4, 3)),
        rng.normal(size=(5, 3)),
    )
    paths, scores = every_path(start, log(matrices), logs)
    assert inference.log_likelihood(start, matrices.tolist(), logs) == pytest.approx(logsumexp(scores))
    assert inference.viterbi(start, matrices, logs).path.tolist() == paths[scores.argmax()].tolist()


@pytest.mark.parametrize("transmat", [sparse.eye_array(2), np.array([np.eye(2)] * 2)])
def test_impossible_data(transmat):
    logs = log([[1, 0], [1, 1], [0, 1]])
    assert inference.log_likelihood([0.5, 0.5], transmat, logs) == -np.inf
    for function in inference.filter, inference.smooth, inference.viterbi:
        with pytest.raises(ImpossibleSequence, match="at step 2"):
            function([0.5, 0.5], transmat, logs)


@pytest.mark.parametrize(
    ("transmat", "message"),
    [
        (sparse.eye_array(3), r"must have shape \(2, 2\)"),
        (sparse.csr_array([[1, 0], [0, 0]]), "row 1 of transmat must sum to 1"),
        (sparse.csr_array([[1, 0], [-0.5, 1.5]]), "row 1 of transmat holds -0.5"),
        (sparse.csr_array([[np.nan, 1], [0, 1]]), "row 0 of transmat holds NaN"),
        (sparse.csr_array([[1j, 1], [0, 1]]), "real numbers"),
        (sparse.csr_array(([1.0, 1.0], [0, 9], [0, 1, 2]), shape=(2, 2)), "must be < 2"),
        (np.array([np.eye(2)] * 7), "a matrix for each step"),
        (np.array([np.eye(2), [[1, 0], [0.5, 0.6]]]), r"row 1 of transmat\[1\] must sum to 1"),
        (np.array([np.eye(2), [[np.nan, 0], [0.5, 0.5]]]), r"row 0 of transmat\[1\] holds NaN"),
    ],
)
def test_bad_transitions_are_named(transmat, message):
    with pytest.raises(ValueError, match=message):
        inference.smooth([0.5, 0.5], transmat, np.zeros((3, 2)))


@pytest.mark.parametrize("shape", ["band", "left-to-right", "ring", "random", "hub", "cycle", "islands"])
def test_long_run_distributions_of_sparse_chains(shape):
    rng = np.random.default_rng(2)
    matrix = (
        np.roll(np.eye(90), 1, axis=1)
        if shape == "cycle"
        else shaped(shape.replace("islands", "band"), 90, rng)
    )
    if shape == "islands":
        matrix[[0, 89]] = np.eye(90)[[0, 89]]
    start, stored = rng.dirichlet(np.ones(90)), sparse.csr_array(matrix)
    expected = start @ np.linalg.matrix_power((np.eye(90) + matrix) / 2, 2**24)
    assert_allclose(inference.stationary_distribution(stored, start), expected, atol=1e-8)
    assert_allclose(
        inference.n_step_distribution(start, stored, 200), start @ np.linalg.matrix_power(matrix, 200)
    )
