"""Random groupings of numeric rows, from which fits start."""

from functools import cached_property

import numpy as np

MOST_ROWS = 2048  # clusters need no more than this to be found
MOST_WHITENED = 64  # columns; more have too many covariances to estimate


def spread_rows(X: np.ndarray, most: int) -> np.ndarray:
    """At most `most` rows from all over X: neighbouring pairs, at irregular gaps that miss no cycle."""
    if len(X) <= most:
        return X
    firsts = np.sort((np.arange(most // 2) * 0.6180339887498949 % 1 * (len(X) - 1)).astype(np.intp))
    return X[np.add.outer(firsts, [0, 1]).ravel()]


def spread_centres(points: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++. With scikit-learn's, its checks took a third of a small fit's time."""
    norms = np.einsum("td,td->t", points, points)
    nearest, candidates, centres = np.inf, rng.integers(len(points), size=1), []
    for _ in range(n):
        squares = norms[candidates, None] - 2 * points[candidates] @ points.T + norms
        squares = np.minimum(nearest, squares)
        best = squares.sum(axis=1).argmin()
        centres.append(points[candidates[best]])
        nearest = np.maximum(squares[best], 0)
        running = nearest.cumsum()
        candidates = running.searchsorted(rng.random(2 + int(np.log(n))) * running[-1])
    return np.array(centres)


class Clusters:
    """Some of the rows of X, and groupings of them that depend on no column's unit or offset."""

    def __init__(self, X: np.ndarray) -> None:
        rows = spread_rows(X, MOST_ROWS)
        if np.isnan(rows).any():
            rows = spread_rows(X[~np.isnan(X).all(axis=1)], MOST_ROWS)
        if not len(rows):
            raise ValueError("every observation is missing")
        if np.isinf(rows).any():
            raise ValueError(f"row {np.isinf(X).any(axis=1).argmax()} of X holds an infinity")
        self.rows = rows
        self.filled = rows.copy()  # with each column's median in its gaps
        for column in np.flatnonzero(np.isnan(rows).any(axis=0)):
            seen = X[~np.isnan(X[:, column]), column]
            self.filled[np.isnan(rows[:, column]), column] = np.median(seen) if len(seen) else 0
        centred = self.filled - self.filled[0]
        reach = np.abs(centred).max(axis=0)
        points = centred / np.where(reach > 0, reach, 1)  # first, so that squaring cannot overflow
        points -= points.mean(axis=0)
        self.points = points / np.where(reach > 0, points.std(axis=0), 1)

    @cached_property
    def whitened(self) -> np.ndarray:
        """The points in units of the noise within a state, which the nearer neighbours in time reveal."""
        steps, dims = self.points[1::2] - self.points[:-1:2], self.points.shape[1]
        if not 1 < dims <= min(MOST_WHITENED, len(steps) / 4):
            return self.points
        near = steps
        for _ in range(3):
            whiten = np.linalg.inv(np.linalg.cholesky(near.T @ near / len(near) + 1e-4 * np.eye(dims))).T
            sizes = ((steps @ whiten) ** 2).sum(axis=1)
            near = steps[sizes <= 1.5 * sizes.mean()]
        return self.points @ whiten

    def labels(
        self, n: int, rng: np.random.Generator, members: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """The cluster of each row, or of some `members`. A cluster may be empty."""
        points = (self.whitened if rng.random() < 0.5 else self.points)[members]
        if n == 1 or len(points) <= n:
            return np.arange(len(points)) % n
        # Sorted, so that the order of the sequences matters less.
        centres = spread_centres(points.take(self.filled[members, 0].argsort(), axis=0), n, rng)
        for _ in range(rng.integers(1, 4)):  # k-means run to the end would make all starts alike
            labels = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            belongs = (labels == np.arange(n)[:, None]).astype(float)
            centres = (belongs @ points + 1e-9 * centres) / (belongs.sum(axis=1)[:, None] + 1e-9)
        return labels

    @staticmethod
    def by_succession(labels: np.ndarray, n: int, size: int) -> np.ndarray:
        """Renumber n clusters so that each run of `size` numbers holds clusters that follow one another."""
        pairs = np.ones((n, n))
        np.add.at(pairs, (labels[:-1:2], labels[1::2]), 1)
        pairs += pairs.T
        affinity = pairs / np.outer(pairs.sum(axis=0), pairs.sum(axis=0))
        np.fill_diagonal(affinity, 0)
        order: list[int] = []
        while left := [cluster for cluster in range(n) if cluster not in order]:
            group = order[len(order) // size * size :]
            pull = affinity[np.ix_(group, left)].sum(axis=0) if group else affinity[np.ix_(left, left)].max(0)
            order.append(left[pull.argmax()])
        return np.argsort(order)[labels]

    def shares(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """How much each row belongs to each of n clusters; every cluster has a little of every row."""
        return soften(self.labels(n, rng), n)


def soften(labels: np.ndarray, n: int) -> np.ndarray:
    """Shares that add about one row's worth of everything to each cluster."""
    return (labels[:, None] == np.arange(n)) + 1 / len(labels)
