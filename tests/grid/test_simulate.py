import numpy as np
import pytest
from grid.dense import random_world
from numpy.testing import assert_array_equal

from hmmc.grid import GridFilter, rocky_world


def assert_frequencies(rows, columns, probabilities):
    counts = np.zeros(probabilities.shape)
    np.add.at(counts, (rows, columns), 1)
    expected = counts.sum(axis=1, keepdims=True) * probabilities.astype(float)
    assert not counts[probabilities == 0].any()
    assert (abs(counts - expected) <= 5 * np.sqrt(expected) + 4).all()


@pytest.mark.parametrize("seed", range(12))
def test_moves_and_readings_follow_the_model(seed):
    rng = np.random.default_rng(seed)
    world = random_world(rng, 1 + seed % 3, "mixed", hostile=False)
    actions = rng.choice(list(world.motion), 20_000)
    path, readings = world.robot().simulate(actions, random_state=seed)
    cells = np.ravel_multi_index(tuple(path.T), world.terrain.shape)
    for action in world.motion:
        steps = np.flatnonzero(actions[1:] == action)
        assert_frequencies(cells[steps], cells[steps + 1], world.transitions(action))
    assert_frequencies(world.terrain.take(cells), readings, world.sensor)


@pytest.mark.parametrize(("prior", "expected"), [(None, [0.5, 0, 0.5]), ([1, 0, 9], [0.1, 0, 0.9])])
def test_the_start_is_drawn_from_the_prior(prior, expected):
    robot, rng = GridFilter([0, 0, 0], blocked=[0, 1, 0], prior=prior), np.random.default_rng(0)
    cells = [robot.simulate([None], random_state=rng).path[0, 0] for _ in range(1000)]
    assert_frequencies(0, cells, np.array([expected]))
    assert robot.simulate([None]).readings is None


def test_a_given_start_and_seed():
    robot = rocky_world(success=1, accuracy=1, random_state=0)
    path, readings = robot.simulate("RRUU", start=(1, 5))
    assert_array_equal(path, [(1, 6), (1, 7), (0, 7), (0, 7)])
    assert_array_equal(readings, robot.terrain[tuple(path.T)])
    first, second = (rocky_world(random_state=3).simulate("RDLU" * 9, random_state=4) for _ in range(2))
    assert_array_equal(first.path, second.path)
    assert_array_equal(first.readings, second.readings)
