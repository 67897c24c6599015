"""Checks of arguments that are not data."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from hmmc._core.checks import as_floats

Seed = int | np.random.RandomState | np.random.Generator | None

LARGEST_INTEGER = 2**53  # no array is this long, and no loop would end


def check_integer(value: Any, name: str, least: int, most: float = LARGEST_INTEGER) -> int:
    if type(value) is int and least <= value <= most:
        return value
    if not isinstance(value, (int, np.integer)) or isinstance(value, bool) or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
    if value > most:
        raise ValueError(f"{name} is too large; it must be at most {most}")
    return int(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def as_prior(value: Any, name: str, shape: tuple[int, ...], least: float = 0) -> Any:
    """A number or an array that is finite, at least `least`, and broadcasts to `shape`.

    An array comes back in that shape. One with an entry for each state may leave out the axes that follow.
    """
    if type(value) in (float, int) and least <= value and abs(value) < 1e308:
        return float(value)
    array = as_floats(value, name)
    if not (np.isfinite(array) & (array >= least)).all():
        raise ValueError(f"{name} must be finite" + (f" and at least {least:g}" if least > -np.inf else ""))
    for candidate in array, array.reshape(array.shape + (1,) * (len(shape) - array.ndim)):
        with suppress(ValueError):
            return np.broadcast_to(candidate, shape)
    raise ValueError(f"{name} must be a number or have shape {shape}, not {array.shape}")


def as_generator(seed: Seed) -> np.random.Generator:
    """None draws on NumPy's global state, so that ``np.random.seed`` works as it does in scikit-learn."""
    if seed is None or isinstance(seed, np.random.RandomState):
        return np.random.default_rng((seed or np.random).randint(2**31, size=4))
    if not isinstance(seed, np.random.Generator):
        check_integer(seed, "random_state, if not None or a NumPy generator,", 0, np.inf)
    return np.random.default_rng(seed)
