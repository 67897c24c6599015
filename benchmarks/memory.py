"""Measure the memory that a call takes beyond its input, and how its time grows with the data.

Each figure comes from a fresh child process: the rise in its peak resident size over the call, for each
step of one sequence with 16 states. It needs Linux and the `bench` extra.
"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

STATES, SYMBOLS = 16, 32
PEER_SHARE = 20  # hmmlearn is given one step in this many
TARGETS = {"score": 2, "fit": 8, "default fit": 8, "predict": 28}  # bytes a step
CASES = [
    *((operation, "int64 column") for operation in TARGETS),
    *((operation, form) for form in ("int64", "uint8", "mapped int32") for operation in TARGETS),
    ("score", "mapped rows"),
    ("fit", "mapped rows"),
    ("default fit", "mapped rows"),
    ("score", "mapped logs"),
]


def make_input(form, n_steps, folder):
    """Data whose regime changes every 50 steps."""
    rng = np.random.default_rng(0)
    regimes = rng.integers(STATES, size=n_steps // 50, dtype=np.uint8).repeat(50)
    kind = form.removeprefix("mapped ").removesuffix(" column")
    if kind == "rows":
        X = rng.normal(3.0 * regimes)[:, None]
    elif kind == "logs":
        X = np.where(regimes[: n_steps // 4, None] == np.arange(STATES), 0.0, -2.0)
    else:
        X = ((2 * regimes + rng.integers(3, size=len(regimes), dtype=np.uint8)) % SYMBOLS).astype(kind)
    if not form.startswith("mapped"):
        return X[:, None] if form.endswith("column") else X
    np.save(Path(folder, "X.npy"), X)
    mapped = np.load(Path(folder, "X.npy"), mmap_mode="r")
    mapped.sum()  # its pages count as input
    return mapped


def make_call(library, operation, form):
    if library == "hmmc":
        import hmmc as module
    else:
        from hmmlearn import hmm as module
    start, moves = np.full(STATES, 1 / STATES), 0.9 * np.eye(STATES) + 0.1 / STATES
    if form == "mapped logs":
        return lambda X: module.inference.log_likelihood(start, moves, X)
    options = {} if library == "hmmc" else {"implementation": "scaling"}
    estimator = module.GaussianHMM if form == "mapped rows" else module.CategoricalHMM
    if operation == "default fit":
        return estimator(STATES, n_iter=2, random_state=0, **options).fit
    model = estimator(STATES, n_iter=2, init_params="", **options)
    model.startprob_, model.transmat_ = start, moves
    if form == "mapped rows":
        model.means_, model.covars_ = 3.0 * np.arange(STATES)[:, None], np.ones((STATES, 1))
    else:
        model.emissionprob_ = np.random.default_rng(0).dirichlet(np.ones(SYMBOLS), STATES)
    return getattr(model, operation)


def resident_bytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(field))


def measure_here(library, operation, form, n_steps):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        X = make_input(form, int(n_steps), folder)
        make_call(library, operation, form)(X[:2000])  # so that imports are done
        call = make_call(library, operation, form)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, began = resident_bytes("VmRSS"), time.perf_counter()
        call(X)
        seconds = time.perf_counter() - began
        print(json.dumps([(resident_bytes("VmHWM") - before) / len(X), seconds]))


def measure(*case):
    """Bytes a step, and seconds."""
    return json.loads(subprocess.check_output([sys.executable, __file__, "--child", *map(str, case)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000_000)
    parser.add_argument("--form", default="", help="only the inputs whose names hold this")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return measure_here(*args.child)
    line, missed = "{:12} {:13} {:>12} {:>7} {:>9} {:>22}".format, False
    print(line("call", "input", "bytes a step", "target", "hmmlearn", "time over a tenth's"))
    for operation, form in (case for case in CASES if args.form in case[1]):
        size, seconds = measure("hmmc", operation, form, args.steps)
        peer = growth = ""
        if form == "int64 column":
            peer = round(measure("hmmlearn", operation, form, args.steps // PEER_SHARE)[0])
            growth = round(seconds / measure("hmmc", operation, form, args.steps // 10)[1], 1)
        missed |= size > TARGETS[operation]
        print(line(operation, form, round(size, 1), TARGETS[operation], peer, growth), flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
