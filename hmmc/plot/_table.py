"""A table of probabilities with a row for each state, as shaded cells."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from hmmc.plot._style import INK, LITERAL, axes_or_new, label_columns, size_in_inches

MAX_LABELS = 40


def as_short_probability(probability: float) -> str:
    """Two decimals, which say 0 or 1 only if that is so."""
    if probability in (0, 1):
        return f"{probability:.0f}"
    if not 0.005 <= probability < 0.995:
        return "<.01" if probability < 0.5 else ">.99"
    return f"{probability:.2f}"[1:]


def draw_table(ax: Axes | None, table: np.ndarray, rows: Sequence[str], columns: Sequence[str]) -> Axes:
    """Rows or columns that are too many to name are numbered instead."""
    height, width = np.minimum(table.shape, MAX_LABELS)
    ax = axes_or_new(ax, (max(6, 2.5 + 0.22 * width), max(3.5, 1.6 + 0.2 * height)))
    image = ax.imshow(table, cmap="Blues", vmin=0, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="probability")
    if len(rows) <= MAX_LABELS:
        ax.set_yticks(range(len(rows)), rows, **LITERAL)
    if len(columns) <= MAX_LABELS:
        label_columns(ax, columns)
    cell_inches = size_in_inches(ax) / table.shape[::-1]
    if (cell_inches > (0.3, 0.15)).all():
        for (row, column), probability in np.ndenumerate(table):
            color = "white" if probability > 0.6 * table.max() else INK
            ax.text(column, row, as_short_probability(probability), c=color, ha="center", va="center", size=8)
    return ax
