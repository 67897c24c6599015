import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

from hmmc import plot
from hmmc.grid import GridFilter, noisy_sensor, rocky_world


def planes(axes):
    return [ax.images[0].get_array().filled(0) for ax in axes]


def test_the_four_panels(texts_of):
    blocked = np.eye(5, 8, dtype=bool)
    robot = rocky_world((5, 8), blocked=blocked, random_state=0)
    robot.step("R", 1)
    axes = plot.grid(robot, (1, 6))
    assert_allclose(planes(axes), [robot.terrain * ~blocked, robot.predicted, robot.likelihood, robot.belief])
    for ax, title in zip(axes, ["true position", "predicted belief", "likelihood", "posterior"], strict=True):
        assert {title, "row", "column"} <= set(texts_of(ax))
        assert (ax.images[0].get_array().mask == blocked).all()
        assert ax.lines[0].get_xydata().tolist() == [[6, 1]]


@pytest.mark.parametrize("shape", [(6,), (2, 3, 4)])
def test_one_and_three_dimensions(shape):
    robot = GridFilter(np.random.default_rng(0).integers(2, size=shape), sensor=noisy_sensor())
    robot.update(1)
    expected = robot.belief.sum(axis=2) if len(shape) == 3 else [robot.belief]
    assert_allclose(planes(plot.grid(robot, np.zeros(len(shape), int)))[3], expected)


def test_frames_follow_the_run_and_leave_the_filter_alone(tmp_path):
    robot, twin = (rocky_world((4, 4), random_state=0) for _ in range(2))
    robot.step("L", 0)
    before, readings, seen = robot.belief, [1, None, np.eye(4)], []
    axes = pyplot.subplots(1, 4)[1]
    animation = plot.animate_grid(robot, "RDD", readings, [(0, 1), (1, 1), (2, 1)], ax=axes)
    animation.save(
        tmp_path / "run.gif", "pillow", dpi=30, progress_callback=lambda *_: seen.append(planes(axes))
    )
    twin.step("R", 1)
    assert_allclose(seen[0][3], twin.belief)
    assert_allclose(seen[2][3], twin.smooth("RDD", readings)[-1])
    assert axes[0].lines[0].get_xydata().tolist() == [[1, 2]]
    assert_allclose(robot.belief, before)


def test_bad_input_is_named():
    robot = rocky_world()
    for call, message in [
        (lambda: plot.grid(None), "must be a GridFilter"),
        (lambda: plot.grid(robot, (15, 0)), "must lie on the grid"),
        (lambda: plot.grid(robot, ax=[1, 2]), "four matplotlib Axes"),
        (lambda: plot.animate_grid(robot, "RX", [0, 0]), "step 1"),
        (lambda: plot.animate_grid(robot, "RR", [0, 0], [(0, 0)]), "a cell of path for each"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
