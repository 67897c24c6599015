"""The map as the robot's wheels see it: which cells can make which move, and where it ends."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hmmc.grid._checks import as_numbers, as_weights

BLOCK = 32  # cells, as in the kernels
MAX_CELLS = 2**28
MAX_TRACED_OFFSET = 10_000
REMEMBERED_BYTES = 2**27

Offset = tuple[int, ...]
BitSet = NDArray[np.uint32]
Window = tuple[slice, ...]
Result = TypeVar("Result")


def bit_set(cells: NDArray[np.bool_]) -> BitSet:
    """One word for each block of the flattened grid."""
    packed = np.zeros(-(-cells.size // BLOCK) * 4, np.uint8)
    packed[: -(-cells.size // 8)] = np.packbits(cells, axis=None, bitorder="little")
    return packed.view("<u4").astype(np.uint32, copy=False)


def count_cells(shape: Offset) -> int:
    if not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise ValueError(f"terrain must have 1, 2 or 3 dimensions and some cells, not the shape {shape}")
    if (n_cells := math.prod(shape)) > MAX_CELLS:
        raise ValueError(f"the grid has {n_cells:,} cells, and the limit is {MAX_CELLS:,}")
    return n_cells


def _crossings(offset: Offset) -> list[list[int]]:
    """The axes along which a straight move enters each new cell. At a corner there are several."""
    period = math.prod(abs(length) for length in offset if length)
    axes_by_time = defaultdict(list)
    for axis, length in enumerate(offset):
        for border in range(abs(length)):
            axes_by_time[(2 * border + 1) * period // abs(length)].append(axis)
    return [axes_by_time[time] for time in sorted(axes_by_time)]


def _stepped(position: Offset, axes: Sequence[int], toward: Offset) -> Offset:
    return tuple(at + (axis in axes) * (1 if toward[axis] > 0 else -1) for axis, at in enumerate(position))


class Geometry:
    """A grid's shape, walls and boundary rules."""

    def __init__(self, shape: Offset, blocked: ArrayLike | None, boundary: str | Sequence[str]) -> None:
        self.shape, self.n_cells = shape, count_cells(shape)

        rules = list(boundary) if isinstance(boundary, list | tuple) else [boundary] * len(shape)
        if len(rules) != len(shape) or not all(isinstance(r, str) and r in ("stay", "wrap") for r in rules):
            raise ValueError(
                f"boundary must be 'stay' or 'wrap', or one of them for each of {len(shape)} axes, "
                f"not {boundary!r}"
            )
        self.wraps = tuple(rule == "wrap" for rule in rules)

        self.free = np.ones(shape, bool)
        if blocked is not None:
            walls = self.per_cell(blocked, "blocked")
            if walls.dtype != bool and not ((walls == 0) | (walls == 1)).all():
                raise ValueError("blocked must hold only True and False, or 1 and 0")
            np.logical_not(walls, out=self.free)
        self.n_free = int(np.count_nonzero(self.free))
        if not self.n_free:
            raise ValueError("every cell is blocked")
        self.free_bits = bit_set(self.free)
        self._remembered: dict[tuple[str, Offset], Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_remembered": {}}

    def per_cell(self, values: ArrayLike, name: str) -> NDArray:
        """An array of the grid's shape. On a grid with headings, one value may serve for all of them."""
        array = as_numbers(values, name)
        if array.shape == self.shape:
            return array
        if len(self.shape) == 3 and array.shape == self.shape[:2]:
            return np.broadcast_to(array[:, :, None], self.shape)
        raise ValueError(f"{name} has the shape {array.shape}, but the grid's is {self.shape}")

    def weights(self, values: ArrayLike, name: str) -> NDArray[np.float64]:
        """A checked copy of a belief, which need not be normalised."""
        weights = as_weights(self.per_cell(values, name), name)
        if weights.any(where=~self.free):
            cell = tuple(np.argwhere(~self.free & (weights > 0))[0].tolist())
            raise ValueError(f"{name} must be zero in blocked cells, but is {weights[cell]:g} at {cell}")
        with np.errstate(over="ignore"):
            total = weights.sum()
        if not 0 < total < np.inf:
            raise ValueError(f"{name} must have a positive and finite sum, not {total}")
        return weights

    def outcomes(self, offset: Offset) -> list[tuple[int, BitSet]]:
        """Each shift along the flattened grid that a move can come to, with the cells where it does."""
        return self._recall(self._find_outcomes, offset)

    def _recall(self, find: Callable[[Offset], Result], offset: Offset) -> Result:
        key = find.__name__, offset
        found = self._remembered.get(key)
        if found is None:
            # An entry has about two bit sets, which are counted with their Python objects.
            if len(self._remembered) * 2 * (self.free_bits.nbytes + 200) > REMEMBERED_BYTES:
                self._remembered.clear()
            found = self._remembered[key] = find(offset)
        return found

    def _find_outcomes(self, offset: Offset) -> list[tuple[int, BitSet]]:
        passable, failing, found = self.passable(offset), self.free_bits.copy(), []
        for sources, destinations in self.windows(offset):
            inside, shift = np.zeros(self.shape, bool), 0
            inside[sources] = True
            for size, source, destination in zip(self.shape, sources, destinations, strict=True):
                shift = shift * size + destination.start - source.start
            movers = bit_set(inside) & passable
            failing &= ~movers
            found.append((shift, movers))
        return [(shift, cells) for shift, cells in [*found, (0, failing)] if cells.any()]

    def windows(self, offset: Offset) -> Iterator[tuple[Window, Window]]:
        """Boxes of cells, each with the box where `offset` takes it. Cells that leave the map are in none."""
        by_axis = []
        for size, wraps, length in zip(self.shape, self.wraps, offset, strict=True):
            steps = (length % size, length % size - size) if wraps else (length,)
            by_axis.append(
                [
                    (slice(max(0, -step), size - max(0, step)), slice(max(0, step), size - max(0, -step)))
                    for step in steps
                    if abs(step) < size
                ]
            )
        for boxes in itertools.product(*by_axis):
            yield tuple(box[0] for box in boxes), tuple(box[1] for box in boxes)

    def _free_at(self, offset: Offset) -> BitSet:
        """The cells that have a free one at `offset` from them."""
        shifted = np.zeros(self.shape, bool)
        for sources, destinations in self.windows(offset):
            shifted[sources] = self.free[destinations]
        return bit_set(shifted)

    def passable(self, offset: Offset) -> BitSet:
        """The free cells from which the straight line to `offset` meets no wall."""
        if self.n_free == self.n_cells or not any(self.windows(offset)):
            return self.free_bits
        if max(map(abs, offset)) > MAX_TRACED_OFFSET:
            raise ValueError(f"the move {offset} is too long: among walls the limit is {MAX_TRACED_OFFSET:,}")

        passable, position = self.free_bits.copy(), (0,) * len(offset)
        for axes in _crossings(offset):
            if len(axes) > 1:
                passable &= self._free_way_round(position, axes, offset)
            position = _stepped(position, axes, offset)
            passable &= self._recall(self._free_at, position)
        return passable

    def _free_way_round(self, position: Offset, axes: list[int], offset: Offset) -> BitSet:
        """A line through a corner needs free cells on some side of it, or it would slip between two walls."""
        some_way = np.zeros_like(self.free_bits)
        for order in itertools.permutations(axes):
            detour = (_stepped(position, order[:n], offset) for n in range(1, len(axes)))
            some_way |= reduce(np.bitwise_and, (self._recall(self._free_at, cell) for cell in detour))
        return some_way
