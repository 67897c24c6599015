"""Long, ordinary data with a few outliers, so that only some stretches of a sequence need log space."""

import numpy as np
from chains import normalised
from soundness.hostile import Case, draw_rarity, log_densities, log_uniform, pick
from soundness.wide import walk


def draw_case(rng):
    n = int(pick(rng, *rng.integers(2, 9, 3), *rng.integers(9, 70, 2), rng.integers(160, 300)))
    n_steps = int(log_uniform(rng, 1000, max(6000, 2e5 / n)))
    kind, transmat = draw_chain(rng, n, n_steps)
    n_steps = min(n_steps, 600 + 10**7 // np.count_nonzero(transmat))
    others = [int(log_uniform(rng, 1, n_steps)) for _ in range(pick(rng, 0, 0, 0, 0, 2))]
    lengths = rng.permutation([n_steps, *others])
    start = pick(rng, np.full(n, 1 / n), np.eye(1, n)[0])
    states = np.concatenate([walk(rng, rng.choice(n, p=start), transmat, length) for length in lengths])
    spots, family = draw_spots(rng, len(states)), pick(rng, log_emissions, symbols, gaussians)
    description = f"{family.__name__}, {n} states, {kind}, lengths {lengths}, outliers at {spots}"
    return Case(description, start, transmat, lengths, *family(rng, n, states, spots))


def draw_chain(rng, n, n_steps):
    """Most take many steps to reach a far state, so an outlier can favour one that has underflowed."""
    stay, weights = np.eye(n), rng.uniform(0.1, 1, (n, n))
    onward, reach = np.roll(stay, 1, axis=1), pick(rng, 1, 1, 2, 5)
    band, slow = np.triu(np.tril(weights, reach), -reach), log_uniform(rng, 1e-3, 1)
    kinds = {
        "banded": lambda: stay + slow * band,
        "left to right": lambda: stay + pick(rng, slow, n / n_steps) * np.triu(band),
        "cyclic": lambda: stay + slow * onward,
        "ring": lambda: stay + slow * (onward + onward.T),
        "periodic": lambda: onward,
        "nearly banded": lambda: stay + slow * band + draw_rarity(rng),
        "dense with holes": lambda: stay + slow * weights * (rng.random((n, n)) < 0.7),
    }
    kind = pick(rng, *kinds, "banded", "left to right", "cyclic")
    return kind, normalised(kinds[kind]())


def draw_spots(rng, n_steps):
    """Steps anywhere, at either end, by the edges of chunks, and in the wake of one another."""
    spots = [rng.integers(n_steps)]
    for _ in range(pick(rng, 0, 1, 2, 4, 12)):
        anywhere, gap = rng.integers(n_steps), int(log_uniform(rng, 1, 2000))
        edge, end = anywhere // 32 * 32 + rng.integers(-1, 2), pick(rng, 0, 1, -1, -2, gap, -gap)
        spots.append(pick(rng, anywhere, edge, end, spots[-1] + 1, spots[-1] + gap))
    return np.unique(np.array(spots) % n_steps)


def log_emissions(rng, n, states, spots):
    n_steps, strength = len(states), pick(rng, 0.01, 0.3, 1, 3, 10, 50)
    logs = rng.normal(size=(n_steps, n)) * np.sqrt(strength)
    logs[np.arange(n_steps), states] += strength
    for spot in spots:
        depth, distance = pick(rng, *rng.uniform(200, 800, 3), 3000, 1e5), abs(np.arange(n) - rng.integers(n))
        logs[spot] -= depth * pick(rng, distance > 0, distance / n, rng.random(n) < 0.5)
        if rng.random() < 0.1:
            logs[spot, distance > n // 3] = -np.inf
    return logs, logs.astype(np.longdouble)


def symbols(rng, n, states, spots):
    """The last two symbols are the outliers. Few states can well emit them."""
    size = pick(rng, 2, 4, 27)
    usual = normalised(np.eye(size)[np.arange(n) % size] + pick(rng, 1e-6, 0.01, 0.3, 3))
    strange = np.full((n, 2), pick(rng, 0, *(draw_rarity(rng) for _ in range(3))), float)
    strange[rng.integers(n, size=(pick(rng, 1, 3), 2)), [0, 1]] = 1e-3
    X = (np.cumsum(usual, axis=1)[states] < 0.999999 * rng.random((len(states), 1))).sum(axis=1)
    X[spots] = size + rng.integers(2, size=len(spots))
    table = normalised(np.hstack([usual, strange]))
    with np.errstate(divide="ignore"):
        return X[:, None], np.log(table.astype(np.longdouble)).T[X], {"emissionprob_": table}


def gaussians(rng, n, states, spots):
    means = pick(rng, np.arange(n), rng.permutation(n))[:, None] * pick(rng, 0.1, 1.0, 3.0, 10.0)
    variances = np.exp(rng.normal(size=(n, 1)) * pick(rng, 0, 0.3))
    X = means[states] + np.sqrt(variances[states]) * rng.normal(size=(len(states), 1))
    for spot in spots:
        X[spot] = pick(rng, pick(rng, *means), X[spot] + pick(rng, -1, 1) * log_uniform(rng, 20, 1000))
    return X, log_densities(X, means, variances[:, :, None]), {"means_": means, "covars_": variances}
