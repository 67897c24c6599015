"""Gaussian states in a plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from numpy.typing import ArrayLike

from hmmc._arguments import check_integer
from hmmc.emissions import Gaussian, GaussianMixture
from hmmc.plot._models import as_estimator
from hmmc.plot._observations import Observations, column_label, column_position
from hmmc.plot._style import INK, LITERAL, Names, axes_or_new, state_colors, state_labels, state_legend

MAX_POINTS = 5000
LEVELS = (0.5, 0.95)


def ellipses(
    model: Any,
    X: Any = None,
    lengths: ArrayLike | None = None,
    *,
    columns: tuple[Any, Any] = (0, 1),
    path_steps: int = 50,
    state_names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each Gaussian as two ellipses, which hold 50% and 95% of its probability.

    Parameters
    ----------
    model : estimator
        With Gaussian or Gaussian mixture emissions, of two or more columns.
    X : array-like or list, optional
        Observations, to draw in the colours of their decoded states; at most 5,000, evenly spaced.
    lengths : array-like of int, optional
    columns : pair of int or str, default=(0, 1)
        The columns along the two axes.
    path_steps : int, default=50
        How many observations to join by a line, from the start of the first sequence.
    state_names : list of str, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    model, state_names = as_estimator(model, state_names)
    means, covars = _gaussians(model)
    n_columns, names = means.shape[-1], vars(model).get("feature_names_in_")
    if n_columns < 2:
        raise ValueError("ellipses need two columns, and this model has one; hmmc.plot.emissions draws it")
    pair = [column_position(key, names, n_columns) for key in columns] if np.iterable(columns) else []
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"columns must be two different columns, not {columns!r}")
    labels, colors = state_labels(state_names, len(means)), state_colors(len(means))
    path_steps, lines = check_integer(path_steps, "path_steps", 0), []
    path = None if X is None else model.predict(X, lengths)

    ax = axes_or_new(ax, (6.5, 5))
    if path is not None:
        observations = Observations(X, lengths, len(path))
        table, every = observations.columns(), slice(None, None, -(-len(path) // MAX_POINTS))
        x, y = (table[position].values for position in pair)
        ax.scatter(x[every], y[every], s=8, c=colors[path[every]], alpha=0.6, linewidths=0)
        if (n := min(path_steps, observations.bounds[1])) > 1:
            (line,) = ax.plot(x[:n], y[:n], "o-", color=INK, lw=0.6, markersize=4, markevery=[0])
            lines.append((line, f"first {n} steps"))
    for state, component in np.ndindex(means.shape[:2]):
        mean, matrix = means[state, component, pair], covars[state, component][np.ix_(pair, pair)]
        for level in LEVELS:
            outline = _contour(mean, matrix, level)
            ax.add_patch(Polygon(outline, fc=(*colors[state], 0.12), ec=colors[state], lw=1.3))
    ax.autoscale_view()
    for position, axis in zip(pair, (ax.xaxis, ax.yaxis), strict=True):
        axis.set_label_text(column_label(names, position, n_columns), **LITERAL)
    state_legend(ax, labels, colors, lines)
    return ax


def _gaussians(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Means and covariance matrices, by state and then by the component of its mixture."""
    family, parameters = model._family(), model._parameters()
    if not isinstance(family, Gaussian):
        raise ValueError(f"ellipses need Gaussian emissions, not {type(family).__name__}")
    if isinstance(family, GaussianMixture):
        means, covars = parameters["means_"], family._working(parameters)
    else:
        means, covars = parameters["means_"][:, None], parameters["covars_"][:, None]
    return means, covars if covars.ndim == 4 else covars[..., None] * np.eye(means.shape[-1])


def _contour(mean: np.ndarray, covariance: np.ndarray, level: float) -> np.ndarray:
    """Points on the ellipse that holds `level` of the probability."""
    angles, radius = np.linspace(0, 2 * np.pi, 120, endpoint=False), np.sqrt(-2 * np.log1p(-level))
    return (
        mean + radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ np.linalg.cholesky(covariance).T
    )
