"""How many threads a call may use."""

import os
from numbers import Integral

MAX_THREADS = 64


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
