"""Draw the table that race.py writes: chart.py RACE_CSV PICTURE."""

import csv
import sys

import numpy as np
from matplotlib.figure import Figure

with open(sys.argv[1], newline="") as file:
    ratios = {(row["workload"], row["operation"]): float(row["ratio"]) for row in csv.DictReader(file)}
workloads, operations = (list(dict.fromkeys(names)) for names in zip(*ratios, strict=True))

figure = Figure(figsize=(8, 3.6), layout="constrained")
ax = figure.subplots()
for i, (operation, colour) in enumerate(
    zip(operations, ["#0072B2", "#56B4E9", "#E69F00", "#009E73"], strict=True)
):
    heights = [ratios[workload, operation] for workload in workloads]
    bars = ax.bar(np.arange(len(workloads)) + (i - 1.5) * 0.21, heights, 0.2, label=operation, color=colour)
    ax.bar_label(
        bars, [f"{height:.0f}" if height >= 10 else f"{height:.1f}" for height in heights], fontsize=7
    )
ax.set_xticks(range(len(workloads)), workloads)
ax.set(xlabel="Workload", ylabel="Times as fast as the fastest peer")
ax.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside upper center", ncols=4, frameon=False)
figure.savefig(sys.argv[2], dpi=130)
