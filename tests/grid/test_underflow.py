"""Probabilities far below the range of a double stay exact."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hmmc.grid import GridFilter

SENSOR = [[0.8, 0.2], [0.2, 0.8]]


def test_a_cell_comes_back_from_any_depth():
    robot = GridFilter([0, 1, 0], sensor=SENSOR, prior=[1, 1, 0])
    for _ in range(5000):
        robot.update(0)
    assert_array_equal(robot.belief, [1, np.finfo(float).smallest_normal, 0])
    assert_allclose(robot.log_belief, [0, -5000 * math.log(4), -np.inf], rtol=1e-13)
    assert (robot.most_probable_cell, robot.entropy) == ((0,), pytest.approx(0, abs=1e-300))
    for _ in range(5001):
        robot.update(1)
    assert_allclose(robot.belief, [0.2, 0.8, 0], rtol=1e-11)
    assert robot.log_likelihood == pytest.approx(5000 * math.log(0.16) + math.log(0.5), rel=1e-14)


def test_smoother_and_decoder_see_the_comeback():
    robot = GridFilter([0, 1, 0], sensor=SENSOR, prior=[1, 1, 0])
    run = [None] * 4001, [0] * 2000 + [1] * 2001
    assert_allclose(robot.smooth(*run), np.tile([0.2, 0.8, 0], (4001, 1)), rtol=1e-10)
    assert_array_equal(robot.decode(*run), 1)


def test_a_million_failed_moves_are_still_possible():
    robot = GridFilter(np.zeros(3), {"R": {1: 0.9, 0: 0.1}}, prior=[1, 0, 0])
    for _ in range(1_000_000):
        robot.predict("R")
    assert robot.belief.sum() == 1
    robot.update(likelihood=[1, 0, 0])
    assert_array_equal(robot.belief, [1, 0, 0])
    assert robot.log_likelihood == pytest.approx(1e6 * math.log(0.1), rel=1e-14)


def test_log_likelihoods_beyond_a_double():
    robot = GridFilter(np.zeros(4))
    robot.update(log_likelihood=[-1e6, -1e6 - 1, -2e6, -np.inf])
    robot.update(log_likelihood=[0, 1, 1e6, 5])
    assert_allclose(robot.belief, [1 / 3, 1 / 3, 1 / 3, 0], rtol=1e-9)
    assert robot.log_likelihood == pytest.approx(-1e6 + math.log(0.75), abs=1e-8)


@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1e300, 4e307])
def test_the_scale_of_a_prior_or_likelihood_does_not_matter(scale):
    weights = scale * np.array([1, 3, 0])
    robot = GridFilter(np.zeros(3), prior=weights)
    assert_allclose(robot.belief, [0.25, 0.75, 0])
    for _ in range(3):
        robot.update(likelihood=weights)
    assert_allclose(robot.belief, [1 / 82, 81 / 82, 0])
    assert robot.log_likelihood == pytest.approx(3 * math.log(scale) + math.log(82 / 4))
