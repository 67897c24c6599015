"""The filter's interface, on cases small enough to work out by hand."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hmmc.grid import GridFilter, compass_motion, noisy_sensor, rocky_world

SENSOR = [[0.8, 0.2], [0.2, 0.8]]


def corridor(**options):
    return GridFilter([0, 0, 1, 0], {"R": {1: 0.9, 0: 0.1}}, SENSOR, **options)


def destination(picture, offset, boundary="stay"):
    """Where a sure move takes the robot R, among the walls #."""
    cells = np.array([list(line) for line in picture.split()])
    robot = GridFilter(np.zeros(cells.shape), blocked=cells == "#", prior=cells == "R", boundary=boundary)
    robot.predict({offset: 1})
    assert robot.belief.max() == 1
    return robot.most_probable_cell


def test_one_step_by_hand():
    robot = corridor()
    robot.step("R", 1)
    predicted, likelihood = np.array([0.025, 0.25, 0.25, 0.475]), np.array([0.2, 0.2, 0.8, 0.2])
    assert_allclose(robot.predicted, predicted)
    assert_allclose(robot.likelihood, likelihood)
    assert_allclose(robot.belief, predicted * likelihood / 0.35)
    assert robot.log_likelihood == pytest.approx(np.log(0.35))
    assert robot.most_probable_cell == (2,)
    assert robot.mean == pytest.approx([(0.05 + 0.4 + 0.285) / 0.35])
    assert robot.entropy == pytest.approx(-(robot.belief * np.log(robot.belief)).sum())


@pytest.mark.parametrize(
    ("picture", "offset", "boundary", "expected"),
    [
        ("R..", (0, 2), "stay", (0, 2)),
        ("R#.", (0, 2), "stay", (0, 0)),
        ("R.#", (0, 2), "stay", (0, 0)),
        (".R.", (0, 2), "stay", (0, 1)),
        (".R.", (0, 2), "wrap", (0, 0)),
        (".R#", (0, 2), "wrap", (0, 1)),
        (".R.", (0, 10**30), "wrap", (0, 2)),
        ("R# #.", (1, 1), "stay", (0, 0)),
        ("R# ..", (1, 1), "stay", (1, 1)),
        ("R.# #..", (1, 2), "stay", (1, 2)),
        ("R.. .#.", (1, 2), "stay", (0, 0)),
        ("R. ..", (-1, 0), ("wrap", "stay"), (1, 0)),
        ("R. ..", (0, -1), ("wrap", "stay"), (0, 0)),
    ],
)
def test_walls_and_edges(picture, offset, boundary, expected):
    assert destination(picture, offset, boundary) == expected


def test_a_kernel_is_offsets_around_its_centre():
    kernel = [[0, 0.5, 0], [0, 0.2, 0.3], [0, 0, 0]]
    offsets = {(-1, 0): 0.5, (0, 0): 0.2, (0, 1): 0.3}
    expected = np.zeros((5, 5))
    expected[1, 2], expected[2, 2], expected[2, 3] = 0.5, 0.2, 0.3
    for action in ("kernel", "offsets", kernel, np.array(kernel), offsets):
        robot = GridFilter(expected, {"kernel": kernel, "offsets": offsets}, prior=expected == 0.2)
        robot.predict(action)
        assert_allclose(robot.belief, expected)


def test_a_motion_changed_in_place_is_read_again():
    for motion, key in (({0: 1.0, 1: 0.0}, 0), (np.array([0, 1.0, 0]), 1), ([0, 1.0, 0], 1)):
        robot = corridor(prior=[1, 0, 0, 0])
        robot.predict(motion)
        motion[key], motion[key + 1] = 0.0, 1.0
        robot.predict(motion)
        assert robot.most_probable_cell == (1,)


def test_driving_round_a_square_with_a_heading():
    ahead = [(0, 1), (-1, 0), (0, -1), (1, 0)]
    motion = {"forward": [{(*offset, 0): 1} for offset in ahead], "left": {(0, 0, 1): 1}}
    prior, walls = np.zeros((3, 3, 4)), np.zeros((3, 3), bool)
    prior[2, 0, 0] = walls[0, 1] = 1
    robot = GridFilter(prior, motion, blocked=walls, prior=prior, boundary=("stay", "stay", "wrap"))
    visited = []
    for action in ["forward", "left", "forward", "forward", "left", "forward", "left", "forward", "left"]:
        robot.predict(action)
        visited.append(robot.most_probable_cell)
    assert visited[2:5] == [(1, 1, 1), (1, 1, 1), (1, 1, 2)]
    assert visited[-1] == (2, 0, 0)


@pytest.mark.parametrize("missing", [None, np.nan, np.float32("nan"), np.ma.masked])
def test_a_missing_reading_is_skipped(missing):
    robot = corridor()
    robot.step("R", 1)
    belief, log_likelihood = robot.belief, robot.log_likelihood
    robot.update(missing)
    assert_array_equal(robot.belief, belief)
    assert robot.log_likelihood == log_likelihood
    assert_array_equal(robot.likelihood, 1)


@pytest.mark.parametrize(
    "evidence",
    [
        {"reading": reading}
        for reading in (1.0, True, np.True_, np.uint8(1), np.array(1), [0.2, 0.2, 0.8, 0.2])
    ]
    + [
        {"likelihood": np.array([0.2, 0.8, 0.2, 0.2])[::-1]},
        {"likelihood": np.array([0.2, 0.2, 0.8, 0.2], ">f8")},
        {"likelihood": np.array([0.2, 0.2, 0.8, 0.2], np.longdouble)},
        {"log_likelihood": np.log([0.2, 0.2, 0.8, 0.2])},
    ],
)
def test_forms_of_one_reading(evidence):
    robot = corridor()
    robot.update(**evidence)
    assert_allclose(robot.belief, np.array([1, 1, 4, 1]) / 7)
    assert robot.log_likelihood == pytest.approx(np.log(0.35))


def test_values_in_blocked_cells_are_ignored():
    robot = GridFilter([0, -1, 1, np.nan], sensor=SENSOR, blocked=[0, 1, 0, 1])
    assert_array_equal(robot.belief, [0.5, 0, 0.5, 0])
    robot.update(likelihood=[3, np.nan, 1, -1])
    robot.update(log_likelihood=[0, np.nan, 0, np.inf])
    assert_allclose(robot.belief, [0.75, 0, 0.25, 0])
    assert_array_equal(robot.likelihood, [1, 0, 1, 0])


def test_kidnapping_comes_with_an_action_and_spares_walls():
    robot = corridor(prior=[1, 0, 0, 0], blocked=[0, 0, 1, 0], kidnapping=0.3)
    robot.update(0)
    assert_array_equal(robot.belief, [1, 0, 0, 0])
    robot.predict("R")
    assert_allclose(robot.belief, [0.07 + 0.1, 0.63 + 0.1, 0, 0.1])


def test_mean_on_an_axis_that_wraps():
    prior = np.zeros((10, 10))
    prior[9, 9] = prior[1, 1] = 1
    assert_allclose(GridFilter(prior, prior=prior, boundary=("wrap", "stay")).mean, [0, 5], atol=1e-12)
    assert np.isnan(GridFilter(prior, boundary="wrap").mean).all()


def test_setting_the_belief_and_resetting():
    robot = corridor(prior=[1, 1, 2, 0])
    robot.update(1)
    with pytest.raises(ValueError, match="read-only"):
        robot.belief[0] = 1
    robot.belief = [0, 3, 1, 0]
    assert_array_equal(robot.belief, [0, 0.75, 0.25, 0])
    assert robot.log_likelihood == pytest.approx(np.log(0.5))
    robot.reset()
    assert_array_equal(robot.belief, [0.25, 0.25, 0.5, 0])
    assert robot.log_likelihood == 0


def test_recorded_runs_start_from_the_prior_and_change_nothing():
    robot = corridor()
    robot.step("R", 0)
    belief = robot.belief
    assert_array_equal(robot.smooth("RR", [1, 0]), corridor().smooth("RR", [1, 0]))
    assert_array_equal(robot.decode("RR", np.array([1, 0])), [[2], [3]])
    assert robot.smooth([], []).shape == (0, 4)
    assert robot.decode([], []).shape == robot.simulate([]).path.shape == (0, 1)
    assert_array_equal(robot.belief, belief)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda robot: pickle.loads(pickle.dumps(robot))]
)
@pytest.mark.parametrize("slope", [0, 1000])
def test_a_copy_carries_on_alone(duplicate, slope):
    robot = rocky_world(random_state=0, blocked=np.eye(15))
    robot.update(log_likelihood=-slope * np.arange(225).reshape(15, 15))
    robot.step({(1, 1): 1}, 1)
    twin = duplicate(robot)
    assert_array_equal(twin.predicted, robot.predicted)
    assert_array_equal(twin.likelihood, robot.likelihood)
    before = robot.log_belief
    twin.step("U", 0)
    assert_array_equal(robot.log_belief, before)
    robot.step("U", 0)
    assert_array_equal(twin.log_belief, robot.log_belief)
    assert twin.log_likelihood == pytest.approx(robot.log_likelihood, rel=1e-15)


def test_the_textbook_robot_finds_itself():
    robot = rocky_world(random_state=1)
    assert (robot.shape, robot.actions) == ((15, 15), ["U", "D", "L", "R"])
    assert compass_motion()["U"] == pytest.approx({(-1, 0): 0.9, (0, 0): 0.1})
    assert_allclose(noisy_sensor(), SENSOR)
    actions = np.random.default_rng(1).choice(robot.actions, 600)
    path, readings = robot.simulate(actions, random_state=1)
    found = []
    for action, reading in zip(actions, readings, strict=True):
        robot.step(action, reading)
        found.append(robot.most_probable_cell)
    assert (found == path).all(axis=1).mean() > 0.4
    assert (robot.decode(actions, readings) == path).all(axis=1).mean() > 0.4


def test_import_is_light():
    check = "import sys, hmmc.grid; print(*{'sklearn', 'scipy', 'PIL', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == ""


@pytest.mark.parametrize("n_classes", [3, 8, 9, 16, 17, 256])
def test_every_class_gets_its_own_likelihood(n_classes):
    rng = np.random.default_rng(n_classes)
    terrain, sensor = rng.integers(n_classes, size=3001), rng.dirichlet([1, 1], n_classes)
    robot = GridFilter(terrain, sensor=sensor)
    robot.update(1)
    assert_allclose(robot.belief, sensor[terrain, 1] / sensor[terrain, 1].sum(), rtol=1e-13)
    assert robot.decode([None] * 2, [None, 1])[1] == sensor[terrain, 1].argmax()


@pytest.mark.parametrize("boundary", ["stay", "wrap"])
def test_new_probabilities_for_the_same_offsets(boundary):
    rng, offsets = np.random.default_rng(0), [(0, 0), (0, 1), (1, 0), (-1, 2), (0, -1)]
    motions = [dict(zip(offsets, row, strict=True)) for row in rng.dirichlet(np.ones(5), 4).tolist()]
    blocked = rng.random((9, 11)) < 0.3
    direct = GridFilter(blocked, blocked=blocked, boundary=boundary)
    for motion in motions:
        fresh = GridFilter(blocked, {"go": motion}, blocked=blocked, boundary=boundary, prior=direct.belief)
        fresh.predict("go")
        direct.predict(motion)
        assert_allclose(direct.belief, fresh.belief, rtol=1e-13)
