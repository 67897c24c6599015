"""How a fit went, and how models of different sizes compare."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hmmc._arguments import check_choice
from hmmc._selection import Selection
from hmmc.plot._models import as_estimator
from hmmc.plot._style import INK, axes_or_new

CRITERIA = {"bic": ("BIC", "o-"), "aic": ("AIC", "s--"), "heldout": ("held-out log-likelihood", "o-")}


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the log-likelihood at each iteration of the run of EM that gave a model its parameters.

    After a search among many starts, that run begins where the search left off. For a
    :class:`~hmmc.text.CharacterModel` it draws the held-out learning curve.

    Parameters
    ----------
    model : estimator
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    model, _ = as_estimator(model)
    if not (history := model.monitor_.history):
        raise ValueError("this model has no record of a fit: its parameters were set by hand")
    curve, meaning = np.column_stack([np.arange(len(history)), history]), "log-likelihood"
    if len(getattr(model, "learning_curve_", ())):
        curve, meaning = model.learning_curve_, "held-out log-likelihood a character"
    ax = axes_or_new(ax, (6, 3.5))
    ax.plot(*curve.T, color=INK, marker="." if len(curve) <= 60 else "")
    _label(ax, "iteration", meaning)
    return ax


def selection(result: Selection, *, criterion: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a criterion against the number of states, with a ring around the best.

    Parameters
    ----------
    result : hmmc.Selection
        From :func:`hmmc.select_model`.
    criterion : {"bic", "aic", "heldout"}, optional
        By default, the held-out likelihood if the table has it, and otherwise both BIC and AIC.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(result, Selection):
        raise ValueError(f"result must come from hmmc.select_model, and not be a {type(result).__name__}")
    table = result.table
    if criterion is not None:
        check_choice(criterion, "criterion", [name for name in CRITERIA if name in table])
    names = [criterion] if criterion else ["heldout"] if "heldout" in table else ["bic", "aic"]
    order = np.argsort(table["n_components"])
    ax, sizes = axes_or_new(ax, (6, 3.5)), table["n_components"][order]
    for name, color in zip(names, (INK, "#888888"), strict=False):
        (label, style), values = CRITERIA[name], table[name][order]
        best = values.argmax() if name == "heldout" else values.argmin()
        ax.plot(sizes, values, style, color=color, markersize=4, label=f"{label}: best with {sizes[best]}")
        ax.plot(sizes[best], values[best], "o", color=color, markersize=12, fillstyle="none")
    ax.margins(y=0.1)
    ax.legend(frameon=False)
    _label(ax, "number of states", " and ".join(CRITERIA[name][0] for name in names))
    return ax


def _label(ax: Axes, across: str, up: str) -> None:
    ax.set(xlabel=across, ylabel=up)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="y", useOffset=False)
