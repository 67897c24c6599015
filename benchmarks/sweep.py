"""Time every public operation on random shapes, beside the fastest peer and the machine's limit.

It needs the `bench` extra and a C compiler. Each area is a file sweep_AREA.py whose `draw(rng)` yields the
cells of one shape.
"""

import argparse
import csv
import importlib
import logging
import os
import subprocess
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL, byref, c_double, c_long
from pathlib import Path

for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they slow the peers' BLAS
    os.environ.pop(name, None)

import numpy as np  # noqa: E402

AREAS = sorted(path.stem.removeprefix("sweep_") for path in Path(__file__).parent.glob("sweep_*.py"))
SHORT_CALL = 50e-6  # seconds; a peer this quick need only be matched


def best_seconds(call, budget):
    times = []
    while len(times) < 2 or sum(times) < budget:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def measure_machine():
    """Multiply-adds a second in registers, and bytes a second in a long sum, on all cores."""
    with tempfile.TemporaryDirectory() as folder:
        flags = "-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"
        subprocess.run(
            ["cc", *flags, Path(__file__).with_name("peak.c"), "-o", f"{folder}/peak.so"], check=True
        )
        multiply_add = CDLL(f"{folder}/peak.so").multiply_add
    multiply_add.restype, cores, long = c_double, os.cpu_count(), np.ones(2**25)

    def work(_):
        return multiply_add(c_long(10**7), c_double(0.5), byref(c_double()))

    with ThreadPoolExecutor(cores) as pool:
        peak = cores * work(0) / best_seconds(lambda: list(pool.map(work, range(cores))), 0.5)
    return peak, long.nbytes / best_seconds(lambda: long @ long, 0.2)


def time_cell(cell, peak, bandwidth, budget):
    ours = best_seconds(cell.ours, budget)
    times = {name: best_seconds(call, budget) / cell.peer_share for name, call in cell.peers.items()}
    time.sleep(0.02 * bool(times))  # a peer's threads spin for a while
    ours = min(ours, best_seconds(cell.ours, budget))
    peer = min(times, key=times.get, default="")
    limit = max(cell.multiply_adds / peak, cell.bytes_moved / bandwidth)
    return {
        "shape": cell.shape,
        "operation": cell.operation,
        "hmmc µs": round(ours * 1e6, 1),
        "fastest peer": peer,
        "ratio": round(times[peer] / ours, 2) if peer else "",
        "floor": (1 if times[peer] < SHORT_CALL else 2.5) if peer else "",
        "% of limit": round(100 * limit / ours) if limit else "",
    }


def show(row):
    print("{:10} {:66} {:14} {:>11} {:12} {:>8} {:>4} {:>4}".format(*row.values()), flush=True)


def summarise(rows):
    raced = [row for row in rows if row["fastest peer"]]
    print("\nThe ten cells nearest their floors:")
    for row in sorted(raced, key=lambda row: row["ratio"] / row["floor"])[:10]:
        show(row)
    groups = {}
    for row in raced:  # sampling's ratios are so high that they would flatter the rest
        for group in ["sampling"] if row["operation"] == "sample" else [row["area"], "all but sampling"]:
            groups.setdefault(group, []).append(row)
    for area, own in groups.items():
        mean = np.exp(np.mean(np.log([row["ratio"] for row in own])))
        under = sum(row["ratio"] < row["floor"] for row in own)
        print(f"{area}: geometric mean {mean:.1f} over {len(own)} cells, {under} under their floor")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=", ".join(AREAS))
    parser.add_argument("--seed", type=int, default=0, help="of the first shape; the others count on from it")
    parser.add_argument("--shapes", type=int, default=20, help="in each area")
    parser.add_argument("--budget", type=float, default=0.05, help="seconds of calls behind each time")
    parser.add_argument("--csv", help="also write the table to this file")
    args = parser.parse_args()
    if unknown := set(args.areas) - set(AREAS):
        parser.error(f"there is no area {unknown.pop()!r}")
    warnings.filterwarnings("ignore")
    logging.disable(logging.WARNING)

    peak, bandwidth = measure_machine()
    print(f"Limits: {peak / 1e9:.0f} multiply-adds and {bandwidth / 1e9:.0f} bytes a nanosecond")
    rows = []
    for area in args.areas:
        draw = importlib.import_module(f"sweep_{area}").draw
        for seed in range(args.seed, args.seed + args.shapes):
            for cell in draw(np.random.default_rng(seed)):
                cell.shape = f"{seed}: {cell.shape}"
                rows.append({"area": area} | time_cell(cell, peak, bandwidth, args.budget))
                show(rows[-1])
    summarise(rows)
    if args.csv:
        with open(args.csv, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)


if __name__ == "__main__":
    main()
