"""A grid filter as one would write it on NumPy, SciPy or filterpy.

Everything that can be made beforehand is, the likelihood arrays included. These filters use plain doubles,
so in a long run they lose the cells that underflow.
"""

import itertools
from functools import cached_property

import numpy as np
from filterpy import discrete_bayes
from scipy import fft, sparse

from hmmc.grid._geometry import Geometry


class Moves:
    """One kernel on one map. hmmc is asked only which cells a wall keeps from making a move."""

    def __init__(self, shape, kernel, blocked=None, boundary="stay"):
        geometry = Geometry(shape, blocked, boundary)
        self.shape, self.kernel, self.wraps = shape, kernel, boundary == "wrap"
        self.open = blocked is None
        self.stay = geometry.free.astype(float)  # the chance of not moving
        self.slices = []  # sources, destinations, and a probability or an array of them
        for index in np.argwhere(kernel):
            offset = tuple((index - np.array(kernel.shape) // 2).tolist())
            if not any(offset):
                continue
            words = geometry.passable(offset).astype("<u4").view(np.uint8)
            passable = np.unpackbits(words, count=geometry.n_cells, bitorder="little").reshape(shape)
            for sources, destinations in geometry.windows(offset):
                weight = kernel[tuple(index)] * (1 if self.open else passable[sources])
                self.stay[sources] -= weight
                self.slices.append((sources, destinations, weight))
        self.stay[self.stay < 1e-12] = 0

    @cached_property
    def matrix(self):
        """A row for each destination."""
        cells = np.arange(self.stay.size, dtype=np.int32).reshape(self.shape)
        parts = [(cells, cells, self.stay)]
        parts += [(cells[to], cells[source], weight) for source, to, weight in self.slices]
        rows, columns, weights = (
            np.concatenate([np.broadcast_to(part[k], part[0].shape).ravel() for part in parts])
            for k in range(3)
        )
        matrix = sparse.csr_array((weights, (rows, columns)), (cells.size, cells.size))
        matrix.eliminate_zeros()
        return matrix

    def by_slices(self, backward=False):
        slices = [(to, source, p) for source, to, p in self.slices] if backward else self.slices
        stay = self.stay if np.ptp(self.stay) > 1e-15 else self.stay.flat[0]

        def move(belief):
            moved = stay * belief
            for sources, destinations, weight in slices:
                moved[destinations] += weight * belief[sources]
            return moved

        return move

    def by_matrix(self, backward=False):
        matrix = self.matrix.T if backward else self.matrix
        return lambda belief: (matrix @ belief.ravel()).reshape(self.shape)

    def by_filterpy(self, backward=False):
        kernel = np.flip(self.kernel) if backward else self.kernel
        mode = "wrap" if self.wraps else "constant"
        return self._with_edges(lambda belief: discrete_bayes.predict(belief, 0, kernel, mode))

    def by_fft(self, backward=False):
        """Right only to about 1e-16 of the largest probability."""
        radii = np.array(self.kernel.shape) // 2
        size = self.shape if self.wraps else [fft.next_fast_len(n, True) for n in self.shape + radii]
        padded = np.zeros(size)
        offsets = (np.argwhere(self.kernel) - radii) * (-1 if backward else 1)
        np.add.at(padded, tuple((offsets % size).T), self.kernel[self.kernel > 0])
        spectrum, inside = fft.rfftn(padded), tuple(map(slice, self.shape))

        def convolve(belief):
            product = fft.rfftn(belief, size, workers=-1) * spectrum
            return np.maximum(fft.irfftn(product, size, workers=-1, overwrite_x=True)[inside], 0)

        return self._with_edges(convolve)

    def _with_edges(self, convolve):
        """Gives back the mass that a convolution drops off the map."""
        if self.wraps:
            return convolve
        dropped = self.stay - self.kernel.flat[self.kernel.size // 2]
        edge = np.nonzero(dropped > 1e-12)
        shares = dropped[edge]

        def move(belief):
            moved = convolve(belief)
            moved[edge] += shares * belief[edge]
            return moved

        return move

    def ways(self):
        """The ways to move a belief that suit this map, by name."""
        ways = {"NumPy": self.by_slices, "SciPy CSR": self.by_matrix}
        if self.open:
            ways["filterpy"] = self.by_filterpy
            if len(self.slices) > 20:
                ways["SciPy FFT"] = self.by_fft
        return ways


def weigh(belief, likelihood):
    belief *= likelihood
    belief *= 1 / belief.sum()
    return belief


def stepper(move, belief, likelihoods):
    """A function that takes a step with each likelihood in turn."""
    likelihoods = itertools.cycle(likelihoods)

    def step():
        nonlocal belief
        belief = weigh(move(belief), next(likelihoods))

    return step


def smooth(forward, backward, belief, likelihoods):
    beliefs = np.empty((len(likelihoods), *belief.shape))
    for row, likelihood in zip(beliefs, likelihoods, strict=True):
        row[:] = belief = weigh(forward(belief), likelihood)
    future = np.ones(belief.shape)
    for row, likelihood in zip(beliefs[::-1], likelihoods[::-1], strict=True):
        weigh(row, future)
        future = backward(weigh(future, likelihood))
    return beliefs


def decoder(moves, prior):
    """Viterbi on log-likelihoods. It keeps every step's scores, which is quicker than back pointers."""
    first, matrix = moves.by_slices()(prior), moves.matrix
    log_first, log_stay, log_weights = np.log(first), np.log(moves.stay), np.log(matrix.data)
    slices = [(source, to, np.log(weight)) for source, to, weight in moves.slices]

    def decode(logs):
        scores = np.empty((len(logs), *prior.shape))
        scores[0] = log_first + logs[0]
        for before, best, log in zip(scores, scores[1:], logs[1:], strict=False):
            np.add(before, log_stay, out=best)
            for sources, destinations, weight in slices:
                np.maximum(best[destinations], before[sources] + weight, out=best[destinations])
            best += log
        path = [scores[-1].argmax()]
        for before in scores[-2::-1]:
            row = slice(*matrix.indptr[path[-1] : path[-1] + 2])
            sources = matrix.indices[row]
            path.append(sources[(before.take(sources) + log_weights[row]).argmax()])
        return np.array(path[::-1])

    return decode


def rooms(shape):
    """Rooms 50 cells wide along the first two axes, with thin walls and doors."""
    rows, columns = np.ogrid[: shape[0], : (*shape, 1)[1]]
    walls = ((rows % 50 == 49) & (columns % 50 >= 9)) | ((columns % 50 == 49) & (rows % 50 >= 9))
    return walls.reshape(shape[:2])
