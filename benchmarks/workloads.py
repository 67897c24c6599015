"""The shapes of the race, and a random model and data for each."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Work:
    states: int
    emission: str  # "categorical", "diag" or "full"
    width: int  # symbols or dimensions
    sequences: int
    length: int
    ragged: bool = False
    stay: float = 0.8
    least_ratio: float = 2.5


WORKLOADS = {
    "casino": Work(2, "categorical", 6, 1, 1_000_000),
    "lilypad": Work(3, "full", 2, 1, 300_000),
    "typos": Work(27, "categorical", 27, 1, 100_000, stay=0.0),
    "tagging": Work(12, "categorical", 50_000, 10_000, 20, ragged=True, stay=0.0),
    "text": Work(200, "categorical", 27, 100, 50, stay=0.0),
    "speech": Work(16, "diag", 39, 500, 100),
    "wide": Work(512, "diag", 1, 1, 1_000),
    "toy": Work(4, "categorical", 2, 1, 200, least_ratio=1),
}


class Case:
    """A random model of one shape and data drawn from it."""

    def __init__(self, work, seed=7):
        rng = np.random.default_rng(seed)
        self.work, n = work, work.states
        self.start = rng.dirichlet(np.ones(n))
        self.trans = work.stay * np.eye(n) + (1 - work.stay) * rng.dirichlet(np.ones(n), n)
        spread = 3 * work.length // 4 if work.ragged else 0
        self.lengths = work.length + rng.integers(-spread, spread + 1, work.sequences)
        total = int(self.lengths.sum())
        cdf, draws, path = self.trans.cumsum(1), rng.random(total), np.zeros(total, int)
        for t in range(1, total):
            path[t] = min(cdf[path[t - 1]].searchsorted(draws[t]), n - 1)
        self.observe(path, rng)

    def observe(self, path, rng, separation=2):
        """Draw the emissions' parameters, and X along a path of states."""
        work, n, w = self.work, self.work.states, self.work.width
        if work.emission == "categorical":
            self.emit = rng.dirichlet(np.full(w, 2 / separation), n)
            self.X = np.zeros((len(path), 1), np.int64)
            for k in range(n):
                self.X[path == k, 0] = rng.choice(w, (path == k).sum(), p=self.emit[k])
            return
        self.means = rng.normal(0, separation / np.sqrt(w), (n, w))
        self.variances = rng.uniform(0.5, 1.5, (n, w))
        noise = rng.normal(size=(len(path), w))
        if work.emission == "diag":
            self.X = self.means[path] + np.sqrt(self.variances)[path] * noise
        else:
            self.covs = np.stack([np.diag(v) for v in self.variances]) + 0.2
            self.X = self.means[path] + np.einsum("tij,tj->ti", np.linalg.cholesky(self.covs)[path], noise)

    @property
    def pieces(self):
        return np.split(self.X, self.lengths.cumsum()[:-1])

    def padded(self):
        mask = np.arange(self.lengths.max()) < self.lengths[:, None]
        batch = np.zeros((*mask.shape, self.X.shape[1]), self.X.dtype)
        batch[mask] = self.X
        return batch, mask
