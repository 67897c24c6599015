"""Checks of the settings that the text models share."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        allowed = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {allowed}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, below: float) -> float:
    if not isinstance(value, (float, Real)) or not 0 <= float(value) < below:
        raise ValueError(f"{name} must be a number that is at least 0 and below {below}, not {value!r}")
    return float(value)


def check_texts(name: str, texts: Any) -> list[str]:
    """One string or many, as a list."""
    single = isinstance(texts, (str, bytes)) or not isinstance(texts, Iterable)
    listed = [texts] if single else list(texts)
    for text in listed:
        if not isinstance(text, str):
            raise TypeError(f"{name} must be a string or a list of strings, but holds {text!r:.60}")
    return listed
