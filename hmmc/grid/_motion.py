"""Motions, compiled for one grid."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hmmc._core.grid_assemble import assemble
from hmmc._core.grid_layout import Layout
from hmmc._core.grid_stencil import Stencil, weighted
from hmmc.grid._checks import as_probability
from hmmc.grid._geometry import REMEMBERED_BYTES, Geometry, bit_set
from hmmc.grid._moves import MAX_MOVES, MotionLike, Move, Pattern, moves_of, read_motion

MAX_MOVES_TIMES_CELLS = 2**32
FEWEST_REMEMBERED, MOST_REMEMBERED = 8, 256  # motions; between these, their size decides

Action = Hashable | MotionLike


class Routes:
    """Where some moves take each cell of one grid, whatever their probabilities."""

    def __init__(self, geometry: Geometry, moves: list[Move]) -> None:
        limit = min(MAX_MOVES, MAX_MOVES_TIMES_CELLS // geometry.n_cells)
        if len(moves) > limit:
            raise ValueError(f"a motion has {len(moves):,} moves, and the limit on this grid is {limit:,}")
        self.geometry, self._moves = geometry, moves
        self.forward = self._assemble(transposed=False)

    def __reduce__(self) -> tuple[type, tuple]:
        return Routes, (self.geometry, self._moves)

    @cached_property
    def backward(self) -> Layout:
        return self._assemble(transposed=True)

    def _assemble(self, transposed: bool) -> Layout:
        parts = []
        for number, (offset, headings) in enumerate(self._moves):
            outcomes = self.geometry.outcomes(offset)
            if headings is not None:
                facing = np.zeros(self.geometry.shape, bool)
                facing[..., headings] = True
                chosen = bit_set(facing)
                outcomes = [(shift, cells & chosen) for shift, cells in outcomes]
            parts += [(shift, number, cells) for shift, cells in outcomes]
        return assemble(parts, len(self._moves), transposed)


class Motion:
    """One action's transitions on one grid."""

    def __init__(self, routes: Routes, probabilities: list[float], total: float, kidnapping: float) -> None:
        self.routes, self.probabilities, self._total = routes, probabilities, total
        self.forward = weighted(routes.forward, probabilities, total, kidnapping)

    def __reduce__(self) -> tuple[type, tuple]:
        return Motion, (self.routes, self.probabilities, self._total, self.forward.kidnapping)

    @cached_property
    def backward(self) -> Stencil:
        return weighted(self.routes.backward, self.probabilities, self._total, self.forward.kidnapping)

    @cached_property
    def logs(self) -> Stencil:
        return self.forward.logarithm(self.routes.geometry.n_free)


class Motions:
    """Finds the motion for an action: its name, None for standing still, or a motion given directly."""

    def __init__(self, geometry: Geometry, named: Mapping[Any, MotionLike] | None, kidnapping: float) -> None:
        if named is not None and (not isinstance(named, Mapping) or None in named):
            raise ValueError("motion must be a dict from actions other than None to offsets or kernels")
        self._geometry, self._kidnapping = geometry, as_probability(kidnapping, "kidnapping")
        self._recent: dict[Pattern, Motion] = {}
        self._named = {None: Motion(Routes(geometry, [((0,) * len(geometry.shape), None)]), [1.0], 1.0, 0.0)}
        for action, motion in (named or {}).items():
            self._named[action] = self._compile(motion, f"motion[{action!r}]")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_recent": {}}

    @property
    def names(self) -> list[Any]:
        return list(self._named)[1:]

    def find(self, action: Any) -> Motion:
        if type(action).__hash__ is not None:
            try:
                return self._named[action]
            except (KeyError, TypeError):
                if not isinstance(action, Mapping):
                    raise ValueError(
                        f"unknown action {action!r}: give one of {self.names}, or offsets, or a kernel"
                    ) from None
        return self._compile(action, "the motion")

    def _compile(self, given: MotionLike, name: str) -> Motion:
        pattern, probabilities, total = read_motion(given, self._geometry.shape, name)
        if (last := self._recent.get(pattern)) is None:
            routes = Routes(self._geometry, moves_of(pattern, len(self._geometry.shape), name))
            self._make_room()
        elif last.probabilities == probabilities:
            return last
        else:
            routes = last.routes
        motion = self._recent[pattern] = Motion(routes, probabilities, total, self._kidnapping)
        return motion

    def _make_room(self) -> None:
        n_bytes = 0
        for age, (pattern, motion) in enumerate(reversed(self._recent.copy().items()), 1):
            n_bytes += motion.routes.forward.nbytes
            if age >= MOST_REMEMBERED or (age >= FEWEST_REMEMBERED and n_bytes > REMEMBERED_BYTES):
                self._recent.pop(pattern, None)
