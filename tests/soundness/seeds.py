"""Run a check on many seeds, and report each that fails."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import repeat

BATCH = 500


def failures(check, seeds):
    found = []
    with warnings.catch_warnings(action="error"):
        for seed in seeds:
            try:
                check(seed)
            except Exception as error:
                if len(seeds) == 1:  # for its traceback
                    raise
                found.append(f"seed {seed}: {error!r:.200} {' '.join(getattr(error, '__notes__', ()))}")
    return found


def failures_on_every_core(check, seeds):
    batches, found = [seeds[i : i + BATCH] for i in range(0, len(seeds), BATCH)], []
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = pool.map(failures, repeat(check), batches)
        for batch in batches:
            try:
                found += next(results)
            except BrokenProcessPool:
                return [*found, f"a process died, at seed {batch[0]} or within a few batches of it"]
    return found
