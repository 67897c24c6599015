"""Where the scaled passes are trusted in spite of zeros, and where only part of a sequence is redone."""

import numpy as np
import oracle
import pytest
import slow_passes
from chains import assert_agrees, evidence, normalised
from numpy.testing import assert_allclose, assert_array_equal

from hmmc import inference

CYCLE = np.roll(np.eye(3), 1, axis=1)


def cycle_with_outlier(n_steps, step, depth):
    """The first phase gains 20 a step, and the second gains `depth` at one step."""
    logs = np.random.default_rng(0).normal(size=(n_steps, 3))
    logs[np.arange(n_steps), np.arange(n_steps) % 3] += 20
    logs[step, (step + 1) % 3] += depth
    return logs


@pytest.mark.parametrize("step", [0, 31, 40_000, 65_536, 65_540, 131_072])
@pytest.mark.parametrize("depth", [3e3, 1e5, 1e7])
def test_an_outlier_that_favours_a_buried_phase(step, depth):
    """The least is settled in one piece, the next takes wider windows, and the greatest turns everything."""
    logs, steps = cycle_with_outlier(131_073, step, depth), np.arange(131_073)
    path = (steps + (depth > 1e6)) % 3
    score = logs[steps, path].sum() - np.log(3)
    arguments = np.full(3, 1 / 3), CYCLE, logs

    smoothed, best = inference.smooth(*arguments), inference.viterbi(*arguments)
    totals = inference.log_likelihood(*arguments), smoothed.log_likelihood, best.log_prob
    assert_allclose(totals, score, rtol=1e-12)
    assert_allclose(smoothed.posteriors, np.eye(3)[path], atol=1e-12)
    assert_allclose(smoothed.transitions, CYCLE * np.bincount(path[:-1])[:, None], rtol=1e-11, atol=1e-9)
    assert_array_equal(best.path, path)


@pytest.mark.parametrize("last_piece", 2 ** np.arange(8, 15))
def test_a_phase_that_dies_at_the_seam_before_a_window(last_piece):
    """In the last piece it makes up just what would bring it back from the window's floor."""
    logs, seam = cycle_with_outlier(131_073, 0, 0), 131_072 - last_piece
    after = np.arange(seam + 1, 131_073)
    logs[-1, 131_073 % 3] += 660 + (logs[after, after % 3] - logs[after, (after + 1) % 3]).sum()
    logs[seam, (seam + 1) % 3] = -np.inf
    posteriors = inference.smooth(np.full(3, 1 / 3), CYCLE, logs).posteriors
    assert_allclose(posteriors, np.eye(3)[np.arange(131_073) % 3], atol=1e-12)


def test_a_window_in_a_chain_that_varies():
    rng = np.random.default_rng(0)
    n, n_steps = 5, 20_000
    moves = normalised((5 * np.eye(n) + np.roll(np.eye(n), 1, axis=1)) * rng.uniform(0.5, 1, (n_steps, n, n)))
    logs = evidence(rng, np.eye(n)[0], moves[0], n_steps, 3.0)
    logs[9000:9002] = -2000 * (1 - np.eye(n)[[0, 3]])  # no path serves both
    total, _, posteriors, _ = slow_passes.forward_backward(np.eye(n)[0], slow_passes.log(moves), logs)
    smoothed = inference.smooth(np.eye(n)[0], moves, logs)
    assert_allclose(smoothed.log_likelihood, total, rtol=1e-12)
    assert_allclose(smoothed.posteriors, posteriors, atol=1e-7)


@pytest.mark.parametrize("advantage", [0, 560, 600, 640, 680, 2000])
@pytest.mark.parametrize("step", [1, 32, 33, 90])
def test_a_short_sequence_whose_evidence_favours_a_state_out_of_reach(advantage, step):
    """The floor puts 1e-280, or e^-645, in the last state. Evidence for that state must not revive it."""
    transmat = np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0, 0, 1]])
    logs = np.random.default_rng(0).normal(size=(100, 3))
    logs[step, 2] += advantage
    assert_agrees(oracle.in_logs, np.eye(3)[0], transmat, logs)
    assert not inference.filter(np.eye(3)[0], transmat, logs).filtered[:, 2].any()


@pytest.mark.parametrize(("advantage", "next_step"), [(1e9, 0), (1e17, 0), (1e300, 0), (1e17, -1e300)])
@pytest.mark.parametrize("step", [20_000, 20_010])
def test_a_long_sequence_whose_outlier_favours_a_state_out_of_reach(advantage, next_step, step):
    """The floor lets that state lead for one step. The others must not lose their digits to it."""
    start, transmat = np.array([0.5, 0.5, 0]), np.array([[0.9, 0.1, 0], [0.2, 0.8, 0], [0, 0, 1]])
    logs = np.random.default_rng(0).normal(size=(32_769, 3)) - [0, 0, 3]
    without = start[:2], transmat[:2, :2], logs[:, :2]
    logs[step + 1] += next_step
    logs[step : step + 2, 2] = advantage, -np.inf

    smoothed, best = inference.smooth(start, transmat, logs), inference.viterbi(start, transmat, logs)
    expected, expected_best = inference.smooth(*without), inference.viterbi(*without)
    totals = inference.log_likelihood(start, transmat, logs), smoothed.log_likelihood
    assert_allclose(totals, expected.log_likelihood, rtol=1e-12)
    assert_allclose(smoothed.posteriors[:, :2], expected.posteriors, rtol=0, atol=1e-11)
    assert_allclose(best.log_prob, expected_best.log_prob, rtol=1e-12)
    assert_array_equal(best.path, expected_best.path)


def test_the_lowest_finite_log_likelihood_is_not_impossible():
    lowest = np.finfo(float).min
    logs = np.array([[0, lowest], [-np.inf, 0]])
    assert_allclose(inference.log_likelihood([0.5, 0.5], np.eye(2), logs), lowest, rtol=1e-15)
    assert_array_equal(inference.smooth([0.5, 0.5], np.eye(2), logs).posteriors, [[0, 1], [0, 1]])
