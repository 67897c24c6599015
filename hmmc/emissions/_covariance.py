"""Gaussian covariances: their shapes, the moments that estimate them, and the floor under them.

Whatever their type, they are worked on as variances (..., n_columns) or as matrices
(..., n_columns, n_columns), with one entry for each mean.
"""

from typing import Any

import numpy as np

from hmmc._arguments import check_choice
from hmmc._core.checks import as_floats
from hmmc._core.gaussian import Gaussians
from hmmc._core.gaussian_diagonal import DiagonalGaussians
from hmmc._core.gaussian_full import FullGaussians
from hmmc._core.gaussian_update import flat_matrices, raise_variances
from hmmc._memory import require_memory
from hmmc.emissions._base import Statistics
from hmmc.emissions._clusters import spread_rows

TYPES = ("spherical", "diag", "full", "tied")
LEAST_EIGENVALUE = 1e-10  # of a correlation matrix; far enough from 0 for a factorisation to succeed


def as_matrices(covars: np.ndarray, means: np.ndarray) -> np.ndarray:
    return covars if covars.ndim > means.ndim else covars[..., None] * np.eye(means.shape[-1])


def as_variances(covars: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.diagonal(covars, axis1=-2, axis2=-1) if covars.ndim > means.ndim else covars


def working_form(covars: Any, kind: str, shape: tuple[int, int]) -> np.ndarray:
    """Covariances of one type, given in their own shape or as full matrices, for means of `shape`."""
    array, (n_states, dims) = as_floats(covars, "covars_"), shape
    given, full = array.shape, (n_states, dims, dims)
    if type(kind) is str and ((kind == "diag" and given == shape) or (kind == "full" and given == full)):
        return array
    check_choice(kind, "covariance_type", TYPES)
    if kind == "tied" and given == full[1:]:
        return np.tile(array, (n_states, 1, 1))
    if kind == "spherical" and array.size == n_states and given[:1] == (n_states,):
        return np.tile(array.reshape(n_states, 1), dims)
    if kind in ("spherical", "diag") and given == full:
        variances = np.diagonal(array, axis1=1, axis2=2)
        if np.count_nonzero(array) != np.count_nonzero(variances):
            raise ValueError(f"covars_ must be diagonal when covariance_type is {kind!r}; use 'full'")
        array = variances
    elif given != (full if kind in ("full", "tied") else shape):
        own = {"spherical": (n_states,), "diag": shape, "full": full, "tied": full[1:]}[kind]
        raise ValueError(f"covars_ must have shape {own} when covariance_type is {kind!r}, not {given}")
    if kind == "spherical" and (array[:, 1:] - array[:, :1] != 0).any() and np.isfinite(array).all():
        raise ValueError("covars_ must be the same in every column when covariance_type is 'spherical'")
    if kind == "tied" and (array != array[0]).any() and np.isfinite(array).all():
        raise ValueError("covars_ must be the same in every state when covariance_type is 'tied'")
    return array


def own_form(covars: np.ndarray, kind: str) -> np.ndarray:
    """Covariances in working form, without what their type repeats."""
    return covars[:, 0] if kind == "spherical" else covars[0] if kind == "tied" else covars


def gaussians(means: np.ndarray, covars: np.ndarray, X: Any, full: bool) -> Gaussians:
    if full and means.shape[-1] == 1:
        return DiagonalGaussians(means, covars.repeat(means.size // covars.size).reshape(means.shape), X)
    return (FullGaussians if full else DiagonalGaussians)(means, covars, X)


def moments_of(source: Gaussians, full: bool) -> Statistics:
    moments = source.moments
    if full and isinstance(source, DiagonalGaussians):
        return moments | {"second": moments["second"][..., None]}
    return moments


def from_triangles(packed: np.ndarray, size: int) -> np.ndarray:
    """Symmetric matrices from their lower triangles."""
    steps = np.arange(size)
    larger = np.maximum.outer(steps, steps)
    return packed[..., larger * (larger + 1) // 2 + np.minimum.outer(steps, steps)]


def square(a: np.ndarray, b: np.ndarray, full: bool) -> np.ndarray:
    return a[..., :, None] * b[..., None, :] if full else a * b


def recentred(moments: Statistics, shift: np.ndarray) -> Statistics:
    """The same moments, about means that lie `shift` further on."""
    first, second = moments["first"], moments["second"]
    full = second.ndim > first.ndim
    moved = first - moments["mass"] * shift
    second = second - square(first, shift, full) - square(shift, moved, full)
    return {"mass": moments["mass"], "first": moved, "second": second}


def implied_moments(mass: np.ndarray, covars: np.ndarray) -> Statistics:
    second = covars * (mass[..., None] if covars.ndim > mass.ndim else mass)
    return {"mass": mass, "first": np.zeros_like(mass), "second": second}


def resolution(X: np.ndarray) -> np.ndarray:
    """How close each column's distinct values come, or 1 if it is constant.

    Unlike the column's spread, this stays small when it holds outliers or distant groups.
    """
    values = spread_rows(X, 512).T.copy()
    values.sort()
    gaps = np.full(values.shape, np.inf)
    with np.errstate(invalid="ignore", over="ignore"):
        np.subtract(values[:, 1:], values[:, :-1], out=gaps[:, 1:], where=values[:, 1:] > values[:, :-1])
    gaps.sort()
    found = gaps[np.arange(len(gaps)), gaps.argmax(axis=1) // 10]  # a tenth of the way to the infinities
    for column in (found == np.inf).nonzero()[0]:
        values = np.unique(X[np.isfinite(X[:, column]), column])
        found[column] = np.diff(values).min() if len(values) > 1 else 1
    if not 1e-140 < found.min() <= found.max() < 1e140:
        raise ValueError("X is on a scale whose square is beyond the range of a float; rescale it")
    return found


def _correlations(covars: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    deviations = np.sqrt(np.diagonal(covars, axis1=-2, axis2=-1))
    units = square(deviations, deviations, True)
    return covars / units, units


def is_semidefinite(matrices: np.ndarray) -> bool:
    if not matrices.any():
        return True
    deviations = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    units = square(deviations, deviations, True)
    scaled = matrices / np.where(units > 0, units, 1)
    return bool(np.allclose(scaled, scaled.swapaxes(-1, -2)) and np.linalg.eigvalsh(scaled).min() > -1e-8)


def floored(covars: np.ndarray, least: np.ndarray, kind: str) -> np.ndarray:
    """Covariances with each column's variance at least `least`, and no direction quite flat."""
    full = kind in ("full", "tied")
    covars = raise_variances(covars, least.min().repeat(len(least)) if kind == "spherical" else least, full)
    if full and (flat := flat_matrices(covars, LEAST_EIGENVALUE)):
        matrices = covars.reshape(-1, len(least), len(least))
        correlations, units = _correlations(matrices[flat])
        # Rounding beside an outlier can leave "correlations" so large that they would swamp the lift.
        correlations = correlations.clip(-1, 1)
        values, vectors = np.linalg.eigh(correlations)
        lift = vectors * np.sqrt(np.maximum(LEAST_EIGENVALUE - values, 0))[..., None, :]
        matrices[flat] = (correlations + lift @ lift.swapaxes(-1, -2)) * units
    return covars


def at_floor(covars: np.ndarray, means: np.ndarray, least: np.ndarray) -> np.ndarray:
    """For each mean, whether the floor holds its covariance up."""
    held = (as_variances(covars, means) <= least * 1.001).any(axis=-1)
    if covars.ndim > means.ndim:
        held |= np.linalg.eigvalsh(_correlations(covars)[0])[..., 0] <= 2 * LEAST_EIGENVALUE
    return held


def draw_gaussians(
    means: np.ndarray, covars: np.ndarray, which: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One draw from each of the Gaussians that `which` numbers."""
    draws = rng.standard_normal((len(which), means.shape[1]))
    if covars.ndim == 2:
        draws *= np.sqrt(covars).take(which, axis=0)
    elif draws.size * means.shape[1] < 2000 * len(means):  # too few to repay a product for each Gaussian
        draws = np.einsum("tij,tj->ti", np.linalg.cholesky(covars).take(which, axis=0), draws)
    else:
        order = np.argsort(which.astype(np.min_scalar_type(len(means))), kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(which, minlength=len(means)))[:-1])
        for rows, root in zip(groups, np.linalg.cholesky(covars), strict=True):
            draws[rows] = draws.take(rows, axis=0) @ root.T
    draws += means.take(which, axis=0)
    return draws


def fit_groups(rows: np.ndarray, shares: np.ndarray, full: bool) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of rows under each column of weights."""
    if full:  # a fit holds the old matrices, their factors, the moments and the new matrices
        require_memory(24 * shares.shape[1] * rows.shape[1] ** 2, "covariances of {} columns", rows.shape[1])
    shares = shares / shares.sum(axis=0)
    means = rows[0] + shares.T @ (rows - rows[0])
    with np.errstate(over="ignore", invalid="ignore"):  # `floored` reports it
        gaps = (rows - mean for mean in means)
        if full:
            return means, np.array([gap.T * share @ gap for gap, share in zip(gaps, shares.T, strict=True)])
        return means, np.array([share @ gap**2 for gap, share in zip(gaps, shares.T, strict=True)])
