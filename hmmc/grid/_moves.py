"""Reading a motion, from offsets or a kernel array.

It is read in two parts. The probabilities are read at every call, so that must be quick. The pattern says
which moves are possible, and is worked through only when it is new.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmc.grid._checks import SUM_TOLERANCE, as_distributions, as_numbers, as_probability
from hmmc.grid._geometry import Offset

MAX_MOVES = 2**16
FLOATS = frozenset([float, np.float64])

Offsets = Mapping[Any, float]
MotionLike = Offsets | Sequence[Offsets] | ArrayLike

# An offset, with the headings from which it is made; None stands for all of them.
Move = tuple[Offset, tuple[int, ...] | None]
# A form, and for a dict its keys; for a kernel its shape and mask; for headings, each key with those it has.
Pattern = tuple[str, Any]
Outline = tuple[Pattern, list[float], float]  # with a positive probability for each move, and their sum


def read_motion(motion: Any, shape: Offset, name: str) -> Outline:
    if type(motion) is np.ndarray:
        return _read_kernel(motion, len(shape), name)
    if type(motion) is dict or isinstance(motion, Mapping):
        return _read_offsets(motion, name)
    if isinstance(motion, list | tuple) and any(isinstance(item, Mapping) for item in motion):
        return _read_headings(motion, shape[-1], name)
    return _read_kernel(motion, len(shape), name)


def moves_of(pattern: Pattern, ndim: int, name: str) -> list[Move]:
    form, parts = pattern
    if form == "kernel":
        shape, mask = parts
        offsets = np.argwhere(np.frombuffer(mask, bool).reshape(shape)) - np.array(shape) // 2
        return [(tuple(offset), None) for offset in offsets.tolist()]
    if form == "offsets":
        return [(_as_offset(key, ndim, name), None) for key in parts]
    return [(_as_offset(key, ndim, name), headings) for key, headings in parts]


def _as_offset(key: Hashable, ndim: int, name: str) -> Offset:
    parts: Any = key if isinstance(key, tuple) else (key,)
    try:
        offset = tuple(map(index, parts))
    except TypeError:
        offset = ()
    if len(offset) != ndim:
        raise ValueError(f"each offset of {name} must be {ndim} integers, one for each axis, not {key!r}")
    return offset


def _total(probabilities: list[float]) -> float:
    """Their sum, or else zero unless they are positive and it is about one."""
    total = sum(probabilities)
    return total if abs(total - 1) <= SUM_TOLERANCE and min(probabilities) > 0 else 0


def _read_offsets(offsets: Offsets, name: str) -> Outline:
    if FLOATS.issuperset(map(type, offsets.values())):
        probabilities = list(map(float, offsets.values()))
        if total := _total(probabilities):
            return ("offsets", tuple(offsets)), probabilities, total
    given = {key: as_probability(p, f"the value for {key!r} in {name}") for key, p in offsets.items()}
    possible = {key: p for key, p in given.items() if p}
    return ("offsets", tuple(possible)), *_checked(list(possible.values()), name)


def _checked(probabilities: list[float], name: str) -> tuple[list[float], float]:
    if total := _total(probabilities):
        return probabilities, total
    return as_distributions(probabilities, name).tolist(), 1.0


def _read_kernel(values: Any, ndim: int, name: str) -> Outline:
    kernel = np.asarray(as_numbers(values, name), np.float64)
    if kernel.ndim != ndim or kernel.size % 2 == 0:
        raise ValueError(
            f"{name} must be a dict of offsets, or a {ndim}-dimensional kernel with odd sides, whose centre "
            f"is the chance of staying; its shape is {kernel.shape}"
        )
    mask = kernel.astype(bool)
    if len(given := kernel[mask]) > MAX_MOVES:
        raise ValueError(f"{name} has {len(given):,} moves, and the limit is {MAX_MOVES:,}")
    return ("kernel", (kernel.shape, mask.tobytes())), *_checked(given.tolist(), name)


def _read_headings(motion: Sequence[Any], n_headings: int, name: str) -> Outline:
    """Headings that share an offset and its probability share one move."""
    if len(motion) != n_headings or not all(isinstance(item, Mapping) for item in motion):
        raise ValueError(f"{name} must have a dict of offsets for each of the {n_headings} headings")
    moves = defaultdict(list)
    for heading, offsets in enumerate(motion):
        (_, keys), probabilities, total = _read_offsets(offsets, f"{name} at heading {heading}")
        for key, p in zip(keys, probabilities, strict=True):
            moves[key, p / total].append(heading)
    parts = tuple((key, tuple(some) if len(some) < n_headings else None) for (key, _), some in moves.items())
    return ("headings", parts), [p for _, p in moves], 1.0
