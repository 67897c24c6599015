"""Time hmmc.grid beside filterpy, hand-written NumPy and the memory bandwidth.

Run ``python benchmarks/grid.py [section ...]``. A measurement is the best of three batches. Threaded
times vary, so those that are compared are measured in turn for five rounds, and the medians are taken.
"""

import itertools
import sys
import time
from collections.abc import Callable
from functools import partial

import grid_peers
import numpy as np
from filterpy import discrete_bayes

from hmmc._core.team import share
from hmmc._threads import thread_count
from hmmc.grid import GridFilter, compass_motion, noisy_sensor, rocky_world

SIDES = (600, 1100, 2000)
SENSOR = noisy_sensor(0.8)
BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
KERNELS = {
    "two-entry": np.array([[0, 0.9, 0], [0, 0.1, 0], [0, 0, 0]]),
    "5 x 5": np.outer(BINOMIAL, BINOMIAL),
}
rng = np.random.default_rng(0)


def seconds(call: Callable[[], object], robot: GridFilter | None = None, budget: float = 0.012) -> float:
    """A robot starts each batch from its prior, or the same step over and over would widen its belief."""

    def batch(size: int) -> float:
        if robot is not None:
            robot.reset()
            for _ in range(3):  # touches each of its planes
                call()
        start = time.perf_counter()
        for _ in range(size):
            call()
        return (time.perf_counter() - start) / size

    size = max(1, min(int(budget / batch(1)), 100))
    return min(batch(size) for _ in range(3))


def medians(measures: list[Callable[[], float]]) -> np.ndarray:
    return np.median([[measure() for measure in measures] for _ in range(5)], axis=0)


def row(*cells: object) -> None:
    print(
        "".join(f"{cell:>12.4g}" if isinstance(cell, float) else f"{cell!s:>12}" for cell in cells),
        flush=True,
    )


def stepper(robot: GridFilter) -> Callable[[], None]:
    readings = itertools.cycle((0, 1))
    return lambda: robot.step("go", next(readings))


def step_timer(robot: GridFilter) -> Callable[[], float]:
    return partial(seconds, stepper(robot), robot)


def wide_step_timer(robot: GridFilter) -> Callable[[], float]:
    robot.update(log_likelihood=-1e4 * np.indices(robot.shape).sum(axis=0))
    return partial(seconds, stepper(robot))


def filterpy_stepper(terrain: np.ndarray, kernel: np.ndarray) -> Callable[[], None]:
    likelihoods = itertools.cycle([SENSOR[terrain, reading] for reading in (0, 1)])
    belief = np.full(terrain.shape, 1 / terrain.size)

    def step() -> None:
        nonlocal belief
        belief = discrete_bayes.update(next(likelihoods), discrete_bayes.predict(belief, 0, kernel))

    return step


def numpy_stepper(terrain: np.ndarray, kernel: np.ndarray) -> Callable[[], None]:
    """Slices, in place where that is possible. Mass that leaves the map is dropped, which saves it work."""
    side, centre = len(terrain), len(kernel) // 2
    moves = [
        (index - centre, kernel[tuple(index)]) for index in np.argwhere(kernel) if (index != centre).any()
    ]

    def window(offset: np.ndarray) -> tuple[slice, ...]:
        return tuple(slice(max(0, by), side + min(0, by)) for by in offset)

    def move(belief: np.ndarray) -> np.ndarray:
        moved = kernel[centre, centre] * belief
        for offset, probability in moves:
            moved[window(offset)] += probability * belief[window(-offset)]
        return moved

    likelihoods = [SENSOR[terrain, reading] for reading in (0, 1)]
    return grid_peers.stepper(move, np.full(terrain.shape, 1 / terrain.size), likelihoods)


def copier(n_cells: int) -> Callable[[], None]:
    """Copies one grid to another and back in turn, on every core: the least that a step must move."""
    n_threads = thread_count(None)
    planes = [np.array_split(np.ones(n_cells), n_threads) for _ in range(2)]

    def copy() -> None:
        planes.reverse()
        parts = iter(list(zip(*planes, strict=True)))
        share(lambda: [np.copyto(target, source) for source, target in parts], n_threads)

    return copy


def peers() -> None:
    """A step, in ns a cell, and how many times as long the peers take."""
    row("kernel", "side", "hmmc", "one thread", "wide", "copy", "filterpy", "ratio", "NumPy", "ratio")
    for (name, kernel), side in itertools.product(KERNELS.items(), SIDES):
        terrain = rng.integers(2, size=(side, side))
        robot = partial(GridFilter, terrain, {"go": kernel}, SENSOR)
        ours = [step_timer(robot()), step_timer(robot(n_jobs=1)), wide_step_timer(robot())]
        first = 1e9 * medians([*ours, partial(seconds, copier(terrain.size))]) / terrain.size
        filterpy, numpy = (
            1e9 * seconds(peer(terrain, kernel)) / terrain.size for peer in (filterpy_stepper, numpy_stepper)
        )
        row(name, side, *first, filterpy, filterpy / first[0], numpy, numpy / first[0])


def variants() -> None:
    """The time of a step, relative to that on an open map with two classes."""
    row("kernel", "side", "rooms", "20% walls", "wrap", "kidnapping", "9 classes", "array")
    for (name, kernel), side in itertools.product(KERNELS.items(), SIDES):
        terrain, array = rng.integers(2, size=(side, side)), rng.uniform(0.2, 0.8, (side, side))
        robot = partial(GridFilter, terrain=terrain, motion={"go": kernel}, sensor=SENSOR)
        changes = [
            {"blocked": grid_peers.rooms(terrain.shape)},
            {"blocked": rng.random(terrain.shape) < 0.2},
            {"boundary": "wrap"},
            {"kidnapping": 1e-6},
            {"terrain": rng.integers(9, size=terrain.shape), "sensor": noisy_sensor(0.8, 9)},
        ]
        plain = robot()
        timers = [step_timer(plain), *(step_timer(robot(**change)) for change in changes)]
        times = medians([*timers, partial(seconds, partial(plain.step, "go", likelihood=array), plain)])
        row(name, side, *times[1:] / times[0])


def operations(side: int, n_steps: int) -> dict[str, float]:
    robot = rocky_world((side, side), random_state=0)
    actions, array = rng.choice(robot.actions, n_steps), rng.uniform(0.2, 0.8, robot.shape)
    readings, offsets = robot.simulate(actions, random_state=0).readings, compass_motion()["U"]
    single = {
        "step": lambda: robot.step("U", 1),
        "predict": lambda: robot.predict("U"),
        "update": lambda: robot.update(1),
        "update array": lambda: robot.update(likelihood=array),
        "same offsets": lambda: robot.predict(offsets),
        "new offsets": lambda: robot.predict({(0, 1): (p := rng.random()), (0, 0): 1 - p}),
        "belief": lambda: robot.belief,
        "best cell": lambda: robot.most_probable_cell,
        "mean": lambda: robot.mean,
        "entropy": lambda: robot.entropy,
        "construction": lambda: rocky_world(robot.shape),
    }
    runs = {
        "smooth": lambda: robot.smooth(actions, readings),
        "decode": lambda: robot.decode(actions, readings),
        "simulate": lambda: robot.simulate(actions),
    }
    times = {name: seconds(call, robot) for name, call in single.items()}
    return times | {name: seconds(call) / n_steps for name, call in runs.items()}


def calls() -> None:
    """Each operation on the textbook model, in microseconds; for a run, in microseconds a step."""
    columns = [operations(15, 2000), operations(100, 1000), operations(600, 100)]
    row("side", 15, 100, 600)
    for name in columns[0]:
        row(name, *(1e6 * column[name] for column in columns))


def long_runs() -> None:
    """Microseconds a step, by fifths of a run that follows a simulated robot."""
    row("actions", "side", "steps", *range(1, 6))
    for (side, n_steps), choices in itertools.product([(15, 1_000_000), (600, 10_000)], ["UDLR", "R"]):
        robot, times = rocky_world((side, side), random_state=0), []
        actions = rng.choice(list(choices), n_steps).tolist()
        run = zip(actions, robot.simulate(actions, random_state=0).readings.tolist(), strict=True)
        for _ in range(5):
            start = time.perf_counter()
            for action, reading in itertools.islice(run, n_steps // 5):
                robot.step(action, reading)
            times.append(5e6 * (time.perf_counter() - start) / n_steps)
        row(choices, side, n_steps, *times)


if __name__ == "__main__":
    for section in (peers, variants, calls, long_runs):
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"\n{section.__name__}: {section.__doc__}")
            section()
