"""Bad input gets an error that names its cause, and changes nothing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hmmc.grid import GridFilter, compass_motion, noisy_sensor, rocky_world

GOOD = {"terrain": [[0, 1, 0], [0, 0, 1]], "motion": compass_motion(), "sensor": [[1, 0, 0], [0.5, 0.5, 0]]}
CORNER = np.array([[1, 0, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"terrain": 3}, "1, 2 or 3 dimensions"),
        ({"terrain": np.zeros((2, 2, 2, 2))}, "1, 2 or 3 dimensions"),
        ({"terrain": np.zeros((0, 3))}, "some cells"),
        ({"terrain": np.broadcast_to(0, (10**5, 10**5))}, "the limit is 268,435,456"),
        ({"terrain": [[0, 1], [0]]}, "rows of equal length"),
        ({"terrain": [["rock", "plain"]]}, "real numbers"),
        ({"terrain": [[0, 2]]}, "class 2, but sensor has rows for 0 to 1"),
        ({"terrain": [[0, -1]]}, "class -1"),
        ({"terrain": [[0, 0.5]]}, "class 0.5"),
        ({"terrain": [[0, np.nan]]}, "class nan"),
        ({"motion": [{(0, 1): 1}]}, "motion must be a dict"),
        ({"motion": {None: {(0, 1): 1}}}, "other than None"),
        ({"motion": {(0, 1): 0.9, (0, 0): 0.1}}, r"motion\[\(0, 1\)\] must be a dict of offsets"),
        ({"motion": {"U": {(-1, 0): 0.9}}}, r"motion\['U'\] must sum to 1, not 0.9"),
        ({"motion": {"U": {}}}, "must sum to 1, not 0"),
        ({"motion": {"U": {(-1, 0): 1.1, (0, 0): -0.1}}}, "probability between 0 and 1"),
        ({"motion": {"U": {-1: 1}}}, "must be 2 integers"),
        ({"motion": {"U": {(0.5, 0): 1}}}, "must be 2 integers"),
        ({"motion": {"U": np.full((2, 2), 0.25)}}, "odd sides"),
        ({"motion": {"U": [[np.nan]]}}, "holds nan"),
        ({"motion": {"U": np.full((301, 301), 301**-2)}}, "the limit is 65,536"),
        ({"motion": {"U": [{(0, 1): 1}]}}, "each of the 3 headings"),
        ({"motion": {"U": {(0, 10**9): 1}}, "blocked": CORNER, "boundary": "wrap"}, "too long"),
        ({"sensor": [0.5, 0.5]}, "a row for each class"),
        ({"sensor": [[1, 0], [0.3, 0.8]]}, "row 1 of sensor must sum to 1, not 1.1"),
        ({"sensor": [[1.5, -0.5], [0, 1]]}, "holds -0.5"),
        ({"sensor": np.zeros((0, 2))}, "a row for each class"),
        ({"blocked": [True, False, False]}, r"blocked has the shape \(3,\)"),
        ({"blocked": 255 * CORNER}, "True and False"),
        ({"blocked": np.ones((2, 3))}, "every cell is blocked"),
        ({"boundary": "reflect"}, "'stay' or 'wrap'"),
        ({"boundary": ["wrap"]}, "each of 2 axes"),
        ({"prior": 0 * CORNER}, "positive and finite sum"),
        ({"prior": -CORNER}, "not negative"),
        ({"prior": CORNER, "blocked": CORNER}, r"zero in blocked cells, but is 1 at \(0, 0\)"),
        ({"kidnapping": 1.5}, "kidnapping must be a probability"),
        ({"kidnapping": np.nan}, "kidnapping must be a probability"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_model(change, message):
    with pytest.raises(ValueError, match=message):
        GridFilter(**GOOD | change)


@pytest.mark.parametrize("slope", [0, 1000])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda robot: robot.step("L", 2), "impossible in every cell"),
        (lambda robot: robot.update(likelihood=CORNER), "impossible in every cell"),
        (lambda robot: robot.update(log_likelihood=np.full((2, 3), -np.inf)), "impossible in every cell"),
        (lambda robot: robot.step("up", 0), r"unknown action 'up': give one of \['U', 'D', 'L', 'R'\]"),
        (lambda robot: robot.predict({(0, 1): 0.5}), "must sum to 1"),
        (lambda robot: robot.predict({(0, 1): [1]}), "must be a probability"),
        (lambda robot: robot.step("U", 3), "from 0 to 2"),
        (lambda robot: robot.step("U", -1), "from 0 to 2"),
        (lambda robot: robot.step("U", 0.5), "from 0 to 2"),
        (lambda robot: robot.step("U", 10**400), "from 0 to 2"),
        (lambda robot: robot.step("U", "1"), "from 0 to 2"),
        (lambda robot: robot.step("U", 0, likelihood=CORNER), "only one of"),
        (lambda robot: robot.step("U", likelihood=CORNER.T), r"shape \(3, 2\), but the grid's is \(2, 3\)"),
        (lambda robot: robot.step("U", likelihood=1j * CORNER), "real numbers"),
        (lambda robot: robot.step("U", likelihood=np.ma.masked_array(1 + CORNER, CORNER)), "masked"),
        (lambda robot: robot.update(likelihood=np.where(CORNER, -1e-320, 1)), "finite and not negative"),
        (lambda robot: robot.update(likelihood=np.where(CORNER, np.nan, 1)), "finite and not negative"),
        (lambda robot: robot.update(likelihood=np.where(CORNER, np.inf, 1)), "finite and not negative"),
        (lambda robot: robot.update(log_likelihood=np.where(CORNER, np.nan, 1)), "holds nan"),
        (lambda robot: setattr(robot, "belief", -CORNER), "belief must be finite and not negative"),
        (lambda robot: robot.smooth("UD", [0]), "2 actions but 1 readings"),
        (lambda robot: robot.smooth("UD", None), "readings must be a sequence"),
        (lambda robot: robot.smooth("UDU", [0, 2, 0]), "at step 1, the reading is impossible"),
        (lambda robot: robot.decode("UDU", [0, 2, 0]), "at step 1, the reading is impossible"),
        (lambda robot: robot.decode("UD", [2, 0]), "at step 0, the reading is impossible"),
        (lambda robot: robot.decode("UDx", [0, 0, 0]), "at step 2, unknown action 'x'"),
        (lambda robot: robot.decode("UD", [0, -CORNER]), "at step 1, the likelihood must be finite"),
        (lambda robot: robot.simulate("Ux"), "at step 1, unknown action"),
        (lambda robot: robot.simulate("U", start=(2, 0)), "start must be a cell"),
    ],
)
def test_a_refused_call_changes_nothing(call, message, slope):
    robot, untouched = GridFilter(**GOOD), GridFilter(**GOOD)
    for each in (robot, untouched):
        each.update(log_likelihood=-slope * np.arange(6).reshape(2, 3))
        each.step("R", 1)
    with pytest.raises(ValueError, match=message):
        call(robot)
    for _ in range(2):
        for name in ("belief", "predicted", "likelihood", "log_likelihood"):
            assert_array_equal(getattr(robot, name), getattr(untouched, name))
        robot.step("L", 0)
        untouched.step("L", 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GridFilter([0, 1]).update(1), "needs a sensor table"),
        (lambda: GridFilter([0, 1], blocked=[1, 0]).simulate([], start=0), "blocked cell"),
        (lambda: compass_motion(90), "success must be a probability"),
        (lambda: noisy_sensor(0.8, 1), "at least 2"),
        (lambda: rocky_world(15), "rows, columns"),
    ],
)
def test_other_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_smoother_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"at least 8,000\.0 GB"):
        GridFilter(np.zeros((1000, 1000))).smooth([None] * 10**6, [None] * 10**6)


@pytest.mark.parametrize("readings", [{0, 1}, {0: 1, 1: 0}, 2])
def test_a_run_must_be_in_order(readings):
    with pytest.raises(ValueError, match="readings must be a sequence"):
        GridFilter(**GOOD).smooth("UU", readings)
