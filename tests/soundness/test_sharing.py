"""One model gives the same bits in several threads, in a forked child and in joblib's workers."""

import multiprocessing
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from joblib.externals.loky import get_reusable_executor
from soundness.subjects import fingerprint, fingerprints, make_subjects


@pytest.fixture(scope="module")
def pickled():
    return make_subjects()


@pytest.fixture(scope="module")
def expected(pickled):
    return fingerprints(pickle.loads(pickled))


def test_several_threads(pickled, expected):
    together = threading.Barrier(3, timeout=300)

    def ask_together(pair):
        together.wait()
        return fingerprint(*pair)

    with ThreadPoolExecutor(3) as pool:
        for pair, alone in zip(pickle.loads(pickled), expected, strict=True):
            assert list(pool.map(ask_together, [pair] * 3)) == [alone] * 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_child_forked_while_threads_are_at_work(pickled, expected):
    subjects, forked, context = pickle.loads(pickled), threading.Event(), multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(fingerprints(subjects)), daemon=True)
    working = threading.Event()

    def keep_busy():
        robot, seen = subjects[-1][0], set()
        while not forked.is_set():
            seen.add(robot.smooth("UL", [0, 1]).tobytes())
            working.set()
        return seen

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        working.wait(300)
        child.start()
        forked.set()
    sender.close()
    assert len(busy.result()) == 1
    assert receiver.poll(300), "the child hangs"
    assert receiver.recv() == expected
    child.join()


def test_joblib_workers_whose_arrays_are_read_only(pickled, expected):
    jobs = (joblib.delayed(fingerprint)(*pair) for pair in pickle.loads(pickled))
    try:
        assert joblib.Parallel(2, max_nbytes=0)(jobs) == expected
    finally:
        get_reusable_executor(reuse=True).shutdown()
