"""The one file format of every model: a zip of a JSON manifest and .npy arrays (docs/saving.rst).

Members are not compressed and each is read once, so loading costs no more than the file's size.
"""

import importlib
import importlib.util
import inspect
import io
import json
import math
import os
import secrets
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO
from weakref import WeakValueDictionary

import numpy as np

VERSION = 1
MANIFEST = "hmmc.json"
PUBLIC_MODULES = ("hmmc", "hmmc.emissions", "hmmc.text")
ARRAY_KINDS = "biufcSUmM"
COLLECTIONS = {"tuple": tuple, "frozenset": frozenset}
BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")

FilePath = str | os.PathLike[str]

_defined_classes: "WeakValueDictionary[str, type[Saveable]]" = WeakValueDictionary()


class Saveable:
    """Mixin for whatever can be saved, alone or as a part of a model."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _defined_classes[f"{cls.__module__}:{cls.__qualname__}"] = cls

    def save(self, path: FilePath) -> None:
        """Write this model to a file that :func:`hmmc.load` opens.

        Parameters
        ----------
        path : str or path-like
            If saving fails, a file that was already there is left as it was.
        """
        arrays: dict[str, np.ndarray] = {}
        try:
            manifest = {"format": "hmmc", "version": VERSION, "model": _encode(self, arrays, "model")}
            text = json.dumps(manifest, ensure_ascii=False, allow_nan=False)
        except RecursionError:
            raise ValueError("cannot save a model that contains itself or is nested so deeply") from None
        with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(MANIFEST), text.encode("utf-8", "surrogatepass"))
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)

    def _saved_state(self) -> dict[str, Any]:
        """The constructor's parameters, and the public attributes that end in an underscore."""
        if hasattr(self, "get_params"):
            parameters = self.get_params(deep=False)
        else:
            parameters = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        return parameters | {name: value for name, value in vars(self).items() if _is_fitted_name(name)}

    def _restore_state(self, state: dict[str, Any]) -> None:
        """Fill a blank instance. The constructor runs, so a parameter newer than the file has its default."""
        parameters = inspect.signature(type(self)).parameters
        fitted = [name for name in state if _is_fitted_name(name) and name not in parameters]
        type(self).__init__(self, **{name: state[name] for name in state.keys() - fitted})
        for name in fitted:
            setattr(self, name, state[name])

    def _check_loaded(self) -> None:
        """Raise if the restored state is not a valid model."""


def load(path: FilePath) -> Any:
    """Open a model that its ``save`` method wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    model
        An instance of the class that was saved.

    Raises
    ------
    ValueError
        If the file is not a saved model, is damaged, or comes from a newer release.
    """
    path = os.fspath(path)
    with open(path, "rb") as file:
        try:
            reader = _Reader(file)
            model = reader.decode(reader.read_manifest())
            if not isinstance(model, Saveable):
                raise ValueError("it holds no model")
        except MemoryError:
            raise
        except Exception as error:  # damage can surface as any error of zipfile, NumPy or the model
            cause = f"{error!s:.500}" if type(error) is ValueError else f"it is damaged ({error!r:.200})"
            raise ValueError(f"cannot load {path}: {cause}") from error
    return model


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is completely written."""
    target = os.path.realpath(path)
    if os.path.exists(target):
        if not os.path.isfile(target):
            raise ValueError(f"cannot write {os.fspath(path)}: it is not a regular file")
        open(target, "ab").close()  # renaming alone would ignore write protection
    temporary = os.path.join(os.path.dirname(target), f".hmmc-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(OSError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        if error.filename == temporary:
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            os.remove(temporary)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _class_name(cls: type) -> str:
    if cls.__module__.partition(".")[0] != "hmmc":
        return f"{cls.__module__}:{cls.__qualname__}"
    if _find_class(cls.__name__) is not cls:
        raise TypeError(f"cannot save a {cls.__qualname__}: another public class has that name")
    return cls.__name__


def _find_class(name: str) -> type[Saveable]:
    if ":" in name:
        if name not in _defined_classes:
            raise ValueError(f"its class {name} is not defined: import or define it first")
        return _defined_classes[name]
    for module in PUBLIC_MODULES:
        if not name.startswith("_") and importlib.util.find_spec(module):
            found = getattr(importlib.import_module(module), name, None)
            if isinstance(found, type) and issubclass(found, Saveable):
                return found
    raise ValueError(f"this release of hmmc has no public class {name!r}")


def _encode(value: Any, arrays: dict[str, np.ndarray], where: str) -> Any:
    """The JSON form of a value, whose arrays are added to `arrays`. `where` names it in errors."""

    def part(item: Any) -> Any:
        return _encode(item, arrays, where)

    kind = type(value)  # a subclass would come back as something else, so only exact types pass
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": repr(value)}
    if kind is bytes:
        return {"bytes": value.hex()}
    if kind is list:
        return [part(item) for item in value]
    if kind in COLLECTIONS.values():
        return {kind.__name__: part(list(value))}
    if kind is dict:
        return {"dict": [[part(key), part(item)] for key, item in value.items()]}
    if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
        return {"scalar": [value.dtype.str, np.asarray(value).tobytes().hex()]}
    if kind in (np.ndarray, np.memmap) and value.dtype.kind in "OT":
        return {"objects": [value.dtype.kind, list(value.shape), part(value.ravel().tolist())]}
    if kind in (np.ndarray, np.memmap) and value.dtype.kind in ARRAY_KINDS:
        name = f"{len(arrays)}.npy"
        arrays[name] = value
        return {"array": name}
    if kind in (np.random.RandomState, np.random.Generator):
        state = value.get_state(legacy=False) if kind is np.random.RandomState else value.bit_generator.state
        if state["bit_generator"] in BIT_GENERATORS:
            return {kind.__name__: part(state)}
    if isinstance(value, Saveable):
        state = {key: _encode(item, arrays, f"{where}.{key}") for key, item in value._saved_state().items()}
        return {"object": [_class_name(kind), state]}
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(value):
        matrix = value if value.format in ("csc", "coo") else value.tocsr()
        indices = matrix.coords if matrix.format == "coo" else (matrix.indices, matrix.indptr)
        shape = [int(size) for size in matrix.shape]
        name = f"{matrix.format}_{'matrix' if sparse.isspmatrix(matrix) else 'array'}"
        return {"sparse": [name, shape, part(matrix.data), part(list(indices))]}
    raise TypeError(f"cannot save {where}: the file format cannot hold a {kind.__name__} ({value!r:.60})")


class _Reader:
    def __init__(self, file: BinaryIO) -> None:
        if not zipfile.is_zipfile(file):
            raise ValueError("it is not a saved hmmc model, or it is truncated")
        self.archive = zipfile.ZipFile(file)
        self.bytes_left = os.fstat(file.fileno()).st_size

    def read(self, name: str) -> bytes:
        member = self.archive.getinfo(name)
        self.bytes_left -= max(member.file_size, member.compress_size)
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError("its members are compressed, and those of a saved model never are")
        if self.bytes_left < 0:
            raise ValueError("it is damaged: it claims more data than it holds")
        return self.archive.read(member)

    def read_manifest(self) -> Any:
        manifest = json.loads(self.read(MANIFEST)) if MANIFEST in self.archive.namelist() else None
        match manifest:
            case {"format": "hmmc", "version": int(version)} if version > VERSION:
                raise ValueError(f"its format, version {version}, is newer than this release: upgrade hmmc")
            case {"format": "hmmc", "version": int(version), "model": model} if version >= 1:
                return model
        raise ValueError("it is not a saved hmmc model")

    def read_array(self, name: str) -> np.ndarray:
        content = self.read(name)
        header = io.BytesIO(content)
        np.lib.format.read_magic(header)
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
        if dtype.kind not in ARRAY_KINDS:
            raise ValueError(f"its member {name} has the forbidden type {dtype}")
        values = np.frombuffer(content, dtype, offset=header.tell())
        return values.reshape(shape, order="F" if fortran_order else "C").copy(order="K")

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        match list(node.items()):
            case [("float", str(text))]:
                return float(text)
            case [("bytes", str(digits))]:
                return bytes.fromhex(digits)
            case [("tuple" | "frozenset" as kind, list(items))]:
                return COLLECTIONS[kind](self.decode(items))
            case [("dict", list(pairs))]:
                return dict(self.decode(pairs))
            case [("scalar", [str(dtype), str(digits)])] if np.dtype(dtype).kind in ARRAY_KINDS:
                empty = np.dtype(dtype).itemsize == 0
                return np.dtype(dtype).type() if empty else np.frombuffer(bytes.fromhex(digits), dtype)[0]
            case [("array", str(name))]:
                return self.read_array(name)
            case [("objects", ["O" | "T" as kind, list(shape), list(items)])]:
                return np.fromiter(self.decode(items), object).astype(kind).reshape(shape)
            case [("sparse", [str(kind), list(shape), values, list(indices)])]:
                return _sparse(kind, tuple(shape), self.decode(values), tuple(self.decode(indices)))
            case [("RandomState" | "Generator" as kind, state)]:
                return _random_generator(kind, self.decode(state))
            case [("object", [str(name), dict(state)])]:
                cls = _find_class(name)
                model = cls.__new__(cls)
                model._restore_state({key: self.decode(item) for key, item in state.items()})
                model._check_loaded()
                return model
        raise ValueError(f"it is damaged: its manifest has the unknown entry {node!r:.60}")


def _sparse(kind: str, shape: tuple[int, ...], values: np.ndarray, indices: tuple[np.ndarray, ...]) -> Any:
    import scipy.sparse

    indices = tuple(map(np.asarray, indices))
    if any(index.size and index.dtype.kind != "i" for index in indices):
        raise ValueError("it is damaged: the indices of a sparse matrix are not integers")
    if kind in ("coo_array", "coo_matrix"):
        return getattr(scipy.sparse, kind)((values, indices), shape=shape)
    if kind not in ("csr_array", "csr_matrix", "csc_array", "csc_matrix"):
        raise ValueError(f"it is damaged: {kind!r} is not a kind of sparse matrix")
    if (indices[1][1:] < indices[1][:-1]).any():  # SciPy's own check subtracts, which can overflow
        raise ValueError("it is damaged: a sparse matrix has rows of negative length")
    matrix = getattr(scipy.sparse, kind)((values, *indices), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _random_generator(kind: str, state: dict[str, Any]) -> Any:
    # NumPy uses these positions as indices without checking them.
    in_range = 0 <= state["state"].get("pos", 0) <= 624 and state.get("buffer_pos", 0) >= 0
    if state["bit_generator"] not in BIT_GENERATORS or not in_range:
        raise ValueError("it is damaged: a random generator's state is invalid")
    bits = getattr(np.random, state["bit_generator"])(0)
    if kind == "Generator":
        bits.state = state
        return np.random.Generator(bits)
    legacy = np.random.RandomState(bits)
    legacy.set_state(state)
    return legacy
