"""Motion models: read from offsets or kernel arrays, and compiled for one grid."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmc._core.grid_assemble import assemble
from hmmc._core.grid_stencil import Stencil
from hmmc.grid._checks import as_distributions, as_numbers, as_probability
from hmmc.grid._geometry import Geometry, Offset, bit_set

MAX_MOVES = 2**16
MAX_MOVES_TIMES_CELLS = 2**32
REMEMBERED_MOTIONS = 8

Offsets = Mapping[Any, float]
MotionLike = Offsets | Sequence[Offsets] | ArrayLike
Action = Hashable | MotionLike

# An offset and its probability, with the headings from which it is made; None stands for all of them.
Move = tuple[Offset, float, tuple[int, ...] | None]


def _read_offset(key: Any, ndim: int, name: str) -> Offset:
    try:
        offset = tuple(map(index, key if isinstance(key, tuple) else (key,)))
    except TypeError:
        offset = ()
    if len(offset) != ndim:
        raise ValueError(f"each offset of {name} must be {ndim} integers, one for each axis, not {key!r}")
    return offset


def _read_offsets(offsets: Offsets, ndim: int, name: str) -> list[tuple[Offset, float]]:
    keys = [_read_offset(key, ndim, name) for key in offsets]
    given = [as_probability(p, f"the value for {key!r} in {name}") for key, p in offsets.items()]
    probabilities = as_distributions(given, name).tolist()
    return [(key, p) for key, p in zip(keys, probabilities, strict=True) if p]


def _read_kernel(values: Any, ndim: int, name: str) -> list[tuple[Offset, float]]:
    kernel = as_numbers(values, name)
    if kernel.ndim != ndim or not all(size % 2 for size in kernel.shape):
        raise ValueError(
            f"{name} must be a dict of offsets, or a {ndim}-dimensional kernel with odd sides, whose centre "
            f"is the chance of staying; its shape is {kernel.shape}"
        )
    if np.count_nonzero(kernel) > MAX_MOVES:
        raise ValueError(f"{name} has {np.count_nonzero(kernel):,} moves, and the limit is {MAX_MOVES:,}")
    offsets = np.argwhere(kernel) - np.array(kernel.shape) // 2
    probabilities = as_distributions(kernel[kernel != 0], name)
    return list(zip(map(tuple, offsets.tolist()), probabilities.tolist(), strict=True))


def read_moves(motion: MotionLike, shape: Offset, name: str) -> tuple[Move, ...]:
    if isinstance(motion, Mapping):
        return tuple((*move, None) for move in _read_offsets(motion, len(shape), name))
    if not (isinstance(motion, list | tuple) and any(isinstance(item, Mapping) for item in motion)):
        return tuple((*move, None) for move in _read_kernel(motion, len(shape), name))

    if len(motion) != shape[-1] or not all(isinstance(item, Mapping) for item in motion):
        raise ValueError(f"{name} must have a dict of offsets for each of the {shape[-1]} headings")
    headings = defaultdict(list)
    for heading, offsets in enumerate(motion):
        for move in _read_offsets(offsets, len(shape), f"{name} at heading {heading}"):
            headings[move].append(heading)
    return tuple((*move, tuple(some) if len(some) < shape[-1] else None) for move, some in headings.items())


def _fingerprint(motion: Any) -> Hashable:
    """Equal only for motions of equal contents, and far quicker than reading them."""
    if isinstance(motion, np.ndarray):
        return motion.shape, motion.dtype, motion.tobytes()
    if isinstance(motion, Mapping):
        return Mapping, tuple(motion), _fingerprint(list(motion.values()))
    if isinstance(motion, list | tuple):
        return tuple(item if isinstance(item, float) else _fingerprint(item) for item in motion)
    return motion if isinstance(motion, Hashable) else object()


class Motion:
    """One action's transitions on one grid."""

    def __init__(self, geometry: Geometry, moves: tuple[Move, ...], kidnapping: float) -> None:
        limit = min(MAX_MOVES, MAX_MOVES_TIMES_CELLS // geometry.n_cells)
        if len(moves) > limit:
            raise ValueError(f"a motion has {len(moves):,} moves, and the limit on this grid is {limit:,}")
        self._geometry, self._moves, self._kidnapping = geometry, moves, kidnapping
        self.forward = self._assemble(transposed=False)

    def __reduce__(self) -> tuple[type, tuple]:
        return Motion, (self._geometry, self._moves, self._kidnapping)

    @cached_property
    def backward(self) -> Stencil:
        return self._assemble(transposed=True)

    @cached_property
    def logs(self) -> Stencil:
        return self.forward.logarithm(self._geometry.n_free)

    def _assemble(self, transposed: bool) -> Stencil:
        shape, parts = self._geometry.shape, []
        for offset, probability, headings in self._moves:
            outcomes = self._geometry.outcomes(offset)
            if headings is not None:
                facing = np.zeros(shape, bool)
                facing[..., headings] = True
                chosen = bit_set(facing)
                outcomes = [(shift, cells & chosen) for shift, cells in outcomes]
            parts += [(shift, probability, cells) for shift, cells in outcomes]
        return assemble(parts, self._kidnapping, transposed)


class Motions:
    """Finds the motion for an action: its name, None for standing still, or a motion given directly."""

    def __init__(self, geometry: Geometry, named: Mapping[Any, MotionLike] | None, kidnapping: float) -> None:
        if named is not None and (not isinstance(named, Mapping) or None in named):
            raise ValueError("motion must be a dict from actions other than None to offsets or kernels")
        self._geometry, self._kidnapping = geometry, as_probability(kidnapping, "kidnapping")
        self._recent: dict[Hashable, Motion] = {}
        self._named = {None: Motion(geometry, (((0,) * len(geometry.shape), 1.0, None),), 0.0)}
        for action, motion in (named or {}).items():
            self._named[action] = self._compile(motion, f"motion[{action!r}]")

    def _compile(self, motion: MotionLike, name: str) -> Motion:
        return Motion(self._geometry, read_moves(motion, self._geometry.shape, name), self._kidnapping)

    @property
    def names(self) -> list[Any]:
        return list(self._named)[1:]

    def find(self, action: Any) -> Motion:
        try:
            return self._named[action]
        except (KeyError, TypeError):
            pass
        if not isinstance(action, Mapping | list | np.ndarray):
            raise ValueError(f"unknown action {action!r}: give one of {self.names}, or offsets, or a kernel")
        key = _fingerprint(action)
        motion = self._recent.pop(key, None) or self._compile(action, "the motion")
        self._recent[key] = motion
        for oldest in list(self._recent)[:-REMEMBERED_MOTIONS]:
            self._recent.pop(oldest, None)
        return motion
