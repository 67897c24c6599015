"""What the pictures share: colours, new axes, legends, and text that is never read as mathematics."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from hmmc._arguments import check_integer

# Seven of Okabe and Ito's colours for colour-blind readers, a grey, and four of Paul Tol's.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442"),
    "#666666",
    *("#332288", "#882255", "#999933", "#44AA99"),
)
MAX_LABELLED = 10**6
INK, FAINT = "#222222", "#BBBBBB"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$" is a tag and a word

Names = Iterable[Any] | None


def state_color(state: int) -> str:
    """The colour that a state has in every picture, for drawings of your own.

    There are twelve, and then they repeat.

    Examples
    --------
    >>> state_color(0)
    '#0072B2'
    """
    return PALETTE[check_integer(state, "state", 0) % len(PALETTE)]


def state_colors(n_states: int, strength: float = 1) -> np.ndarray:
    """A row of red, green and blue for each state; paler for a `strength` below 1."""
    colors = np.array([to_rgb(color) for color in PALETTE])[np.arange(n_states) % len(PALETTE)]
    return 1 - strength * (1 - colors)


def axes_or_new(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only now, so that drawing on given axes needs no backend

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}")
    return ax


def size_in_inches(ax: Axes) -> np.ndarray:
    return np.divide(ax.bbox.size, ax.figure.dpi)


def as_label(value: Any, limit: int = 24) -> str:
    """A short, visible form of a name or a symbol."""
    text = "␣" if str(value) == " " else str(value)
    if not (text.strip() and text.isprintable()):
        text = repr(text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def state_labels(names: Names, n_states: int, prefix: str = "state ") -> list[str]:
    if n_states > MAX_LABELLED:
        raise ValueError(f"{n_states:,} states are too many to draw; the limit is {MAX_LABELLED:,}")
    if names is None:
        return [f"{prefix}{state}" for state in range(n_states)]
    labels = [as_label(name) for name in names]
    if len(labels) != n_states:
        raise ValueError(f"state_names must name each of the {n_states} states, but has {len(labels)} names")
    return labels


def label_columns(ax: Axes, labels: Sequence[str]) -> None:
    """Put labels at 0, 1, 2 and so on, slanted if they would run into each other."""
    room = size_in_inches(ax)[0] / len(labels)
    crowded = 0.085 * (len(labels) > 1) * max(map(len, labels)) > max(room, 0.2)
    slant: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(range(len(labels)), labels, **slant, **LITERAL)


def state_legend(
    ax: Axes, labels: Sequence[str], colors: np.ndarray, others: Sequence[tuple[Artist, str]] = ()
) -> None:
    """A legend to the right of the axes. States that share a colour share an entry."""
    entries = list(others)
    for state, color in enumerate(colors[: len(PALETTE)]):
        sharing = labels[state :: len(PALETTE)]
        entries.append((Patch(color=color), ", ".join(sharing[:2]) + ", …" * (len(sharing) > 2)))
    # Labels are set afterwards, since matplotlib leaves out any that begins with an underscore.
    legend = ax.legend(
        [handle for handle, _ in entries],
        [" "] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=1 + (len(entries) > 8),
        frameon=False,
        fontsize="small",
        borderaxespad=0.3,
    )
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)
    figure: Any = ax.figure.figure
    if figure.get_layout_engine() is None:  # nothing else will make room for it
        box = ax.get_position(original=True)
        share = min(legend.get_window_extent().width / figure.bbox.width / box.width, 0.5)
        ax.set_position(box.shrunk(1 - share, 1))
        ax.set_in_layout(True)
