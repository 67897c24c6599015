"""Grids large enough for threads, streaming stores and decoding in pieces."""

import multiprocessing
import signal
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hmmc.grid import GridFilter, _decode, compass_motion, noisy_sensor, rocky_world
from hmmc.grid._textbook import COMPASS


def walled_world(shape, **options):
    blocked = np.random.default_rng(1).random(shape) < 0.2
    blocked[: shape[0] // 4] = True
    return rocky_world(shape, random_state=0, blocked=blocked, **options)


def traced_peak(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("wide", [False, True])
def test_against_numpy_on_a_torus(wide):
    robot = walled_world((1301, 1203), boundary="wrap")
    free = ~robot.blocked
    belief = free / free.sum()
    if wide:
        depths = -1e4 * (robot.terrain == 1)
        robot.update(log_likelihood=depths)
        robot.update(log_likelihood=-depths)
    for action, reading in zip("UL", (1, 0), strict=True):
        robot.step(action, reading)
        moving = 0.9 * belief * np.roll(free, np.negative(COMPASS[action]), (0, 1))
        belief += np.roll(moving, COMPASS[action], (0, 1)) - moving
        belief *= np.where(robot.terrain == reading, 0.8, 0.2)
        belief /= belief.sum()
    assert_allclose(robot.belief, belief, rtol=1e-10)
    assert robot.belief[robot.most_probable_cell] == robot.belief.max()


def short_run(n_jobs):
    robot = walled_world((701, 653), n_jobs=n_jobs)
    actions, readings = "URRD", [1, 0, None, np.random.default_rng(2).random(robot.shape)]
    for action, reading in zip(actions, readings, strict=True):
        robot.step(action, reading)
    plain = robot.belief
    robot.step("L", log_likelihood=-100.0 * np.indices(robot.shape)[1])
    recorded = robot.smooth(actions, readings), robot.decode(actions, readings)
    return plain, robot.log_belief, robot.log_likelihood, *recorded


def test_any_number_of_threads_gives_the_same_bits():
    for one, two, five in zip(*map(short_run, (1, 2, 5)), strict=True):
        assert np.array_equal(one, two)
        assert np.array_equal(one, five)


def threaded_log_likelihood():
    robot = walled_world((701, 653), n_jobs=2)
    robot.step("U", 1)
    return robot.log_likelihood


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_can_use_threads():
    expected = threaded_log_likelihood()
    with warnings.catch_warnings(action="ignore"), multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_log_likelihood).get(30) == expected


def test_recorded_runs_from_several_threads():
    robot = walled_world((200, 200))
    run = "URDL" * 5, [0, 1] * 10
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: robot.smooth(*run), range(3)))
    assert all(np.array_equal(result, robot.smooth(*run)) for result in results)


@pytest.mark.parametrize("n_classes", [2, 9])
def test_a_step_allocates_no_array(n_classes):
    terrain = np.random.default_rng(0).integers(n_classes, size=(700, 700))
    robot, array = GridFilter(terrain, compass_motion(), noisy_sensor(0.8, n_classes)), terrain + 1.0
    assert traced_peak(lambda: (robot.step("U", 1), robot.step("R", likelihood=array))) < terrain.size / 10


@pytest.mark.parametrize("options", [{}, {"boundary": ("stay", "wrap")}, {"kidnapping": 0.01}])
def test_decoding_in_little_memory_finds_as_good_a_path(monkeypatch, options):
    shape, rng = (120, 90), np.random.default_rng(0)
    robot = walled_world(shape, **options)
    actions = rng.choice(robot.actions, 150)
    readings = [rng.random(shape) for _ in actions]  # which leave no ties
    monkeypatch.setattr(_decode, "CELLS_WORTH_REDOING", np.inf)
    expected = robot.decode(actions, readings)
    monkeypatch.setattr(_decode, "MEMORY", 2**20)
    paths = []
    assert traced_peak(lambda: paths.append(robot.decode(actions, readings))) < 1.5 * 2**20
    assert_array_equal(paths[0], expected)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_leaves_a_whole_belief(n_jobs):
    robot = GridFilter(np.zeros((700, 700)), {"blur": np.full((7, 7), 1 / 49)}, n_jobs=n_jobs)
    deadline = time.monotonic() + 30
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            while time.monotonic() < deadline:
                robot.predict("blur")
    finally:
        signal.signal(signal.SIGALRM, handler)
    robot.predict("blur")
    assert_allclose(robot.belief, 1 / 700**2)  # a symmetric motion keeps the uniform belief
