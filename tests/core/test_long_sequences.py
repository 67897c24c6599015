"""Sequences long enough to be cut into pieces, threaded, or recomputed from checkpoints."""

import numpy as np
import oracle
import pytest
from chains import assert_agrees, evidence, hostile_rows, normalised, transitions_of_kind
from numpy.testing import assert_allclose, assert_array_equal

from hmmc import inference

KINDS = "dense", "sticky", "frozen", "banded", "left to right", "periodic", "hostile"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n_states", "strength"), [(2, 1.0), (3, 200.0), (9, 4.0)])
def test_kinds_of_chain(kind, n_states, strength):
    rng = np.random.default_rng([KINDS.index(kind), n_states])
    start, transmat = hostile_rows(rng, 1, n_states)[0], transitions_of_kind(rng, kind, n_states)
    lengths = [3001, 1, 40, 1300]
    logs = np.vstack([evidence(rng, start, transmat, length, strength) for length in lengths])
    assert_agrees(oracle.in_logs, start, transmat, logs, lengths)


@pytest.mark.parametrize("stretch", [300, 1500, 9000])
def test_a_stretch_that_forgets_more_slowly_than_the_probe_found(stretch):
    """Guesses at the seams inside it are wrong, and must be mended or given up."""
    rng = np.random.default_rng(stretch)
    start, transmat = np.full(3, 1 / 3), 0.9997 * np.eye(3) + 1e-4
    logs = evidence(rng, start, transmat, 20_000, 8.0)
    logs[500 : 500 + stretch] = rng.normal(size=(stretch, 3)) * 0.01
    assert_agrees(oracle.in_logs, start, transmat, logs)


def test_a_revival_across_seams():
    """The second block sinks to 1e-1300 in the first half, and wins in the end."""
    rng = np.random.default_rng(0)
    transmat = np.kron(np.eye(2), [[0.7, 0.3], [0.4, 0.6]])
    logs = np.tile(rng.normal(size=(6000, 2)), 2)
    logs[:150, 2:] -= 20
    logs[5000:5151, :2] -= 20
    assert inference.smooth(np.full(4, 0.25), transmat, logs).posteriors[0, 2:].sum() > 0.999
    assert_agrees(oracle.in_logs, np.full(4, 0.25), transmat, logs)


def test_an_impossible_step_in_a_late_piece():
    logs = np.random.default_rng(0).normal(size=(50_000, 2))
    logs[43_210] = -np.inf
    arguments = [0.5, 0.5], [[0.8, 0.2], [0.3, 0.7]], logs
    assert inference.log_likelihood(*arguments) == -np.inf
    for function in inference.smooth, inference.viterbi:
        with pytest.raises(ValueError, match="sequence 0 is impossible at step 43210"):
            function(*arguments)


def test_ties_across_seams_still_give_a_best_path():
    rng = np.random.default_rng(0)
    transmat = normalised(np.eye(4) + np.roll(np.eye(4), 1, axis=1) + np.roll(np.eye(4), 2, axis=1))
    assert_agrees(oracle.in_logs, np.full(4, 0.25), transmat, -rng.integers(2, size=(8000, 4)).astype(float))


@pytest.mark.parametrize(("kind", "strength"), [("sticky", 6.0), ("dense", 0.1), ("banded", 2.0)])
def test_many_states_and_few_steps(kind, strength):
    """These are cut without a probe, and Viterbi prunes the sticky and banded ones."""
    rng = np.random.default_rng(0)
    start, transmat = np.full(161, 1 / 161), transitions_of_kind(rng, kind, 161)
    assert_agrees(oracle.in_logs, start, transmat, evidence(rng, start, transmat, 300, strength))


@pytest.mark.parametrize("strength", [0.003, 30])
def test_a_cycle_longer_than_the_ring(strength):
    """Its first state decides the whole path, which gives the answer in closed form."""
    n, n_steps = 64, 70_000
    logs = np.random.default_rng(0).normal(size=(n_steps, n)) * strength
    paths = (np.arange(n)[:, None] + np.arange(n_steps)) % n
    scores = logs[np.arange(n_steps), paths].sum(axis=1) - np.log(n)
    total = np.logaddexp.reduce(scores)
    arguments = np.full(n, 1 / n), np.roll(np.eye(n), 1, axis=1), logs

    smoothed = inference.smooth(*arguments)
    assert_allclose(smoothed.log_likelihood, total, rtol=1e-12, atol=1e-9)
    chances = np.broadcast_to(np.exp(scores - total)[:, None], paths.shape)
    assert_allclose(smoothed.posteriors[np.arange(n_steps), paths], chances, atol=1e-9)
    assert_allclose(smoothed.transitions.sum(), n_steps - 1)
    assert_array_equal(inference.viterbi(*arguments).path, paths[scores.argmax()])


def test_scores_that_share_one_entry_across_a_seam_do_not_thereby_agree():
    logs = np.zeros((2049, 2))
    logs[:200], logs[200], logs[512], logs[513] = [0, -5], [0, 2.6], [0, 3], [2, 0]
    assert_agrees(oracle.in_logs, np.full(2, 0.5), np.array([[0.99, 0.01], [0.01, 0.99]]), logs)


@pytest.mark.parametrize("seed", range(6))
def test_viterbi_where_weak_evidence_lets_a_state_stay_for_long(seed):
    transmat, logs = np.array([[0.99, 0.01], [0.01, 0.99]]), np.zeros((3000, 2))
    for rng in np.random.default_rng(seed).spawn(8):
        logs[:, 1] = 0.3 * rng.normal(size=3000)
        best = np.log([0.5, 0.5]) + logs[0]
        for row in logs[1:]:
            best = (best[:, None] + np.log(transmat)).max(axis=0) + row
        assert_allclose(inference.viterbi([0.5, 0.5], transmat, logs).log_prob, best.max(), atol=1e-9)
