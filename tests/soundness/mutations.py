"""Random damage to bytes, lines, arrays and JSON values."""

import copy

import numpy as np
from soundness.hostile import pick

NUMBERS = 0, 1, -1, 2, 3, 255, 10**6, 2**31, 2**63 - 1, 10**30, 0.5, -0.5, 1e-320, 1e308, np.nan, np.inf
TEXTS = "", " ", "x", "_", "#", "<S>", "<E>", "1-2", "é🙂", "\ud800", "a\0b", "\t", "1e999", "x" * 3000
OTHERS = None, True, False, [], {}, [[]], [None], [1, 2], ["a", "a"], {"a": 1}, [0.5, 0.5]
MARKS = (
    *(bytes([mark]) for mark in b'\0\xff\t\n\r "[]{}:,-#&*!|9'),
    b"\xef\xbb\xbf",
    b"\xe2\x80\xa8",
    b"99999",
)


def damage_bytes(rng, content):
    content = bytearray(content)
    for _ in range(pick(rng, 1, 1, 2, 8)):
        at, size = int(len(content) * rng.random() ** pick(rng, 1, 3)), pick(rng, 0, 1, 1, 4, 50)
        old, mark = content[at : at + size], pick(rng, *MARKS)
        flipped = bytes(byte ^ 1 << rng.integers(8) for byte in old)
        content[at : at + size] = pick(rng, b"", flipped, flipped, old * 2, mark, mark * size, mark * 2000)
    return bytes(content[: rng.integers(len(content) + 1)] if rng.random() < 0.1 else content)


def damage_list(rng, items):
    """Drop, repeat or swap items, in place."""
    if items:
        i, j = rng.integers(len(items), size=2)
        match rng.integers(3):
            case 0:
                del items[i : pick(rng, i + 1, i + 1, None)]
            case 1:
                items.insert(j, copy.deepcopy(items[i]))
            case 2:
                items[i], items[j] = items[j], items[i]


def damage_lines(rng, text, separator):
    lines = [line.split(separator) for line in text.split("\n")]
    fields = pick(rng, *lines)
    if rng.random() < 0.5:
        damage_list(rng, pick(rng, lines, fields))
    else:
        fields[rng.integers(len(fields))] = str(pick(rng, *NUMBERS, *TEXTS, *OTHERS))
    return "\n".join(map(separator.join, lines))


def places(tree):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(min(len(tree), 20)):
            yield tree, key
            yield from places(tree[key])


def damage_tree(rng, tree, others=()):
    """Change one place, in place. `others` are further values that it may get."""
    everywhere = list(places(tree))
    if not everywhere:
        return
    (parent, key), (donor, donor_key) = pick(rng, *everywhere), pick(rng, *everywhere)
    match rng.integers(6):
        case 0 if isinstance(parent, list):
            damage_list(rng, parent)
        case 0:
            value = parent.pop(key)
            if rng.random() < 0.5:
                parent[str(pick(rng, donor_key, *TEXTS))] = value
        case 1:
            parent[key], donor[donor_key] = copy.deepcopy((donor[donor_key], parent[key]))
        case 2 | 3 if type(parent[key]) in (int, float):
            parent[key] = pick(rng, *NUMBERS, parent[key] + 1, parent[key] - 1)
        case _:
            parent[key] = copy.deepcopy(pick(rng, *pick(rng, NUMBERS, TEXTS, OTHERS, others or OTHERS)))


@np.errstate(all="ignore")
def damage_array(rng, array):
    array = np.atleast_1d(array).copy()
    match rng.integers(4):
        case 0:
            kind = pick(
                rng, "?", "u1", "i1", "i4", "i8", "u8", ">i8", "f2", "f4", "f8", ">f8", "g", "D", "U3"
            )
            return array.astype(kind) if array.dtype.kind in "biuf" else array
        case 1:
            wider, twice = np.concatenate([array, array], axis=-1), np.concatenate([array, array])
            smaller = (
                array[:0],
                array[:1],
                array[1:],
                array[..., :1],
                array[..., :0],
                array.ravel()[:1].squeeze(),
            )
            return pick(rng, *smaller, wider, twice, array.T, array.ravel(), array[None], array[::-1])
    if array.size and array.dtype.kind in "iuf":
        where = pick(rng, rng.integers(array.size), rng.integers(array.size), slice(None))
        array.flat[where] = np.array(pick(rng, *NUMBERS), float).astype(array.dtype)
    return array
