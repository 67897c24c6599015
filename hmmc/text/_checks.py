"""Checks of arguments, beyond those of the estimators."""

from collections.abc import Iterable
from numbers import Real
from typing import Any


def check_number(value: Any, name: str, below: float) -> float:
    try:
        if isinstance(value, (float, Real)) and 0 <= float(value) < below:
            return float(value)
    except OverflowError:
        pass
    raise ValueError(f"{name} must be a number that is at least 0 and below {below}, not {value!r:.60}")


def check_texts(texts: Any, name: str) -> list[str]:
    """One string or many, as a list."""
    if hasattr(texts, "columns"):  # iterating would give the column names
        raise TypeError(f"{name} must be a string or a list of strings: pass one column of the table")
    single = isinstance(texts, (str, bytes, dict)) or not isinstance(texts, Iterable)
    listed = [texts] if single else list(texts)
    for text in listed:
        if not isinstance(text, str):
            raise TypeError(f"{name} must be a string or a list of strings, but holds {text!r:.60}")
    return listed
