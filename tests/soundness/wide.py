"""A high-precision oracle that is quick enough for long sequences. `wide.c` is compiled on first use."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from oracle import Answers

MOVE = np.dtype([("from", np.int64), ("to", np.int64), ("chance", float)])


@cache
def _library():
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), f"{folder}/wide.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built, "-lm"], check=True)
        return ctypes.CDLL(built)


def _call(name, *arguments):
    function = getattr(_library(), name)
    function.restype = ctypes.c_int64
    return function(*(ctypes.c_int64(x) if isinstance(x, int) else x.ctypes for x in arguments))


def solve(start, transmat, log_emission):
    """The answers for one sequence, or the step at which it becomes impossible."""
    logs = np.ascontiguousarray(log_emission, np.longdouble)
    edges = transmat.nonzero()
    moves = np.empty(len(edges[0]), MOVE)
    moves["from"], moves["to"], moves["chance"] = *edges, transmat[edges]
    filtered, posteriors, summary = np.empty(logs.shape), np.empty(logs.shape), np.empty(2)
    counts, transitions = np.zeros(len(moves), np.longdouble), np.zeros(transmat.shape)
    results = filtered, posteriors, counts, summary
    step = _call("solve", *logs.shape, np.array(start, float), len(moves), moves, logs, *results)
    transitions[edges] = counts
    return step if step >= 0 else Answers(summary[0], filtered, posteriors, transitions, summary[1])


def walk(rng, start, transmat, n_steps):
    """A path of the chain."""
    path, cumulative = np.empty(n_steps, np.int64), np.cumsum(transmat, axis=1)
    path[0] = rng.choice(len(start), p=start)
    cumulative = np.ascontiguousarray(cumulative / cumulative[:, -1:])
    _call("walk", len(path), len(start), cumulative, rng.random(n_steps), path)
    return path
