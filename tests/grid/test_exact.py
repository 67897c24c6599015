"""Filter, smoother and decoder against the equivalent dense HMM, and that against path enumeration."""

import itertools

import numpy as np
import pytest
from grid.dense import DenseRun, World, log_sum, random_run, random_world
from numpy.testing import assert_allclose, assert_array_equal

from hmmc.grid import _decode


def assert_probabilities(found, expected_logs):
    assert_array_equal(found.ravel() > 0, expected_logs > -np.inf)
    assert_allclose(found.ravel(), np.exp(expected_logs).astype(float), rtol=1e-9, atol=1e-307)


def check_random_world(seed, ndim, boundary, hostile):
    rng = np.random.default_rng([seed, ndim, len(boundary), ord(boundary[0]), hostile])
    world = random_world(rng, ndim, boundary, hostile)
    actions, readings = random_run(rng, world, rng.choice([1, 2, 12, 40]), hostile)
    robot, dense = world.robot(), DenseRun(world, actions, readings)

    for step, (action, reading) in enumerate(zip(actions, readings, strict=True)):
        if step % 3:
            robot.step(action, reading)
        else:
            robot.predict(action)
            robot.update(reading)
        assert_probabilities(robot.belief, dense.filtered[step])
        assert_probabilities(robot.predicted, dense.predicted[step])
        assert_allclose(robot.log_belief.ravel(), dense.filtered[step].astype(float), rtol=1e-12, atol=1e-11)
    assert robot.log_likelihood == pytest.approx(float(dense.log_likelihood), rel=1e-12, abs=1e-11)

    for found, expected in zip(robot.smooth(actions, readings), dense.smoothed(), strict=True):
        assert_probabilities(found, expected)
    cells = np.ravel_multi_index(tuple(robot.decode(actions, readings).T), robot.shape)
    assert float(dense.score(cells)) == pytest.approx(float(dense.best_score()), rel=1e-12, abs=1e-10)


@pytest.mark.parametrize("hostile", [False, True])
@pytest.mark.parametrize("boundary", ["stay", "wrap", "mixed"])
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_random_worlds(ndim, boundary, hostile):
    for seed in range(8):
        check_random_world(seed, ndim, boundary, hostile)


@pytest.mark.parametrize("memory", [0, 20_000])
def test_decoding_in_pieces(monkeypatch, memory):
    monkeypatch.setattr(_decode, "MEMORY", memory)
    for seed in range(100, 112):
        check_random_world(seed, 2, "mixed", hostile=False)


def test_path_enumeration():
    blocked = np.array([[0, 0, 1], [0, 0, 0]], bool)
    motion = {"a": {(0, 1): 0.6, (1, 1): 0.3, (0, 0): 0.1}, "b": {(1, 0): 0.7, (0, -2): 0.3}}
    sensor = np.array([[0.7, 0.3], [0.1, 0.9]])
    prior = np.array([[1, 2, 0], [3, 4, 5]])
    world = World(np.array([[0, 1, 0], [1, 1, 0]]), motion, sensor, blocked, ("wrap", "stay"), prior, 0.02)
    actions, readings = "abab", [1, 0, None, 1]
    dense, robot = DenseRun(world, actions, readings), world.robot()
    paths = np.array(list(itertools.product(range(6), repeat=4)))
    scores = np.array([dense.score(path) for path in paths])

    for action, reading in zip(actions, readings, strict=True):
        robot.step(action, reading)
    assert robot.log_likelihood == pytest.approx(float(log_sum(scores)), rel=1e-13)
    posterior = np.exp(scores - log_sum(scores)).astype(float)
    marginals = [np.bincount(cells, posterior) for cells in paths.T]
    assert_allclose(robot.smooth(actions, readings).reshape(4, 6), marginals, rtol=1e-12)
    assert_array_equal(robot.decode(actions, readings) @ [3, 1], paths[scores.argmax()])
