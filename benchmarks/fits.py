"""How often default fits find the best optimum, and how long fits, samples and streams take.

    python benchmarks/fits.py optima --data DIR [--seeds 100]
    python benchmarks/fits.py planted [--seeds 100]
    python benchmarks/fits.py time --data DIR [--only NAME]
    python benchmarks/fits.py families

DIR holds the public series that docs/benchmarks_fits.rst lists.
"""

import argparse
import contextlib
import copy
import csv
import logging
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import hmmc

KINDS = ("diag", "full", "tied", "spherical", "mixture", "poisson", "multinomial", "categorical")


class Case(NamedTuple):
    name: str
    estimator: str
    settings: dict[str, Any]
    X: np.ndarray
    best: float  # the log-likelihood to reach
    slack: float

    def model(self, library: Any, seed: int, **options: Any) -> Any:
        return getattr(library, self.estimator)(**self.settings, random_state=seed, **options)

    def is_solved_by(self, model: Any) -> bool:
        return model.score(self.X) > self.best - self.slack


def real_cases(data: Path) -> Iterator[Case]:
    def column(file: str, name: str) -> np.ndarray:
        with open(data / "series" / file) as lines:
            return np.array([[float(row[name])] for row in csv.DictReader(lines)])

    quakes, waits = column("earthquakes.csv", "count").astype(int), column("geyser.csv", "waiting")
    returns = np.diff(np.log(column("sp500_daily.csv", "Adj Close")), axis=0)
    from_percent = len(returns) * np.log(100)
    genome = "".join((data / "genome/lambda_virus.fa").read_text().splitlines()[1:])
    bits = (data / "toy/binary_sequence.txt").read_text().strip()
    for name, estimator, n_states, X, best in [
        ("earthquakes", "PoissonHMM", 2, quakes, -341.8787),
        ("earthquakes", "PoissonHMM", 3, quakes, -328.5275),
        ("geyser", "GaussianHMM", 2, waits, -1092.3995),
        ("geyser", "GaussianHMM", 3, waits, -1050.3263),
        ("speed", "GaussianHMM", 2, column("speed.csv", "rt"), -88.7306),
        ("sp500", "GaussianHMM", 2, returns, -7131.6536 + from_percent),
        ("sp500", "GaussianHMM", 3, returns, -6900.7383 + from_percent),
        ("lambda", "CategoricalHMM", 2, np.array([["ACGT".index(base)] for base in genome]), -66678.071),
        ("binary", "CategoricalHMM", 4, np.array([[int(bit)] for bit in bits]), -73.014),
    ]:
        yield Case(f"{name}-{n_states}", estimator, {"n_components": n_states}, X, best, 0.05)


def plant_emissions(kind: str, n: int, rng: np.random.Generator) -> tuple[str, dict, dict]:
    """An estimator's name, its settings, and emission parameters for n states."""
    dims = int(rng.integers(2, 6))
    if kind == "poisson":
        rates = 10 ** rng.uniform(0.5, 3, dims)
        shifts = rng.normal(size=(n, dims)) * rng.uniform(1.5, 4) / np.sqrt(rates)
        return "PoissonHMM", {}, {"lambdas_": rates * np.exp(shifts.clip(-2, 2))}
    if kind == "multinomial":
        table = rng.dirichlet(np.ones(dims + 3), n)
        return "MultinomialHMM", {"n_trials": int(rng.integers(5, 40))}, {"emissionprob_": table}
    if kind == "categorical":
        return "CategoricalHMM", {}, {"emissionprob_": rng.dirichlet(np.full(3 * n, 0.2), n)}
    units = 10 ** rng.uniform(-3, 3, 1 if kind == "spherical" else dims)
    shape = (n, 2, dims) if kind == "mixture" else (n, dims)
    means = (rng.normal(size=shape) * rng.uniform(1.5, 4) + rng.normal(size=dims) * 100) * units
    variances = (rng.uniform(0.6, 1.4, shape) * units) ** 2
    if kind == "mixture":
        weights = rng.dirichlet([5, 5], n)
        return "GMMHMM", {"n_mix": 2}, {"means_": means, "covars_": variances, "weights_": weights}
    roots = rng.normal(size=(n, dims, 2 * dims)) * units[:, None] / np.sqrt(2 * dims)
    matrices = roots @ roots.swapaxes(1, 2)
    covars = {"diag": variances, "spherical": variances[:, 0], "full": matrices, "tied": matrices[0]}[kind]
    return "GaussianHMM", {"covariance_type": kind}, {"means_": means, "covars_": covars}


def planted_case(kind: str, seed: int, n: int | None = None, n_steps: int | None = None) -> tuple[Case, Any]:
    """Data from a random model, and that model. The optimum to reach is the one that EM finds from it."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    n = n or int(rng.integers(2, 6 if kind == "mixture" else 11))
    estimator, settings, parameters = plant_emissions(kind, n, rng)
    settings["n_components"] = n
    stay = rng.choice([0.8, 0.9, 0.97] if kind == "categorical" else [0.3, 0.8, 0.9, 0.97])
    truth = getattr(hmmc, estimator)(**settings, init_params="")
    parameters["startprob_"] = np.full(n, 1 / n)
    parameters["transmat_"] = stay * np.eye(n) + (1 - stay) * rng.dirichlet(np.full(n, 2), n)
    for name, value in parameters.items():
        setattr(truth, name, value)
    X, _ = truth.sample(n_steps or n * int(rng.choice([200, 500, 2000])), rng)
    best = copy.deepcopy(truth).fit(X).score(X)
    return Case(f"{kind}-{n}x{len(X)}", estimator, settings, X, best, 1.0), truth


def seconds(call: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def chosen_kinds(options: argparse.Namespace) -> list[str]:
    return [kind for kind in KINDS if kind.startswith(tuple(options.only))]


def optima(options: argparse.Namespace) -> None:
    for case in real_cases(options.data):
        solved = sum(case.is_solved_by(case.model(hmmc, seed).fit(case.X)) for seed in options.seeds)
        print(f"{case.name:16}{solved} of {len(options.seeds)}", flush=True)


def planted(options: argparse.Namespace) -> None:
    for kind in chosen_kinds(options):
        cases = {seed: planted_case(kind, seed)[0] for seed in options.seeds}
        solved = sum(case.is_solved_by(case.model(hmmc, seed).fit(case.X)) for seed, case in cases.items())
        print(f"{kind:16}{solved} of {len(cases)}", flush=True)


def fit_times(options: argparse.Namespace) -> None:
    """Medians over the seeds. hmmlearn runs until it meets the tolerance that our fit met."""
    from hmmlearn import hmm

    print(f"{'':24}{'hmmc ms':>9}{'hmmlearn ms':>13}{'its successes':>15}")
    for case in [*real_cases(options.data), *(planted_case(kind, 0, 5, 2500)[0] for kind in KINDS)]:
        if not case.name.startswith(tuple(options.only)):
            continue
        times, solved = [], 0
        for seed in options.seeds:
            ours = case.model(hmmc, seed)
            own_time = seconds(lambda: ours.fit(case.X), 1)  # noqa: B023
            peer = case.model(hmm, seed, n_iter=1000, tol=ours.monitor_.tol)
            start = time.perf_counter()
            with contextlib.suppress(ValueError):  # some of its runs end in a broken model
                peer.fit(case.X)
            times.append((own_time, time.perf_counter() - start))
            with contextlib.suppress(ValueError):
                solved += case.is_solved_by(peer)
        own_ms, peer_ms = 1e3 * np.median(times, axis=0)
        print(f"{case.name:24}{own_ms:9.1f}{peer_ms:13.1f}{solved:10} of {len(times)}", flush=True)


def speedups(kind: str) -> list[float]:
    """Over hmmlearn's quicker, scaled implementation, on 4 states and 20,000 steps."""
    from hmmlearn import hmm

    case, ours = planted_case(kind, 0, 4, 20_000)
    peer = case.model(hmm, 0, init_params="", n_iter=5, tol=-np.inf, implementation="scaling")
    for name in ours._family().letters | {"startprob_": "s", "transmat_": "t"}:
        setattr(peer, name, vars(ours)[name])
    ours.set_params(n_iter=5, tol=-np.inf)
    calls = [
        lambda model: model.score(case.X),
        lambda model: model.predict_proba(case.X),
        lambda model: model.decode(case.X),
        lambda model: model.fit(case.X),
    ]
    ratios = [seconds(lambda c=call: c(peer), 2) / seconds(lambda c=call: c(ours), 5) for call in calls]
    return [*ratios, seconds(lambda: peer.sample(20_000), 1) / seconds(lambda: ours.sample(20_000), 5)]


def update_time(kind: str) -> float:
    case, model = planted_case(kind, 0, 4, 20_000)
    rows, stream = case.X[:, 0].tolist() if kind == "categorical" else list(case.X), model.stream()
    return seconds(lambda: [stream.update(row) for row in rows]) / len(rows)


def families(options: argparse.Namespace) -> None:
    print(f"{'':12}", *(f"{name:>11}" for name in ("score", "posteriors", "viterbi", "5 EM steps", "sample")))
    for kind in chosen_kinds(options):
        ratios = (f"{ratio:10.0f}x" for ratio in speedups(kind))
        print(f"{kind:12}", *ratios, f"   update {1e6 * update_time(kind):.2f} µs", flush=True)


if __name__ == "__main__":
    jobs = {"optima": optima, "planted": planted, "time": fit_times, "families": families}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    parser.add_argument("--seeds", type=lambda text: range(int(text)), default=range(100))
    parser.add_argument("--only", nargs="+", default=[""], help="the beginnings of the cases' names")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    jobs[arguments.job](arguments)
