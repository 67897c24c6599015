"""Times of the further families, autoregressions, varying and sparse chains, and Dask.

    python benchmarks/models.py families | varying | sparse | librosa | dask
    python benchmarks/models.py statsmodels --data DIR

DIR holds series/hamilton_gnp.csv. Each figure is the least of several runs, except librosa's.
"""

import argparse
import copy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import hmmc
from hmmc import emissions, inference


def least_time(call: Callable[[], object], budget: float = 0.15) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def iteration_time(model: Any, X: Any, n_iter: int, **options: Any) -> float:
    """Of EM from the model's parameters, without what a fit spends once."""
    stamps: list[float] = []

    class Clock(hmmc.ConvergenceMonitor):
        def report(self, log_prob: float) -> None:
            super().report(log_prob)
            stamps.append(time.perf_counter())

        @property
        def converged(self) -> bool:
            return self.iter >= n_iter

    model = copy.deepcopy(model).set_params(init_params="")
    model.monitor_ = Clock(0, n_iter)
    model.fit(X, **options)
    return float(np.median(np.diff(stamps)))


def sticky(model: Any, **parameters: Any) -> Any:
    n = model.n_components
    model.startprob_, model.transmat_ = np.full(n, 1 / n), 0.9 * np.eye(n) + 0.1 / n
    vars(model).update(parameters)
    return model


def gaussian(n: int, dims: int = 1) -> Any:
    return sticky(
        hmmc.GaussianHMM(n), means_=np.arange(n)[:, None] * np.full(dims, 2.0), covars_=np.ones((n, dims))
    )


def report(name: str, model: Any, covariates: np.ndarray | None = None) -> None:
    X = model.sample(10**6, random_state=0, covariates=covariates)[0]
    few = {"covariates": None if covariates is None else covariates[:200]}
    short = least_time(partial(model.score, X[:200], **few), 0.02), iteration_time(model, X[:200], 30, **few)
    long = [least_time(partial(method, X, covariates=covariates)) for method in (model.score, model.predict)]
    long.append(iteration_time(model, X, 4, covariates=covariates))
    print(f"{name:28}", *(f"{1e6 * t:7.0f}" for t in short), *(f"{1e3 * t:7.1f}" for t in long))


HEADER = "200 steps, in us: score, EM iteration. A million steps, in ns a step: score, Viterbi, EM iteration."


def time_families() -> None:
    ramp, ones = np.arange(1.0, 5)[:, None], np.ones((4, 1))
    gammas, angles = {"shapes_": 2 * ramp, "scales_": ramp}, {"means_": ramp, "concentrations_": 3 * ones}
    print(HEADER)
    report("Gaussian", gaussian(4))
    for family, parameters in [
        (emissions.Bernoulli(), {"probs_": ramp / 5}),
        (emissions.NegativeBinomial(), {"means_": 3 * ramp**2, "dispersions_": ones / 5}),
        (emissions.Gamma(), gammas),
        (emissions.VonMises(), angles),
        (emissions.StudentT(), {"means_": 3 * ramp, "scales_": ones, "dofs_": 4 * ones}),
        (
            emissions.Autoregressive(2),
            {"intercepts_": 2 * ramp, "coefs_": np.full((4, 2), 0.3), "covars_": ones[..., None]},
        ),
    ]:
        report(type(family).__name__, sticky(hmmc.HMM(4, family), **parameters))
    both = {f"a_{name}": gammas[name] for name in gammas} | {f"b_{name}": angles[name] for name in angles}
    report(
        "Gamma and VonMises", sticky(hmmc.HMM(4, {"a": emissions.Gamma(), "b": emissions.VonMises()}), **both)
    )


def time_varying() -> None:
    rng = np.random.default_rng(0)
    print(HEADER)
    for n in 2, 4:
        model = gaussian(n)
        report(f"{n} states", model)
        report(f"{n} states, stationary", gaussian(n).set_params(stationary=True))
        model.transcoef_ = rng.normal(size=(n, n, 2))
        report(f"{n} states, 2 covariates", model, rng.normal(size=(10**6, 2)))


def banded(n: int, reach: int) -> Any:
    band = sparse.diags_array([1.0] * (2 * reach + 1), offsets=range(-reach, reach + 1), shape=(n, n))
    return sparse.csr_array(sparse.diags_array(1 / band.sum(axis=1)) @ band)


def time_sparse() -> None:
    rng = np.random.default_rng(0)
    print("Five moves from each state, in ns a move a step: score, Viterbi, posteriors, EM iteration.")
    for n in 100, 1000, 10_000, 100_000:
        scattered = (
            np.repeat(np.arange(n), 5),
            np.column_stack([np.arange(n), rng.integers(n, size=(n, 4))]).ravel(),
        )
        for name, matrix in (
            ("band", banded(n, 2)),
            ("random", sparse.csr_array((np.full(5 * n, 0.2), scattered))),
        ):
            model = hmmc.GaussianHMM(n)
            model.startprob_, model.transmat_ = np.full(n, 1 / n), matrix
            model.means_, model.covars_ = rng.normal(size=(n, 1)), np.ones((n, 1))
            X = model.sample(max(4_000_000 // n, 128), random_state=0)[0]
            times = [
                least_time(partial(method, X), 0)
                for method in (model.score, model.predict, model.predict_proba)
            ]
            times.append(iteration_time(model, X, 2))
            print(
                f"{n:7} states, {len(X):6} steps, {name:7}",
                *(f"{1e9 * t / len(X) / matrix.nnz:6.2f}" for t in times),
            )


def time_librosa() -> None:
    from librosa.sequence import viterbi

    rng, start = np.random.default_rng(0), np.full(1000, 1e-3)
    likelihoods = rng.random((1000, 1000))
    print("Viterbi, 1,000 states and 1,000 steps, in ms: librosa, hmmc given it dense, and given it sparse.")
    for reach in 1, 10:
        matrix = banded(1000, reach)
        full, by_state = matrix.toarray(), np.asfortranarray(likelihoods.T)
        viterbi(by_state[:, :2], full, p_init=start)  # compiles it
        began = time.perf_counter()
        expected = viterbi(by_state, full, p_init=start)
        times = [time.perf_counter() - began]
        for form in full, matrix:
            assert np.array_equal(inference.viterbi(start, form, np.log(likelihoods)).path, expected)
            times.append(least_time(lambda form=form: inference.viterbi(start, form, np.log(likelihoods))))
        print(f"{2 * reach + 1:3} diagonals", *(f"{1e3 * t:8.1f} ({times[0] / t:.0f}x)" for t in times))


def time_statsmodels(data: Path) -> None:
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    growth = np.loadtxt(data / "series/hamilton_gnp.csv", delimiter=",", skiprows=1, usecols=1)
    print("GNP, two states, in ms: statsmodels and then hmmc.")
    for order, kind in (1, "tied"), (2, "full"), (4, "tied"):
        lags = np.column_stack([growth[order - lag : -lag] for lag in range(1, order + 1)])
        peer = MarkovRegression(growth[order:], 2, exog=lags, switching_variance=kind == "full")
        model = hmmc.AutoregressiveHMM(2, order, covariance_type=kind, stationary=True, random_state=0)
        result, score = peer.fit(cov_type="none"), model.fit(growth).score(growth)
        print(f"AR({order}), {kind}: log-likelihoods {result.llf:.4f} and {score:.4f}")
        for name, theirs, ours in [
            ("default fit", partial(peer.fit, cov_type="none"), partial(model.fit, growth)),
            (
                "one start",
                partial(peer.fit, cov_type="none"),
                partial(copy.copy(model).set_params(n_init=1).fit, growth),
            ),
            ("score", partial(peer.loglike, result.params), partial(model.score, growth)),
            (
                "smooth",
                partial(peer.smooth, result.params, return_raw=True),
                partial(model.predict_proba, growth),
            ),
        ]:
            slow, quick = least_time(theirs), least_time(ours)
            print(f"  {name:12} {1e3 * slow:8.3f} {1e3 * quick:8.3f} ({slow / quick:.1f}x)")


def draw_sequences(model: Any, n_steps: int, seed: int) -> list[np.ndarray]:
    return np.split(model.sample(n_steps, random_state=seed)[0], n_steps // 500)


def time_dask() -> None:
    from dask import delayed
    from distributed import Client, LocalCluster

    model = gaussian(16, 4).set_params(n_jobs=1)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    print("An EM iteration, in ms: on one local thread, and on two workers with one thread each.")
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster):
        for n_partitions, size in (2, 500), (8, 500), (32, 500), (2, 100_000), (2, 400_000), (2, 1_500_000):
            local = [each for seed in range(n_partitions) for each in draw_sequences(model, size, seed)]
            spread = [delayed(partial(draw_sequences, model, size))(seed) for seed in range(n_partitions)]
            times = [iteration_time(model, X, 5 if size > 500 else 9) for X in (local, spread)]
            print(f"{n_partitions:3} partitions of {size:9,} steps", *(f"{1e3 * t:8.1f}" for t in times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["families", "varying", "sparse", "librosa", "statsmodels", "dask"])
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    if arguments.what != "statsmodels":
        globals()[f"time_{arguments.what}"]()
    elif arguments.data is None:
        parser.error("statsmodels needs --data")
    else:
        time_statsmodels(arguments.data)
