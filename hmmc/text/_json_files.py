"""The JSON format of a first-order model: the keys S, O, P_trans and P_emission."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from hmmc._storage import FilePath, replacing
from hmmc.text._json_model import END, START, JsonModel

KEYS = {"S": list, "O": list, "P_trans": dict, "P_emission": dict}
MAX_ENTRIES = 2**28  # of the two tables together: 2 GB


def read_json_model(
    path: FilePath, *, handle_unknown: str = "error", encoding: str = "utf-8-sig"
) -> JsonModel:
    """Read a model whose JSON file has the keys ``S``, ``O``, ``P_trans`` and ``P_emission``.

    Parameters
    ----------
    path : str or path-like
    handle_unknown : {"error", "missing"}, default="error"
        What the model takes a word outside ``O`` for.
    encoding : str, default="utf-8-sig"
        The default is UTF-8, with or without a byte-order mark.

    Returns
    -------
    JsonModel
    """
    path = os.fspath(path)
    try:
        with open(path, encoding=encoding) as file:
            content = json.load(file, object_pairs_hook=_without_repeats)
        for key, kind in KEYS.items():
            if not isinstance(content, dict) or not isinstance(content.get(key), kind):
                raise ValueError(f"it must be a JSON object whose key {key!r} holds a {kind.__name__}")
        states = [state for state in _names(content, "S") if state not in (START, END)]
        symbols = _names(content, "O")
        if len(states) * (len(states) + len(symbols)) > MAX_ENTRIES:
            raise ValueError(f"its tables would have more than {MAX_ENTRIES:,} entries")
        transitions = _matrix(content, "P_trans", [START, *states], [END, *states])
        emissions = _matrix(content, "P_emission", states, symbols)
        return JsonModel(states, symbols, transitions, emissions, handle_unknown)
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding.removesuffix('-sig')} text: pass its encoding=") from error
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def write_json_model(model: JsonModel, path: FilePath) -> None:
    """Write a model for :func:`read_json_model`, leaving out the emissions that are zero.

    Parameters
    ----------
    model : JsonModel
    path : str or path-like
        If writing fails, a file that was already there is left as it was.
    """
    if not isinstance(model, JsonModel):
        raise TypeError(f"expected a JsonModel, such as a plain tagger's to_json_model(), not {model!r:.60}")
    content: dict[str, Any] = {"S": [START, *model.states, END], "O": list(model.symbols)}
    sources, targets = _names(content, "S")[:-1], content["S"][1:]
    symbols = _names(content, "O")
    content["P_trans"] = {
        source: dict(zip(targets, row, strict=True))
        for source, row in zip(sources, np.roll(model.transitions, -1, axis=1).tolist(), strict=True)
    }
    content["P_emission"] = {
        state: {symbols[column]: float(row[column]) for column in np.flatnonzero(row)}
        for state, row in zip(model.states, model.emissions, strict=True)
    }
    with replacing(path) as file:
        file.write(json.dumps(content, indent=4).encode() + b"\n")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entries := dict(pairs)) < len(pairs):
        raise ValueError(f"the key {_commonest([key for key, _ in pairs])!r:.60} occurs twice in one object")
    return entries


def _names(content: dict[str, Any], key: str) -> list[str]:
    names = content[key]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"the names in {key} must be strings")
    if len(set(names)) < len(names):
        raise ValueError(f"{key} has {_commonest(names)!r:.60} twice")
    return names


def _commonest(names: list[str]) -> str:
    return Counter(names).most_common(1)[0][0]


def _matrix(content: dict[str, Any], key: str, rows: Sequence[str], columns: Sequence[str]) -> np.ndarray:
    row_of, column_of = ({name: index for index, name in enumerate(names)} for names in (rows, columns))
    matrix = np.zeros((len(rows), len(columns)))
    for row, entries in content[key].items():
        if not isinstance(entries, dict):
            raise ValueError(f"{key}[{row!r:.60}] must be an object that maps names to probabilities")
        for column, value in entries.items():
            if type(value) not in (int, float) or not 0 <= value <= 1:
                raise ValueError(f"{key}[{row!r:.60}][{column!r:.60}] is {value!r:.60}, not a probability")
            if value and (row not in row_of or column not in column_of):
                name = column if row in row_of else row
                raise ValueError(f"{key}[{row!r:.60}][{column!r:.60}]: S and O allow no {name!r:.60} there")
            if value:
                matrix[row_of[row], column_of[column]] = value
    if absent := [row for row in rows if row not in content[key]]:
        raise ValueError(f"{key} has no row for {absent[0]!r:.60}")
    return matrix
