"""Random models and data, made to break scaled arithmetic and the guesses at the seams of pieces."""

from dataclasses import dataclass, field

import numpy as np
from chains import hostile_rows, normalised
from soundness.wide import walk


@dataclass
class Case:
    description: str
    start: np.ndarray
    transmat: np.ndarray
    lengths: np.ndarray
    X: np.ndarray
    logs: np.ndarray  # worked out here, in long double
    parameters: dict = field(default_factory=dict)  # of the emissions; none if X holds the logs


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def draw_rarity(rng):
    """Often near the floor under the scaled passes, where it is hardest to tell if they are right."""
    return pick(rng, 1e-9, 1e-30, 1e-130, 1e-300, 1e-320, *0.1 ** rng.uniform(245, 285, 4))


def draw_case(rng):
    n, lengths = draw_shape(rng)
    kind, transmat = draw_chain(rng, n)
    start = pick(rng, np.full(n, 1 / n), np.eye(1, n)[0], *hostile_rows(rng, 2, n))
    firsts = rng.choice(n, len(lengths), p=start)
    states = np.concatenate([draw_story(rng, transmat, *pair) for pair in zip(firsts, lengths, strict=True)])
    family = pick(rng, log_emissions, log_emissions, symbols, symbols, gaussians)
    description = f"{family.__name__}, {n} states, {kind}, {len(lengths)} sequences up to {lengths.max()}"
    return Case(description, start, transmat, lengths, *family(rng, n, states))


def draw_shape(rng):
    """Most are short. A fifth are long enough to be cut into pieces, and many of those to be threaded."""
    n = int(pick(rng, *rng.integers(2, 5, 3), *rng.integers(1, 10, 2), rng.integers(9, 34)))
    size = rng.random()
    if size < 0.03:
        n = int(log_uniform(rng, 34, 200))
        return n, rng.integers(1, log_uniform(rng, 2, 2e6 / n**2), rng.integers(1, 4))
    if size < 0.68:
        return n, rng.integers(1, log_uniform(rng, 4, 300), rng.integers(1, 4))
    if size < 0.8:
        return n, rng.integers(1, log_uniform(rng, 2, 100), int(log_uniform(rng, 4, 45)))
    longest = int(log_uniform(rng, 1000, 1000 + 1.6e5 / (n + n * n / 8)))
    if rng.random() < 0.3:
        longest = longest // 32 * 32 + pick(rng, 0, 1, 2)
    others = [int(log_uniform(rng, 1, longest)) for _ in range(pick(rng, 0, 0, 0, 1, 2))]
    return n, rng.permutation([longest, *others])


def draw_chain(rng, n):
    dense, stay = rng.dirichlet(np.full(n, pick(rng, 0.1, 1, 10)), n), np.eye(n)
    onward, block = np.roll(stay, 1, axis=1), rng.integers(pick(rng, 2, 3), size=n)
    slow, rare = log_uniform(rng, 1e-4, 0.1), draw_rarity(rng)
    seldom = pick(rng, 0, rare)
    kinds = {
        "dense": lambda: dense,
        "sticky": lambda: stay + slow * dense,
        "sticky and symmetric": lambda: stay + slow,
        "frozen": lambda: stay + seldom * dense,
        "tied": lambda: rng.integers(2, size=(n, n)) + onward,
        "banded": lambda: stay * pick(rng, 1, 1 / slow) + onward + pick(rng, 0, 1) * onward.T,
        "scattered": lambda: stay[rng.integers(n, size=(3, n))].sum(axis=0) * (dense + 0.01),
        "left to right": lambda: stay + slow * np.triu(np.tril(dense + 0.1, pick(rng, 1, 2, n))),
        "periodic": lambda: onward + seldom * dense,
        "periodic in groups": lambda: onward + dense * (np.add.outer(range(n), range(n)) % 2),
        "in blocks": lambda: (dense + slow) * np.where(block[:, None] == block, 1, seldom),
        "nearly absorbing": lambda: np.where((block == 0)[:, None], stay + rare * dense, dense),
        "hostile": lambda: hostile_rows(rng, n, n),
    }
    kind = pick(rng, *kinds, "sticky", "hostile")
    return kind, normalised(kinds[kind]())


def draw_stretch(rng, n_steps):
    """Some steps in a row. They often begin by a multiple of 32, where chunks and pieces do."""
    first = rng.integers(n_steps)
    first = pick(rng, first, first, first // 32 * 32 + rng.integers(3), 0)
    return slice(first, first + int(log_uniform(rng, 1, n_steps + 1)))


def draw_story(rng, transmat, first, n_steps):
    """The states that the evidence will favour: a path, perhaps with jumps that the chain forbids."""
    states = walk(rng, first, transmat, n_steps)
    for _ in range(pick(rng, 0, 0, 1, 3) if n_steps > 1 else 0):
        stretch = states[min(draw_stretch(rng, n_steps).start, n_steps - 1) :]
        stretch[:] = walk(rng, rng.integers(len(transmat)), transmat, len(stretch))
    return states


def log_emissions(rng, n, states):
    n_steps, strength = len(states), pick(rng, 0, 1e-3, 0.03, 0.3, 1, 3, 10, 50, 700)
    logs = rng.normal(size=(n_steps, n)) * np.sqrt(strength)
    logs[np.arange(n_steps), states] += strength
    if rng.random() < 0.2:
        logs = logs.round()
    for _ in range(pick(rng, 0, 0, 1, 2, 5)):
        stretch, some = logs[draw_stretch(rng, n_steps)], rng.random(n) < 0.5
        match rng.integers(5):
            case 0:  # here the filter forgets slowly, or not at all
                stretch *= pick(rng, 0, 0.01)
            case 1:  # some states are buried, and others later by about as much
                depth = pick(rng, 30, *rng.uniform(560, 760, 4), 3000)
                for rows, buried in (stretch, some), (logs[draw_stretch(rng, n_steps)], ~some):
                    rows[:, buried] -= (depth + rng.normal()) / max(len(rows), 1)
            case 2:
                stretch[:1, some] += pick(rng, -1, 1) * pick(rng, *rng.uniform(560, 760, 3), 1e4)
            case 3:
                stretch += pick(rng, -2000, 800)
            case 4:
                stretch[: pick(rng, 1, None), some] = -1e300
    logs[logs < -1e200] = -np.inf
    return logs, logs.astype(np.longdouble)


def symbols(rng, n, states):
    size, n_steps = pick(rng, 1, 2, 2, 3, 4, 4, 6, 27, 300), len(states)
    table = pick(
        rng,
        rng.dirichlet(np.full(size, pick(rng, 0.05, 1, 1, 30, 3000)), n),
        rng.dirichlet(np.ones(size), 2)[rng.integers(2, size=n)],
        normalised(np.eye(size)[np.arange(n) % size] + pick(rng, 0, 0, draw_rarity(rng), 0.01, 0.3)),
        hostile_rows(rng, n, size),
    )
    ladder = (np.cumsum(table, axis=1) + 2 * np.arange(n)[:, None]).ravel()
    X = ladder.searchsorted(2 * states + 0.999999 * rng.random(n_steps), "right") % size
    for _ in range(pick(rng, 0, 0, 1, 3)):
        X[draw_stretch(rng, n_steps)][: pick(rng, 1, None)] = rng.integers(size)
    with np.errstate(divide="ignore"):
        logs = np.log(table.astype(np.longdouble)).T[X]
    X = X.astype(pick(rng, np.int64, np.int64, np.int32, np.uint8 if size < 256 else np.uint16))
    if rng.random() < 0.1:
        X, missing = X.astype(float), draw_stretch(rng, n_steps)
        X[missing], logs[missing] = np.nan, 0
    return X[:, None], logs, {"emissionprob_": table}


def gaussians(rng, n, states):
    n_steps = len(states)
    dims = pick(rng, 1, 1, 2, 3, 1 if n_steps * n > 3000 else int(rng.integers(4, 12)))
    means = rng.normal(size=(n, dims)) * pick(rng, 0, 0.1, 1, 3, 30)
    deviations = np.exp(rng.normal(size=(n, dims)) * pick(rng, 0, 0.3, 1))
    full = dims > 1 and rng.random() < 0.5
    roots = deviations[:, :, None] * (
        np.eye(dims) + full * np.tril(rng.normal(size=(n, dims, dims)), -1) / dims
    )
    X = means[states] + np.einsum("tij,tj->ti", roots[states], rng.normal(size=(n_steps, dims)))
    for _ in range(pick(rng, 0, 0, 1, 3)):
        X[draw_stretch(rng, n_steps)][:1] += pick(rng, 10, 38, -40, 1000)

    unit, origin = pick(rng, (1, 0), (1, 0), (1, 1e9), (1e-100, 0), (1e100, 0))
    X, means, covars = X * unit + origin, means * unit + origin, roots @ roots.mT * unit**2
    logs = log_densities(X, means, covars)
    if rng.random() < 0.1:
        missing = draw_stretch(rng, n_steps)
        X[missing], logs[missing] = np.nan, 0
    return X, logs, {"means_": means, "covars_": covars if full else covars.diagonal(0, 1, 2).copy()}


def log_densities(X, means, covars):
    """A column at a time, each given those before it."""
    gaps, covars = X.T[:, :, None].astype(np.longdouble) - means.T[:, None], covars.astype(np.longdouble)
    logs = 0
    for i, gap in enumerate(gaps):
        variance = covars[:, i, i]
        logs -= (gap * gap / variance + np.log(8 * np.arctan(np.longdouble(1)) * variance)) / 2
        slopes = covars[:, i + 1 :, i] / variance[:, None]
        gaps[i + 1 :] -= slopes.T[:, None] * gap
        covars[:, i + 1 :] -= slopes[:, :, None] * covars[:, None, i]
    return logs
