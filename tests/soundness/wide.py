"""A high-precision oracle that is quick enough for long sequences. `wide.c` is compiled on first use."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from oracle import Answers


@cache
def _library():
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), f"{folder}/wide.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built, "-lm"], check=True)
        return ctypes.CDLL(built)


def _call(name, *arguments):
    function = getattr(_library(), name)
    function.restype = ctypes.c_int64
    return function(
        *(ctypes.c_int64(x) if isinstance(x, int) else ctypes.c_void_p(x.ctypes.data) for x in arguments)
    )


class Oracle:
    def __init__(self, start, transmat):
        self.start, self.transmat, self._arrays = np.array(start, float), transmat, []
        self._moves = self._listed(np.vstack([transmat.T, np.ones(len(start))])), self._listed(transmat)

    def _listed(self, matrix):
        """Its rows as the C code's `Moves`."""
        rows, columns = matrix.nonzero()
        chances = matrix[rows, columns].astype(np.longdouble)
        self._arrays += rows.searchsorted(range(len(matrix) + 1)), columns.copy(), chances
        return np.array([array.ctypes.data for array in self._arrays[-3:]], np.uintp)

    def solve(self, log_emission):
        """The answers for one sequence, or the step at which it becomes impossible."""
        logs = np.ascontiguousarray(log_emission, np.longdouble)
        filtered, posteriors, summary = np.empty(logs.shape), np.empty(logs.shape), np.empty(2)
        counts, transitions = np.zeros(len(self._arrays[-1]), np.longdouble), np.zeros(self.transmat.shape)
        step = _call(
            "solve", *logs.shape, self.start, *self._moves, logs, filtered, posteriors, counts, summary
        )
        transitions[self.transmat > 0] = counts
        return step if step >= 0 else Answers(summary[0], filtered, posteriors, transitions, summary[1])


def walk(rng, first, transmat, n_steps):
    """A path of the chain."""
    path, cumulative = np.full(n_steps, first, np.int64), np.cumsum(transmat, axis=1)
    cumulative = np.ascontiguousarray(cumulative / cumulative[:, -1:])
    _call("walk", len(path), len(transmat), cumulative, rng.random(n_steps), path)
    return path
