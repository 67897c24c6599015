"""The sweep's area for hmmc.grid: maps of 1 to 3 dimensions, with walls and kernels of all kinds."""

import itertools
import math
from functools import partial

import numpy as np
from cells import Cell, log_uniform, pick
from grid_peers import Moves, decoder, rooms, smooth, stepper, weigh
from numpy.testing import assert_allclose

from hmmc.grid import GridFilter, noisy_sensor

MAX_CELLS, MAX_TERMS = 2_000_000, 10_000_000  # the second is cells times moves
RUN_TERMS = 40_000_000  # in all the steps of a recorded run
WIDE_STEPS = 8


def draw_kernel(rng, ndim):
    """A slip, a few scattered moves, or a bell that fills its box."""
    kind = pick(rng, "slip", "scattered", "bell")
    radius = 1 if kind == "slip" else log_uniform(rng, 1, {1: 25, 2: 6, 3: 2}[ndim])
    kernel = np.zeros((2 * radius + 1,) * ndim)
    if kind == "bell":
        distances = np.indices(kernel.shape).T - radius - rng.uniform(-0.5, 0.5, ndim)
        kernel = np.exp(-2 * (distances**2).sum(axis=-1).T / radius**2)
    elif kind == "slip":
        kernel.flat[kernel.size // 2 + pick(rng, -1, 1) * 3 ** rng.integers(ndim)] = rng.uniform(2, 20)
    else:
        kernel.flat[rng.integers(kernel.size, size=rng.integers(3, 9))] = rng.uniform(0.5, 3)
    kernel.flat[kernel.size // 2] = 1
    return kernel / kernel.sum()


def draw_shape(rng, n_cells, kernel):
    """A third axis is short, like one of headings."""
    shape = [log_uniform(rng, 4, 36)] * (kernel.ndim == 3)
    if kernel.ndim > 1:
        shape.insert(0, round(math.sqrt(n_cells / math.prod(shape) * rng.uniform(0.3, 3))))
    shape.insert(0, n_cells // math.prod(shape))
    return tuple(max(size, len(kernel)) for size in shape)


def draw(rng):
    kernel = draw_kernel(rng, pick(rng, 1, 2, 2, 3))
    n_moves = np.count_nonzero(kernel)
    shape = draw_shape(rng, log_uniform(rng, 100, min(MAX_CELLS, MAX_TERMS // n_moves)), kernel)
    boundary, walls = pick(rng, "stay", "wrap"), pick(rng, "open", "open", "rooms", "scattered")
    blocked = rooms(shape) if walls == "rooms" else rng.random(shape[:2]) < 0.15 * (walls == "scattered")
    blocked, walls = (blocked, walls) if blocked.any() else (None, "open")
    n_classes = log_uniform(rng, 2, 12)
    terrain, sensor = rng.integers(n_classes, size=shape), noisy_sensor(rng.uniform(0.6, 0.95), n_classes)
    robot = GridFilter(terrain, {"go": kernel}, sensor, blocked=blocked, boundary=boundary)
    moves = Moves(shape, kernel, blocked, boundary)
    name = f"{' x '.join(map(str, shape))}, {walls}, {boundary}, {n_moves} moves, {n_classes} classes"

    def cell(operation, ours, peers, products, planes):
        robot.reset()
        return Cell(name, operation, ours, peers, products * terrain.size, 8 * planes * terrain.size)

    likelihoods = [sensor[terrain, reading] for reading in range(n_classes)]
    yield from single_steps(rng, cell, robot, moves, likelihoods)
    n_steps = log_uniform(rng, 4, max(4, min(3000, RUN_TERMS // (n_moves + 6) // (terrain.size + 2000))))
    yield from recorded_run(rng, cell, robot, moves, likelihoods, n_steps)


def single_steps(rng, cell, robot, moves, likelihoods):
    prior, n_moves = robot.belief, np.count_nonzero(moves.kernel)
    movers = {name: way() for name, way in moves.ways().items()}
    robot.step("go", 1)
    for move in movers.values():
        assert_allclose(weigh(move(prior), likelihoods[1]), robot.belief, 1e-9, 1e-15)
    readings, belief = itertools.cycle(range(len(likelihoods))), prior.copy()

    predicts = {name: partial(move, belief) for name, move in movers.items()}
    yield cell("predict", partial(robot.predict, "go"), predicts, n_moves, 2)
    # Only peers that need no compiling; they are not charged for the new weights.
    jittered = moves.kernel * rng.uniform(0.9, 1.1, (50, *moves.kernel.shape))
    kernels = itertools.cycle([kernel / kernel.sum() for kernel in jittered])
    direct = {name: call for name, call in predicts.items() if name in ("NumPy", "filterpy")}
    yield cell("new weights", lambda: robot.predict(next(kernels)), direct, n_moves, 2)

    def steppers(movers):
        return {name: stepper(move, prior.copy(), likelihoods) for name, move in movers.items()}

    yield cell("update", lambda: robot.update(next(readings)), steppers({"NumPy": np.asarray}), 1, 2)
    yield cell("step", lambda: robot.step("go", next(readings)), steppers(movers), n_moves, 2)
    by_array = partial(robot.step, "go")
    yield cell(
        "step, array", lambda: by_array(likelihood=likelihoods[next(readings)]), steppers(movers), n_moves, 3
    )

    logs = np.log(likelihoods[0]) - 2000
    peers = {
        name: lambda move=move: weigh(move(belief), np.exp(logs - logs.max()))
        for name, move in movers.items()
    }
    yield cell("step, logs", partial(robot.step, "go", log_likelihood=logs), peers, n_moves, 3)

    # As after a long run. No peer can hold such a belief, so they take ordinary steps.
    ramp = -1e4 * np.indices(robot.shape).sum(axis=0)

    def wide_steps():
        robot.step("go", log_likelihood=ramp)
        for _ in range(WIDE_STEPS - 1):
            robot.step("go", next(readings))

    wide = cell("wide steps", wide_steps, steppers(movers), n_moves * WIDE_STEPS, 4 * WIDE_STEPS)
    wide.peer_share = 1 / WIDE_STEPS
    yield wide


def recorded_run(rng, cell, robot, moves, likelihoods, n_steps):
    robot.reset()
    prior, actions, n_moves = robot.belief, ["go"] * n_steps, np.count_nonzero(moves.kernel)
    readings = robot.simulate(actions, random_state=rng).readings
    run = [likelihoods[reading] for reading in readings]
    peers = {name: partial(smooth, way(), way(True), prior, run) for name, way in moves.ways().items()}
    smoothed = robot.smooth(actions, readings)
    peers = {name: call for name, call in peers.items() if np.allclose(call(), smoothed, 1e-7, 1e-10)}
    yield cell(
        f"smooth {n_steps}",
        partial(robot.smooth, actions, readings),
        peers,
        2 * n_moves * n_steps,
        3 * n_steps,
    )

    logs = [np.log(likelihood) for likelihood in likelihoods]
    decode = partial(decoder(moves, prior), [logs[reading] for reading in readings])

    def score(path):
        emissions = [likelihood.flat[cell] for likelihood, cell in zip(run, path, strict=True)]
        return np.log(
            [moves.by_matrix()(prior).flat[path[0]], *moves.matrix[path[1:], path[:-1]], *emissions]
        ).sum()

    assert_allclose(
        score(np.ravel_multi_index(robot.decode(actions, readings).T, robot.shape)), score(decode())
    )
    yield cell(
        f"decode {n_steps}",
        partial(robot.decode, actions, readings),
        {"NumPy": decode},
        n_moves * n_steps,
        2 * n_steps,
    )
