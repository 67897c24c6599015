"""hmmc.inference against high precision, on hostile models."""

import numpy as np
import oracle
import pytest
from chains import assert_agrees, hostile_logs, hostile_rows, transitions_of_kind
from numpy.testing import assert_allclose

from hmmc import inference


def hostile_problem(seed, most_states, most_steps):
    rng = np.random.default_rng(seed)
    n, n_steps = rng.integers(1, most_states + 1), rng.integers(1, most_steps + 1)
    return hostile_rows(rng, 1, n)[0], hostile_rows(rng, n, n), hostile_logs(rng, n_steps, n)


@pytest.mark.parametrize("reference", [oracle.exact, oracle.in_logs])
def test_the_oracles_agree_with_enumeration(reference):
    for seed in range(60):
        problem = hostile_problem(seed, 3, 4)
        expected, got = oracle.by_enumeration(*problem), reference(*problem)
        assert (expected is None) == (got is None)
        for mine, theirs in zip(got or (), expected or (), strict=True):
            assert_allclose(mine, theirs, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("batch", range(4))
def test_hostile_models(batch):
    for seed in range(batch * 40, batch * 40 + 40):
        assert_agrees(oracle.exact, *hostile_problem(seed, 6, 70))


@pytest.mark.parametrize("n_states", [*range(1, 19), 23, 24, 25, 37, 47, 48, 65, 128, 131])
def test_every_size_of_register_block(n_states):
    rng = np.random.default_rng(n_states)
    start = rng.dirichlet(np.ones(n_states))
    for kind in "dense", "sticky":
        lengths = rng.choice([1, 2, 3, 31, 32, 33, 34, 35], 1 + n_states % 11)
        logs = 3 * rng.normal(size=(lengths.sum(), n_states))
        assert_agrees(oracle.in_logs, start, transitions_of_kind(rng, kind, n_states), logs, lengths)


@pytest.mark.parametrize("seed", range(12))
def test_batches_in_which_only_some_sequences_need_logs(seed):
    rng = np.random.default_rng(seed)
    n, lengths = rng.integers(2, 10), rng.integers(1, 80, 30)
    logs = np.vstack([np.nan_to_num(hostile_logs(rng, length, n), neginf=-900) for length in lengths])
    assert_agrees(oracle.in_logs, hostile_rows(rng, 1, n)[0], hostile_rows(rng, n, n), logs, lengths)


def test_states_that_cannot_be_reached_get_exact_zeros():
    transmat = [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    logs = np.tile([0.0, 1.0, 30.0], (3, 1))
    for table in (
        inference.smooth([1, 0, 0], transmat, logs)[1],
        inference.filter([1, 0, 0], transmat, logs)[1],
    ):
        assert table[0, 1] == table[0, 2] == table[1, 2] == 0


@pytest.mark.parametrize("huge", [1e18, -1e18])
def test_a_huge_log_likelihood_does_not_swallow_the_rest(huge):
    """State 2 cannot be reached, and states 0 and 1 find the middle observation equally strange."""
    transmat = [[0.9, 0.1, 0], [0.1, 0.9, 0], [0, 0, 1]]
    logs = np.array([[-1, 0, 0], [huge, huge, 2e18], [-huge, -huge, 0], [-0.5, 0, 0]])
    tame = np.array([[-1, 0, 0], [0, 0, 0], [0, 0, 0], [-0.5, 0, 0]])
    assert inference.viterbi([0.5, 0.5, 0], transmat, logs).path.tolist() == [1, 1, 1, 1]
    expected = oracle.exact([0.5, 0.5, 0], transmat, tame).posteriors
    assert_allclose(inference.smooth([0.5, 0.5, 0], transmat, logs).posteriors, expected, atol=1e-14)


def test_the_error_names_the_sequence_and_the_step():
    logs = np.zeros((90, 2))
    logs[75, 0] = -np.inf
    with pytest.raises(ValueError, match="sequence 2 is impossible at step 45"):
        inference.viterbi([1, 0], np.eye(2), logs, [10, 20, 60])


def test_logs_and_exponentials_are_right_to_the_last_places():
    for x in np.linspace(-700, 0, 500):
        filtered = inference.filter([0.5, 0.5], np.eye(2), [[0, x]]).filtered[0]
        assert filtered[1] / filtered[0] == pytest.approx(np.exp(x), rel=1e-15, abs=0)
    for p in np.geomspace(5e-324, 1, 500):
        log_prob = inference.viterbi([p, 1 - p], np.eye(2), [[0, -np.inf]]).log_prob
        assert log_prob == pytest.approx(np.log(p), rel=5e-16, abs=0)


@pytest.mark.parametrize("depth", [1e3, 1e12, 1e30])
def test_posteriors_stay_distributions_when_deeply_buried_states_revive(depth):
    logs = [[0, -depth, -depth], [0, 0, 0], [0, 0, 0], [-np.inf, 0, 0]]
    smoothed = inference.smooth([0.4, 0.3, 0.3], [[1, 0, 0], [0, 0.5, 0.5], [0, 0.5, 0.5]], logs)
    assert_allclose(smoothed.posteriors, np.tile([0, 0.5, 0.5], (4, 1)), atol=1e-14)
    assert_allclose(smoothed.transitions.sum(), 3)
