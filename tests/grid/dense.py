"""The dense HMM that a grid filter stands for, written plainly and in log space."""

import itertools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hmmc.grid import GridFilter


def log(x):
    with np.errstate(divide="ignore"):
        return np.log(np.asarray(x, np.longdouble))


def log_sum(x, axis=None):
    return np.logaddexp.reduce(x, axis=axis)


def cells_on_the_way(offset):
    """Found by sampling the segment between the times at which it can meet a border."""
    n = 4 * int(np.prod([abs(length) or 1 for length in offset]))
    points = (tuple(round(Fraction(k * length, n)) for length in offset) for k in range(1, n, 2))
    return list(dict.fromkeys([(0,) * len(offset), *points]))


@dataclass
class World:
    terrain: np.ndarray
    motion: dict
    sensor: np.ndarray
    blocked: np.ndarray
    boundary: tuple
    prior: np.ndarray
    kidnapping: float = 0.0

    def robot(self, **options):
        return GridFilter(**vars(self), **options)

    def place(self, cell, offset):
        """The cell at an offset, or None if that is off the map or blocked."""
        shape = self.terrain.shape
        there = tuple(
            (at + by) % size if rule == "wrap" else at + by
            for at, by, size, rule in zip(cell, offset, shape, self.boundary, strict=True)
        )
        inside = all(0 <= at < size for at, size in zip(there, shape, strict=True))
        return there if inside and not self.blocked[there] else None

    def connected(self, cell, here, there):
        """Whether free cells lead from one offset to a touching one, an axis at a time."""
        if self.place(cell, here) is None:
            return False
        nearer = [(*here[:a], there[a], *here[a + 1 :]) for a in range(len(here)) if here[a] != there[a]]
        return not nearer or any(self.connected(cell, step, there) for step in nearer)

    def transitions(self, action):
        shape, free = self.terrain.shape, ~self.blocked.ravel()
        if action is None:
            return np.eye(free.size, dtype=np.longdouble)
        matrix = np.zeros(shape + shape, np.longdouble)
        motion = self.motion[action]
        for heading in range(shape[-1]):
            for offset, p in (motion if isinstance(motion, dict) else motion[heading]).items():
                way = list(itertools.pairwise(cells_on_the_way(offset)))
                for cell in ((*rest, heading) for rest in np.ndindex(shape[:-1])):
                    moves = not self.blocked[cell] and all(self.connected(cell, *hop) for hop in way)
                    matrix[cell + (self.place(cell, offset) if moves else cell)] += p
        kidnapping = np.longdouble(self.kidnapping)
        return (1 - kidnapping) * matrix.reshape(free.size, -1) + kidnapping * free / free.sum()

    def log_emissions(self, reading):
        if reading is None:
            return log(np.ones(self.terrain.size))
        return log(reading if np.ndim(reading) else self.sensor[self.terrain, reading]).ravel()


class DenseRun:
    """Filter, smoother and best score of one run."""

    def __init__(self, world, actions, readings):
        matrices = {action: log(world.transitions(action)) for action in set(actions)}
        self.moves = [matrices[action] for action in actions]
        self.emissions = [world.log_emissions(reading) for reading in readings]
        current = log(world.prior).ravel() - log_sum(log(world.prior))
        self.predicted, self.filtered, self.log_likelihood = [], [], 0
        for move, emission in zip(self.moves, self.emissions, strict=True):
            self.predicted.append(log_sum(current[:, None] + move, axis=0))
            evidence = log_sum(self.predicted[-1] + emission)
            current = self.predicted[-1] + emission - evidence
            self.filtered.append(current)
            self.log_likelihood += evidence

    def smoothed(self):
        future, rows = np.zeros_like(self.filtered[0]), []
        for move, emission, past in zip(
            self.moves[::-1], self.emissions[::-1], self.filtered[::-1], strict=True
        ):
            rows.append(past + future - log_sum(past + future))
            future = log_sum(move + emission + future, axis=1)
        return rows[::-1]

    def best_score(self):
        scores = self.predicted[0] + self.emissions[0]
        for move, emission in zip(self.moves[1:], self.emissions[1:], strict=True):
            scores = (scores[:, None] + move).max(axis=0) + emission
        return scores.max()

    def score(self, cells):
        moves = [move[a, b] for move, a, b in zip(self.moves[1:], cells[:-1], cells[1:], strict=True)]
        emissions = [emission[cell] for emission, cell in zip(self.emissions, cells, strict=True)]
        return self.predicted[0][cells[0]] + sum(moves) + sum(emissions)


def random_weights(rng, size, hostile):
    """With zeros, and if hostile with entries down to the denormals. Never all zero."""
    weights = rng.random(size) * (rng.random(size) < 0.85)
    if hostile:
        weights *= rng.choice([1, 1, 1e-30, 1e-150, 1e-300, 1e-318], size)
    weights.flat[rng.integers(weights.size)] = 1
    return weights


def random_offsets(rng, ndim, hostile):
    reach = rng.choice([1, 2, 4])
    offsets = sorted(
        {tuple(row) for row in rng.integers(-reach, reach + 1, (rng.integers(1, 7), ndim)).tolist()}
    )
    weights = random_weights(rng, len(offsets), hostile)
    return dict(zip(offsets, weights / weights.sum(), strict=True))


def random_world(rng, ndim, boundary, hostile):
    shape = tuple(rng.integers(1, {1: 100, 2: 11, 3: 6}[ndim], ndim).tolist())
    blocked = rng.random(shape) < rng.choice([0, 0.1, 0.4])
    prior = random_weights(rng, shape, hostile)
    blocked.flat[prior.argmax()] = False
    n_classes = rng.choice([1, 2, 2, 5, 300])
    sensor = np.array([random_weights(rng, 3, hostile) for _ in range(n_classes)])
    motion = {name: random_offsets(rng, ndim, hostile) for name in "ab"}
    if ndim > 1:
        motion["by heading"] = [random_offsets(rng, ndim, hostile) for _ in range(shape[-1])]
    return World(
        terrain=rng.integers(n_classes, size=shape),
        motion=motion,
        sensor=sensor / sensor.sum(axis=1, keepdims=True),
        blocked=blocked,
        boundary=tuple(rng.choice(["stay", "wrap"], ndim).tolist())
        if boundary == "mixed"
        else (boundary,) * ndim,
        prior=prior * ~blocked,
        kidnapping=rng.choice([0, 0, 0, 0.05, 1, 1e-310 if hostile else 1e-9]),
    )


def random_run(rng, world, n_steps, hostile):
    """Actions, and readings of every kind that some path can explain, if only a very unlikely one."""
    names = [*world.motion, None]
    actions = [names[k] for k in rng.integers(len(names), size=n_steps)]
    possible = {action: world.transitions(action) > 0 for action in set(actions)}
    cell, readings = rng.choice(np.flatnonzero(world.prior)), []
    for action in actions:
        cell = rng.choice(np.flatnonzero(possible[action][cell]))
        array = random_weights(rng, world.terrain.shape, hostile)
        array.flat[cell] = array.flat[cell] or 0.5
        array *= rng.choice([1, 1e300]) if hostile else 3
        symbol = int(rng.choice(np.flatnonzero(world.sensor[world.terrain.flat[cell]])))
        readings.append([None, array, symbol, symbol][rng.integers(4)])
    return actions, readings
