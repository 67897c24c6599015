"""Python threads for kernels that release the GIL. OpenMP would hang in a forked child."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from numbers import Integral

MAX_THREADS = 64

_pool: ThreadPoolExecutor


def _renew_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_THREADS - 1, thread_name_prefix="hmmc")


_renew_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_pool)


def check_n_jobs(n_jobs: object) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")


def thread_count(n_jobs: int | None) -> int:
    """Threads to use. None means every core, within the limit that joblib gives its workers."""
    check_n_jobs(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        n_jobs = min(cores, int(limit)) if limit.isdecimal() else cores
    elif n_jobs < 0:
        n_jobs = cores + 1 + n_jobs
    return max(1, min(int(n_jobs), MAX_THREADS))


def share(work: Callable[[], object], n_threads: int, stop: Callable[[], object] = lambda: None) -> None:
    """Call `work` on up to `n_threads` threads, this one among them.

    `work` takes tasks from a common queue until none is left, so one call alone completes the job.
    If this thread raises, as on Ctrl-C, `stop` is called to make the others return early.
    """
    helpers: list[Future[object]] = []
    try:
        with suppress(RuntimeError):  # no new threads: at interpreter exit, or at a system limit
            for _ in range(n_threads - 1):
                helpers.append(_pool.submit(work))
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException:
        stop()
        wait([helper for helper in helpers if not helper.cancel()])
        raise
