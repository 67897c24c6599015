"""Three things that the race and the sweep do not show: the share of the cores' peak with many states,
the gain from threads, and what underflow and outliers cost.

It needs hmmlearn and a C compiler.
"""

import argparse
import logging
import warnings
from functools import partial

import numpy as np
from hmmlearn import hmm
from sweep import best_seconds, measure_machine

import hmmc

OPS = "score", "posterior", "viterbi", "em_step"
seconds = partial(best_seconds, budget=0.1)


def operations(module, start, transmat, separation, X, lengths=None, **options):
    """States are unit Gaussians on a line."""
    n = len(start)

    def build():
        model = module.GaussianHMM(n, init_params="", n_iter=1, **options)
        model.startprob_, model.transmat_ = start, transmat / transmat.sum(axis=1, keepdims=True)
        model.means_, model.covars_ = separation * np.arange(n)[:, None], np.ones((n, 1))
        return model

    model = build()
    calls = model.score, model.predict_proba, model.decode, lambda *data: build().fit(*data)
    return model, {op: partial(call, X, lengths) for op, call in zip(OPS, calls, strict=True)}


def show(title, figures, form):
    print(f"{title:44}", *(f"{op} {figure:{form}}" for op, figure in figures.items()), sep="  ", flush=True)


def peak(rng):
    rate = measure_machine()[0]
    print(f"Share of the cores' peak, which is {rate / 1e9:.0f} multiply-adds a nanosecond")
    for n in 128, 200, 333, 512, 1000, 2000:
        steps = max(4096, int(2e9 / n**2)) // 64 * 64
        for sequences in 64, 1:
            X, lengths = rng.normal(size=(steps, 1)), np.full(sequences, steps // sequences)
            _, ops = operations(hmmc, np.full(n, 1 / n), rng.random((n, n)), 4 / n, X, lengths)
            products = {"score": 1, "posterior": 2, "em_step": 3}
            shares = {
                op: k * (steps - sequences) * n * n / seconds(ops[op]) / rate for op, k in products.items()
            }
            show(f"{n} states, {sequences} x {lengths[0]}", shares, "4.0%")


def threads(rng):
    print("One thread's time over two threads', on one sequence")
    for n, steps in (2, 4_000_000), (16, 1_000_000), (64, 200_000), (512, 10_000):
        model = np.full(n, 1 / n), np.eye(n) + rng.random((n, n)) / n, 4 / n, rng.normal(size=(steps, 1))
        one, two = (operations(hmmc, *model, n_jobs=n_jobs)[1] for n_jobs in (1, 2))
        show(f"{n} states, {steps} steps", {op: seconds(one[op]) / seconds(two[op]) for op in OPS}, "4.2f")


def log_space(rng):
    """Two groups of states never meet, and the one that leads for a third of the data loses in the end."""
    print("hmmlearn's time in logs over hmmc's, failed scaled passes included")
    for n in 2, 3, 5, 12, 40, 200:
        steps, later = min(100_000, 6_000_000 // n**2), np.arange(n) >= n / 2
        X = rng.normal(size=(steps, 1)) + 3 * (n - 1) * (np.arange(steps) > steps / 3)[:, None]
        model = np.full(n, 1 / n), (later[:, None] == later) * rng.uniform(0.1, 1, (n, n)), 3.0, X
        ours, theirs = operations(hmmc, *model)[1], operations(hmm, *model)[1]
        ratios = {op: seconds(theirs[op]) / seconds(ours[op]) for op in OPS if op != "viterbi"}
        show(f"{n} states", ratios, "5.1f")


def outliers(rng, steps=1_000_000):
    print("The time with one outlier in a million steps over the time with none; the worse of two sizes")
    for n in 3, 10:
        stay, onward = np.eye(n), np.eye(n, k=1)
        chains = {
            "sticky": stay + 0.01,
            "banded": 8 * stay + onward + onward.T,
            "left to right": steps / n * stay + onward,
            "periodic": np.roll(stay, 1, axis=1),
        }
        for kind, transmat in chains.items():
            for separation in 2.0, 20.0:
                X = np.empty((steps, 1))
                model, ops = operations(hmmc, stay[0], transmat, separation, X)
                X[:] = model.sample(steps, rng)[0]
                clean, ratios = {op: seconds(ops[op]) for op in OPS}, dict.fromkeys(OPS, 0)
                for size in 100, 10_000:
                    X[steps // 3] = size
                    ratios = {op: max(ratios[op], seconds(ops[op]) / clean[op]) for op in OPS}
                show(f"{n} states, {kind}, {separation:.0f} deviations apart", ratios, "4.1f")


def main():
    parts = {part.__name__: part for part in (peak, threads, log_space, outliers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    chosen = parser.parse_args().parts
    if unknown := set(chosen) - parts.keys():
        parser.error(f"there is no part {unknown.pop()!r}")
    warnings.filterwarnings("ignore")
    logging.disable(logging.WARNING)
    for name in chosen:
        parts[name](np.random.default_rng(0))


if __name__ == "__main__":
    main()
