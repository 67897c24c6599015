"""Time hmmc beside its peers on the same float64 work, in one process.

It needs the `bench` extra. HMMC_ISA=avx2 or HMMC_ISA=baseline picks a build of the kernels.
The exit status is 0 if hmmc meets its speed goal.
"""

import argparse
import csv
import logging
import os
import sys
import time
import warnings

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they slow the peers' BLAS
    os.environ.pop(name, None)

import numpy as np  # noqa: E402
from entrants import PEERS, hmmc_ops  # noqa: E402
from workloads import WORKLOADS, Case  # noqa: E402

OPS = ("score", "posterior", "viterbi", "em_step")
GOAL = 10  # geometric mean, over all cells, of the fastest peer's time over ours


def best_seconds(op, budget=0.4):
    call, repeats = op if isinstance(op, tuple) else (op, 1)
    times = []
    while len(times) < 2 or sum(times[1:]) < budget:  # the first call may compile
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times) / repeats


def check_agreement(case, ours, theirs):
    np.testing.assert_allclose(ours["score"](), theirs["score"](), rtol=1e-9)
    np.testing.assert_allclose(ours["posterior"](), theirs["posterior"](), atol=1e-8)
    np.testing.assert_allclose(ours["viterbi"]()[0], theirs["viterbi"]()[0], rtol=1e-9)
    if case.work.emission == "categorical" or len(case.X) > 100 * case.work.states:  # else floors differ
        fitted = [ops["em_step"][0]().transmat_ for ops in (ours, theirs)]
        np.testing.assert_allclose(*fitted, atol=1e-4)


def race(workload):
    """One row for each operation, in nanoseconds a step. A peer counts only if its score is right."""
    case = Case(WORKLOADS[workload])
    peers = {name: ops for name, make in PEERS.items() if (ops := make(case))}
    truth = peers["hmmlearn"]["score"]()
    for name in list(peers):
        if not np.isclose(float(peers[name]["score"]()), truth, rtol=1e-9):
            print(f"{workload}: {name} is left out, because its score is wrong")
            del peers[name]
    ours, alone = hmmc_ops(case), hmmc_ops(case, n_jobs=1)
    check_agreement(case, ours, peers["hmmlearn"])
    for op in OPS:
        times = {name: best_seconds(ops[op]) for name, ops in peers.items()}
        peer = min(times, key=times.get)
        mine, single = best_seconds(ours[op]), best_seconds(alone[op])
        yield {
            "workload": workload,
            "operation": op,
            "fastest peer": peer,
            "peer ns": round(times[peer] * 1e9 / len(case.X), 1),
            "hmmc ns": round(mine * 1e9 / len(case.X), 1),
            "ratio": round(times[peer] / mine, 2),
            "ratio on one thread": round(times[peer] / single, 2),
            "ratio to hmmlearn": round(times["hmmlearn"] / mine, 1),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--csv", help="also write the table to this file")
    args = parser.parse_args()
    if unknown := set(args.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload {unknown.pop()!r}")
    warnings.filterwarnings("ignore")
    logging.disable(logging.WARNING)

    rows = []
    for workload in args.workloads:
        for row in race(workload):
            if not rows:
                print(*(f"{title:>12}" for title in row))
            print(*(f"{value:>{max(12, len(title))}}" for title, value in row.items()), flush=True)
            rows.append(row)
    if args.csv:
        with open(args.csv, "w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)

    from hmmc._core import ISA

    means = {
        title: np.exp(np.mean(np.log([row[title] for row in rows])))
        for title in rows[0]
        if "ratio" in title.split()
    }
    short = [row for row in rows if row["ratio"] < WORKLOADS[row["workload"]].least_ratio]
    print(f"Geometric means with {ISA}:", ", ".join(f"{title} {mean:.1f}" for title, mean in means.items()))
    print(f"The goal is a ratio of {GOAL}; {len(short)} cells are under their floor.")
    sys.exit(int(bool(short) or means["ratio"] < GOAL))


if __name__ == "__main__":
    main()
