import numpy as np
import pytest
from chains import hostile_rows
from numpy.testing import assert_allclose

from hmmc.inference import n_step_distribution, stationary_distribution


@pytest.mark.parametrize("n", [0, 1, 4, 5, 37])
def test_n_steps_are_a_matrix_power(n):
    rng = np.random.default_rng(n)
    start, transmat = rng.dirichlet(np.ones(4)), hostile_rows(rng, 4, 4)
    assert_allclose(n_step_distribution(start, transmat, n), start @ np.linalg.matrix_power(transmat, n))


def test_very_many_steps():
    assert_allclose(n_step_distribution([1, 0], [[0.9, 0.1], [0.3, 0.7]], 10**30), [0.75, 0.25])
    assert n_step_distribution([1, 0], [[0, 1], [1, 0]], 10**30 + 1).tolist() == [0, 1]


@pytest.mark.parametrize(("a", "b"), [(0.1, 0.3), (1, 1), (1e-200, 3e-200), (1e-300, 0.5)])
def test_two_states_in_closed_form(a, b):
    assert_allclose(stationary_distribution([[1 - a, a], [b, 1 - b]]), np.array([b, a]) / (a + b), rtol=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_a_move_leaves_it_unchanged(seed):
    transmat = hostile_rows(np.random.default_rng(seed), 6, 6)
    distribution = stationary_distribution(transmat, np.full(6, 1 / 6))
    assert_allclose(distribution @ transmat, distribution, atol=1e-14)
    assert distribution.min() >= 0 and distribution.sum() == pytest.approx(1)


def test_the_start_chooses_among_closed_groups():
    ruin = [[1, 0, 0, 0], [0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [0, 0, 0, 1]]
    assert_allclose(stationary_distribution(ruin, [0, 1, 0, 0]), [2 / 3, 0, 0, 1 / 3])
    with pytest.raises(ValueError, match="2 closed groups"):
        stationary_distribution(ruin)


def test_exits_whose_product_underflows():
    transmat = [[0, 1, 1e-200, 3e-200], [1e-200, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert_allclose(stationary_distribution(transmat, [1, 0, 0, 0]), [0, 0, 0.25, 0.75])


@pytest.mark.parametrize("n", [-1, 1.5, None])
def test_bad_number_of_steps(n):
    with pytest.raises(ValueError, match="n must be an integer"):
        n_step_distribution([1], [[1]], n)


@pytest.mark.parametrize("n", [16, 17, 50, 131])
def test_a_large_chain_keeps_the_digits_of_rare_states(n):
    """Symmetric flows make a chain whose shares are their row sums."""
    rng = np.random.default_rng(n)
    scales = 10 ** rng.uniform(-40, 0, n)
    flows = rng.random((n, n)) * np.outer(scales, scales)
    flows += flows.T
    shares = stationary_distribution(flows / flows.sum(axis=1, keepdims=True))
    assert_allclose(shares, flows.sum(axis=1) / flows.sum(), rtol=1e-12)


@pytest.mark.parametrize("rate", [0.3, 1e-6, 1e-30])
@pytest.mark.parametrize("n", [1, 3, 1001, 10**6, 10**30])
def test_many_moves_of_quick_and_slow_chains(rate, n):
    left = -np.expm1(n * np.log1p(-2 * rate)) / 2
    found = n_step_distribution([1, 0], [[1 - rate, rate], [rate, 1 - rate]], n)
    assert_allclose(found, [1 - left, left], rtol=1e-9)
