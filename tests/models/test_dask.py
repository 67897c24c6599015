"""Fitting and asking on a cluster of worker processes, which these tests start on loopback."""

import copy
import logging
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import hmmc
from hmmc.emissions import Categorical, Gaussian, NegativeBinomial

dask = pytest.importorskip("dask")
bags = pytest.importorskip("dask.bag")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("dask"))}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            silence_logs=logging.CRITICAL,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **loopback,
        ) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


def start(**options):
    model = hmmc.GaussianHMM(3, "full", **{"init_params": ""} | options)
    model.startprob_, model.transmat_ = np.full(3, 1 / 3), 0.7 * np.eye(3) + 0.1
    model.means_, model.covars_ = np.array([[-2.0, 0], [0, 1], [2, 0]]), np.tile(np.eye(2), (3, 1, 1))
    return model


@pytest.fixture(scope="module")
def sequences():
    parts = [1.3 * start().sample(20 + 37 * seed, random_state=seed)[0] for seed in range(16)]
    parts[3][5], parts[9][2, 0] = np.nan, np.nan
    return parts


def assert_same_fit(ours, theirs):
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-12)
    for name in "startprob_", "transmat_", *theirs._family().letters:
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-8, atol=1e-10)


def test_a_fit_equals_the_local_one(client, sequences):
    bag, local = bags.from_sequence(sequences, npartitions=4), start().fit(sequences)
    assert_same_fit(start().fit(bag), local)
    delayed = [dask.delayed(list)(part) for part in (sequences[:5], [], sequences[5:15])]
    assert_same_fit(start().fit([*delayed, dask.delayed(np.copy)(sequences[15])]), local)
    assert_same_fit(start().partial_fit(bag), start().partial_fit(sequences))


def test_answers_equal_the_local_ones_and_wait_to_be_asked(client, sequences):
    model, bag = start(), bags.from_sequence(sequences, npartitions=3)
    assert_allclose(
        [model.score(bag), model.aic(bag), model.bic(bag)],
        [f(sequences) for f in (model.score, model.aic, model.bic)],
    )
    assert_allclose(model.score_sequences(bag).compute(), model.score_sequences(sequences))
    assert_allclose(np.vstack(model.predict_proba(bag).compute()), model.predict_proba(sequences), atol=1e-12)
    paths, expected = model.predict(bag), [model.predict(sequence).tolist() for sequence in sequences]
    model.means_ += 9
    assert [path.tolist() for path in paths.compute()] == expected
    doomed = model.predict(bag.map(lambda sequence: sequence + np.inf))
    with pytest.raises(ValueError, match=r"partition \d: row 0 of X holds an infinity"):
        doomed.compute()


def test_the_default_restarts_reach_the_local_optimum(client, sequences):
    local = hmmc.GaussianHMM(3, random_state=0).fit(sequences)
    spread = hmmc.GaussianHMM(3, random_state=0).fit(bags.from_sequence(sequences, npartitions=4))
    assert spread.score(sequences) == pytest.approx(local.score(sequences), abs=0.01)


def test_a_worker_is_killed_in_mid_fit(client, sequences):
    def busiest():
        held = client.has_what()
        return client.run(os.getpid)[max(held, key=lambda worker: len(held[worker]))]

    class Killer(hmmc.ConvergenceMonitor):
        def report(self, log_prob):
            super().report(log_prob)
            if self.iter == 3:
                killed.append(busiest())
                os.kill(killed[0], signal.SIGKILL)

    killed, model = [], start()
    model.monitor_ = Killer(1e-4, 1000)
    model.fit(bags.from_sequence(sequences, npartitions=4))
    assert killed[0] not in client.run(os.getpid).values()
    assert_same_fit(model, start(tol=1e-4).fit(sequences))


@pytest.fixture
def in_process():
    with dask.config.set(scheduler="synchronous"):
        yield


def test_each_partition_is_loaded_once(in_process, sequences):
    loads = []

    def load(number):
        loads.append(number)
        return sequences[number::2]

    assert start().fit([dask.delayed(load)(number) for number in range(2)]).monitor_.iter > 2
    assert sorted(loads) == [0, 1]


def test_a_symbol_that_the_sample_misses_is_learnt(in_process):
    rng = np.random.default_rng(0)
    codes = [np.repeat(rng.integers(2, size=100), 10) + rng.integers(2, size=1000) for _ in range(40)]
    codes[17][500] = 6
    for symbols in codes, [list(np.array(list("gfedcba"))[sequence]) for sequence in codes]:
        spread = hmmc.CategoricalHMM(2, random_state=0).fit(bags.from_sequence(symbols, npartitions=8))
        local = hmmc.CategoricalHMM(2, random_state=0).fit(symbols)
        assert spread.emissionprob_.shape == local.emissionprob_.shape
        assert spread.score(symbols) == pytest.approx(local.score(symbols), abs=0.05)


def test_a_regime_that_the_sample_misses_is_found(in_process):
    rng = np.random.default_rng(0)
    levels = np.repeat(3.0 * rng.integers(2, size=(400, 25)), 20, axis=1)
    levels[123, 100:300] = 9
    X = rng.normal(levels)
    partitions = [dask.delayed(part[..., None]) for part in np.split(X, 4)]
    for model in hmmc.GaussianHMM(3, random_state=0), hmmc.HMM(3, {0: Gaussian()}, random_state=0):
        path = model.fit(partitions).predict(X[123])
        assert (path[100:300] == 2).mean() > 0.97 > 0.03 > (path[300:] == 2).mean()


@pytest.mark.parametrize(
    "model",
    [
        hmmc.HMM(2, {"a": NegativeBinomial(), "b": Categorical()}, stationary=True),
        hmmc.AutoregressiveHMM(2, 2, left_to_right=True, end_state=True),
    ],
)
def test_other_models_fit_as_they_do_locally(in_process, model):
    rng = np.random.default_rng(0)
    frames = [
        pd.DataFrame(
            rng.negative_binomial(4, np.repeat([[0.8, 0.9], [0.1, 0.6]], 40, axis=0)), columns=["a", "b"]
        )
        for _ in range(6)
    ]
    partitions = [dask.delayed(frames[first::3], traverse=False) for first in range(3)]
    model.set_params(random_state=0, tol=1).fit(partitions).set_params(init_params="", tol=1e-6)
    assert_same_fit(copy.deepcopy(model).fit(partitions), model.fit(frames))


def test_bad_collections_are_named_and_change_nothing(in_process, sequences):
    model, bag = start(), bags.from_sequence(sequences, npartitions=4)
    for call, message in [
        (lambda: model.fit(bag, lengths=[1]), "lengths cannot be given"),
        (lambda: model.score(bag, covariates=[1]), "covariates cannot be given"),
        (lambda: model.decode_top(bag, 2), "compute it"),
        (lambda: model.fit(bag.filter(lambda _: False)), "no observations"),
        (lambda: model.score(bag.filter(lambda _: False)), "no observations"),
        (lambda: model.fit(bags.from_sequence([1.0, 2.0])), "single observations"),
        (
            lambda: model.fit(bags.from_sequence([*sequences, np.full((2, 2), np.inf)], 16)),
            "partition 1: row 0",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_allclose(model.means_, start().means_, rtol=0)


def test_dask_is_not_imported_until_it_is_used():
    code = "import sys, hmmc; hmmc.PoissonHMM(1).fit([1, 2]).score([1]); print('dask' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
