import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator

import hmmc
from hmmc._storage import Saveable, load


class Box(Saveable):
    def __init__(self, content=None, label="plain"):
        self.content = content
        self.label = label


class Estimator(Saveable, BaseEstimator):
    def __init__(self, size=2, part=None):
        self.size = size
        self.part = part

    def _check_loaded(self):
        if self.size < 0:
            raise ValueError("size is negative")


BOX = f"{__name__}:Box"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.hmmc"


def reloaded(value, path):
    Box(value).save(path)
    return load(path).content


def write_archive(path, model, members=(), version=1, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("hmmc.json", json.dumps({"format": "hmmc", "version": version, "model": model}))
        for name, content in members:
            archive.writestr(name, content)


def boxed(content):
    return {"object": [BOX, {"content": content}]}


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


PLAIN = [None, True, 0, -(10**40), 0.1, -0.0, 5e-324, float("inf"), float("-inf"), float("nan"), b"\0\xff"]
TEXT = ["", "naïve 🙂\0\n", "\ud83d" + "\ude00", "NaN"]
NESTED = [(), [1, (2, [3])], frozenset({1}), {(1, "a"): {None: 2.0}, 3: b"", "array": "0.npy"}]
SCALARS = [np.float32(0.1), np.float64("nan"), np.uint8(255), np.True_, np.str_("é"), np.str_("")]


@pytest.mark.parametrize("value", PLAIN + TEXT + NESTED + SCALARS, ids=ascii)
def test_values_keep_their_type(value, path):
    result = reloaded(value, path)
    assert type(result) is type(value)
    assert repr(result) == repr(value)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4),
        np.arange(12, dtype=">i2").reshape(3, 4).T,
        np.arange(10)[::-3],
        np.array(2.5),
        np.empty((0, 3)),
        np.array(["a", "🙂b"]),
        np.array(["a", "b\0"], dtype="T"),
        np.array([[None, "a"], [1, 2.0]], dtype=object),
        np.fromiter([(1, 2), (3, 4)], object),
    ],
)
def test_arrays(array, path):
    result = reloaded(array, path)
    np.testing.assert_array_equal(result, array, strict=True)
    assert result.flags.writeable and result.flags.aligned


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "lil_matrix", "dia_array"])
def test_sparse_matrices(kind, path):
    dense = np.array([[0, 1.5, 0], [2, 0, 0]])
    result = reloaded(getattr(scipy.sparse, kind)(dense), path)
    assert type(result).__name__ == kind.replace("lil", "csr").replace("dia", "csr")
    np.testing.assert_array_equal(result.toarray(), dense)


@pytest.mark.parametrize("kind", [np.random.RandomState, np.random.Generator])
@pytest.mark.parametrize("bits", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_random_generators_continue(kind, bits, path):
    generator = kind(getattr(np.random, bits)(7))
    generator.standard_normal(3)
    result = reloaded(generator, path)
    np.testing.assert_array_equal(result.standard_normal(5), generator.standard_normal(5))


def test_parameters_and_fitted_attributes_are_saved(path):
    model = Estimator(3, part=Box([Estimator(4)]))
    model.means_, model._cache_, model.scratch = np.ones(2), 1, 2
    model.save(path)
    result = load(path)
    assert set(vars(result)) == {"size", "part", "means_"}
    assert (result.size, result.part.content[0].size, result.means_.tolist()) == (3, 4, [1, 1])


def test_a_parameter_newer_than_the_file_has_its_default(path):
    write_archive(path, boxed({"tuple": [1, {"array": "0.npy"}]}), [("0.npy", npy(np.array([2])))])
    assert vars(load(path)) == {"content": (1, [2]), "label": "plain"}


def test_own_classes_go_by_their_bare_name(path, monkeypatch):
    public = type("Public", (Box,), {"__module__": "hmmc._anywhere"})
    with pytest.raises(ValueError, match="no public class 'Public'"):
        public().save(path)
    monkeypatch.setattr(hmmc, "Public", public, raising=False)
    public().save(path)
    assert b"_anywhere" not in path.read_bytes()
    assert type(load(path)) is public


@pytest.mark.parametrize("value", [len, {1}, OrderedDict(), np.ma.array([1]), np.zeros(1, "i4,i4")])
def test_other_values_are_refused_and_the_old_file_survives(value, path):
    Box(1).save(path)
    with pytest.raises(TypeError, match=r"cannot save model\.part\.content"):
        Estimator(part=Box([value])).save(path)
    assert load(path).content == 1


def test_a_model_that_contains_itself_is_refused(path):
    box = Box()
    box.content = box
    with pytest.raises(ValueError, match="contains itself"):
        box.save(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    Box(1).save(path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        Box(2).save(path)
    assert load(path).content == 1
    assert list(path.parent.iterdir()) == [path]


def test_saving_keeps_links_and_permissions(path):
    Box(1).save(path)
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    Box(2).save(link)
    assert load(path).content == 2
    assert path.stat().st_mode & 0o777 == 0o600


def test_bad_destinations_are_named(path):
    with pytest.raises(FileNotFoundError, match=r"model\.hmmc"):
        Box().save(path.parent / "absent" / path.name)
    with pytest.raises(ValueError, match="not a regular file"):
        Box().save(path.parent)


def test_every_truncation_and_flipped_bit_is_noticed_or_harmless(path):
    Box(np.arange(3.0)).save(path)
    content = path.read_bytes()
    for position in range(len(content)):
        path.write_bytes(content[:position])
        with pytest.raises(ValueError, match="truncated"):
            load(path)
        damaged = bytearray(content)
        damaged[position] ^= 1 << position % 8
        path.write_bytes(damaged)
        try:
            assert load(path).content.tolist() == [0, 1, 2]
        except ValueError as error:
            assert "cannot load" in str(error)


def test_foreign_files(path):
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(ValueError, match="not a saved hmmc model"):
        load(path)
    with path.open("wb") as file:
        np.savez(file, a=[1])
    with pytest.raises(ValueError, match="not a saved hmmc model"):
        load(path)


def test_newer_and_compressed_files(path):
    write_archive(path, boxed(1), version=2)
    with pytest.raises(ValueError, match="version 2, is newer"):
        load(path)
    write_archive(path, boxed("0" * 10**6), compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        load(path)


def twister(position):
    state = {"dict": [["key", [1] * 624], ["pos", position]]}
    return {"Generator": {"dict": [["bit_generator", "MT19937"], ["state", state]]}}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (3, "holds no model"),
        ({"object": ["this:Model", {}]}, "not defined"),
        ({"object": ["load", {}]}, "no public class"),
        ({"object": [BOX, {"__class__": 1}]}, "damaged"),
        ({"object": [f"{__name__}:Estimator", {"size": -1}]}, "size is negative"),
        (boxed({"set": []}), "unknown entry"),
        (boxed({"array": "absent.npy"}), "damaged"),
        (boxed({"array": "pickled.npy"}), "forbidden type"),
        (boxed({"array": "huge.npy"}), "cannot reshape"),
        (boxed([{"array": "0.npy"}] * 100), "more data than it holds"),
        (boxed({"objects": ["O", [10**12], []]}), "cannot reshape"),
        (boxed({"sparse": ["csr_array", [1, 1], [1.0], [[5], [0, 1]]]}), "must be < 1"),
        (boxed({"sparse": ["csr_array", [2, 1], [], [[], [0, 9, 0]]]}), "negative length"),
        (boxed({"sparse": ["csr_array", [3, 1], [1.0], [[0], [0, 2**63 - 1, -9, 1]]]}), "negative length"),
        (boxed({"sparse": ["csr_array", [1, 2], [1.0], [[0.5], [0, 1]]]}), "not integers"),
        (boxed(twister(-(10**6))), "random generator"),
    ],
)
def test_invalid_contents(model, message, path):
    huge = npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    members = {"0.npy": npy(np.zeros(999)), "pickled.npy": npy(np.array([None])), "huge.npy": huge}
    write_archive(path, model, members.items())
    with pytest.raises(ValueError, match=message):
        load(path)
    assert "this" not in sys.modules


def test_deep_nesting(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("hmmc.json", "[" * 10**6)
    with pytest.raises(ValueError, match="damaged"):
        load(path)


def test_scikit_learn_stays_unimported():
    code = "import sys, hmmc._storage; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
