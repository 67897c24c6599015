import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from chains import transitions_of_kind

from hmmc import inference

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def problem(n_states=5, n_steps=120_000):
    rng = np.random.default_rng(0)
    start, transmat = np.full(n_states, 1 / n_states), transitions_of_kind(rng, "sticky", n_states)
    return start, transmat, 2 * rng.normal(size=(n_steps, n_states))


def all_bits(arguments, n_jobs):
    functions = inference.filter, inference.smooth, inference.viterbi
    results = [part for function in functions for part in function(*arguments, n_jobs=n_jobs)]
    return [
        np.asarray(part).tobytes() for part in [*results, inference.log_likelihood(*arguments, n_jobs=n_jobs)]
    ]


@pytest.mark.parametrize("lengths", [None, [60_000, *[20] * 3000]])
def test_the_same_bits_at_any_thread_count(lengths):
    arguments = *problem(), lengths
    expected = all_bits(arguments, 1)
    for n_jobs in 2, 3, 7, -1, None:
        assert all_bits(arguments, n_jobs) == expected


def test_calls_from_several_threads():
    arguments = problem()
    expected = all_bits(arguments, 1)
    with ThreadPoolExecutor(4) as pool:
        assert all(bits == expected for bits in pool.map(lambda _: all_bits(arguments, 2), range(8)))


def test_denormals_work_again_after_a_call():
    inference.smooth(*problem())
    assert np.float64(1e-308) / 100 * 100 > 0


FORKS = """
import os, sys
import numpy as np
from hmmc import inference
arguments = [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], np.random.default_rng(0).normal(size=(500_000, 2))
expected = inference.log_likelihood(*arguments, n_jobs=2)
if os.fork() == 0:
    os._exit(int(inference.log_likelihood(*arguments, n_jobs=2) != expected))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]) or "sklearn" in sys.modules)
"""


@posix_only
def test_a_forked_child_and_no_import_of_scikit_learn():
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", FORKS], timeout=120).returncode == 0


# Left alone, this would take hours.
INTERRUPTED = """
import signal, sys
import numpy as np
import hmmc
model = hmmc.CategoricalHMM(2000, n_jobs=int(sys.argv[1]))
model.startprob_, model.transmat_ = np.full(2000, 1 / 2000), np.full((2000, 2000), 1 / 2000)
model.emissionprob_ = np.full((2000, 2), 0.5)
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.7)
    model.score(np.zeros(10**8, np.uint8))
except KeyboardInterrupt:
    print(model.score([0]))
"""


@posix_only
@pytest.mark.parametrize("n_jobs", ["1", "2"])
def test_an_interrupt_stops_a_long_call(n_jobs):
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, n_jobs], capture_output=True, timeout=120)
    assert float(done.stdout) == pytest.approx(np.log(0.5))
