"""A request that cannot fit in memory fails at once, and says why."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import hmmc
from hmmc import _memory
from hmmc.grid import rocky_world

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="the limit is read only on Linux")

ROWS = np.random.default_rng(0).normal(size=(32000, 1))


def with_chain(model, **emissions):
    n = model.n_components
    vars(model).update(startprob_=np.full(n, 1 / n), transmat_=np.full((n, n), 1 / n), **emissions)
    return model


def chain(n_states, n_symbols=2):
    table = np.full((n_states, n_symbols), 1 / n_symbols)
    return with_chain(hmmc.CategoricalHMM(n_states), emissionprob_=table)


def gaussians(dims):
    return with_chain(hmmc.GaussianHMM(1), means_=np.zeros((1, dims)), covars_=np.ones((1, dims)))


def zeros(n):
    return np.zeros(n, np.uint8)


# What each error must say. Each request needs more than 2 GB, often in parts that would each be granted.
REQUESTS = {
    "an array .* 8.0 GB": lambda: chain(100).predict_proba(zeros(10**7)),
    "an array .* 4.0 GB": lambda: chain(50).filter_proba(zeros(10**7)),
    "an array .* 2.4 GB": lambda: chain(2).predict(zeros(3 * 10**8)),
    "200,000,000 samples": lambda: chain(2).sample(2 * 10**8),
    "9,007,199,254,740,992 samples": lambda: chain(2).sample(2**53),
    "1,000,000 samples": lambda: gaussians(1000).sample(10**6),
    "4,503,599,627,370,496 paths of 4,096 steps": lambda: chain(2).sample_paths(zeros(4096), 2**52),
    "a horizon of 100,000,000": lambda: chain(2).forecast([0], 10**8),
    "150,000 draws at each of 1,000 steps": lambda: chain(2).forecast([0], 1000).sample(150_000),
    "1,000,000 draws": lambda: hmmc.AutoregressiveHMM(1).fit(ROWS).forecast(ROWS, 1000).sample(10**6),
    "the best 1,000,000 paths": lambda: chain(4).decode_top(zeros(10**4), 10**6),
    "fitting 6,000 states from 24 starts": lambda: hmmc.GaussianHMM(6000).fit(ROWS),
    "fitting 1,099,511,627,776 states": lambda: hmmc.PoissonHMM(2**40).fit(zeros(9)),
    "from 10,000,000,000 starts": lambda: hmmc.GaussianHMM(2, n_init=10**10).fit(ROWS),
    "fitting 8 states from 48 starts": lambda: hmmc.CategoricalHMM(8, n_features=10**6).fit([0, 1]),
    "covariances of 8,000 columns": lambda: hmmc.GaussianHMM(2, "full").fit(ROWS.reshape(4, 8000)),
    "smoothing 400 steps": lambda: rocky_world((1000, 1000)).smooth("U" * 400, [0] * 400),
}


@pytest.fixture
def two_gigabytes(monkeypatch):
    monkeypatch.setattr(_memory, "memory_limit", lambda: 2 * 10**9)


@pytest.mark.parametrize("words", REQUESTS)
def test_a_request_is_refused_before_it_takes_much(two_gigabytes, words):
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=f"{words}.* can have 2.0 GB"):
            REQUESTS[words]()
        assert tracemalloc.get_traced_memory()[1] < 4e8
    finally:
        tracemalloc.stop()


def test_requests_that_only_look_large(two_gigabytes):
    assert len(chain(2).decode_top([0, 1, 0], 10**12)[0]) == 8
    assert chain(2, 10**5).sample(10**4)[0].shape == (10**4, 1)


@linux_only
@pytest.mark.parametrize(("container", "limit"), [("max\n", 3072), ("1000\n", 2024), (None, 3072)])
def test_the_limit_is_memory_and_swap_within_any_container(tmp_path, monkeypatch, container, limit):
    (tmp_path / "meminfo").write_text(
        "MemTotal:  2 kB\nMemFree:  1 kB\nSwapTotal:  1 kB\nHugePages_Free:  0\n"
    )
    if container:
        (tmp_path / "memory.max").write_text(container)
    monkeypatch.setattr(_memory, "MEMINFO", tmp_path / "meminfo")
    monkeypatch.setattr(_memory, "CONTAINER_LIMITS", [tmp_path / "memory.max"])
    assert _memory._machine_limit.__wrapped__() == limit


@linux_only
def test_this_machine_has_a_limit():
    with pytest.raises(MemoryError, match="fitting 1,000,000 states"):
        hmmc.GaussianHMM(10**6).fit(ROWS)


# With ever more room, an allocation fails at each stage of a call in turn, until none does.
CAPPED = """
import resource
import numpy as np
from hmmc import inference
from hmmc._memory import memory_limit
from hmmc.grid import rocky_world

def smooth():
    return inference.smooth(start, transmat, logs, n_jobs=2)[0]

def locate():
    return rocky_world((500, 500), random_state=0, n_jobs=2).decode("URD", [0, 1, 1]).tolist()

rng, hard = np.random.default_rng(0), resource.getrlimit(resource.RLIMIT_AS)[1]
start, transmat, logs = np.full(600, 1 / 600), rng.dirichlet(np.ones(600), 600), rng.normal(size=(500, 600))
for call in smooth, locate:
    expected, answer, failures = call(), None, 0
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    while answer is None:
        resource.setrlimit(resource.RLIMIT_AS, (cap := used + failures * 2**19, hard))
        try:
            answer = call()
        except MemoryError:
            failures += 1
    assert failures and answer == expected and memory_limit() == cap
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
"""


@linux_only
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="AddressSanitizer cannot run under a cap")
def test_under_a_cap_on_the_address_space():
    fresh_memory = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, env=fresh_memory, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
