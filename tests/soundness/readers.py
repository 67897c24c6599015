"""Damaged files for each reader. It must refuse one clearly, or give a result that works."""

import gzip
import io
import json
import tempfile
import tracemalloc
import warnings
import zipfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from soundness.hostile import pick
from soundness.mutations import damage_array, damage_bytes, damage_lines, damage_tree

import hmmc
from hmmc.grid import load_map
from hmmc.text import (
    CharacterModel,
    JsonModel,
    Tagger,
    TypoCorrector,
    read_json_model,
    read_tagged,
    write_json_model,
)

MOST_BYTES = 50e6  # to read a file of a few kilobytes
SAVED = sorted(Path(__file__).parents[1].glob("**/*.hmmc"))
SENTENCE = ["Jane", "Will", "Spot", "Will"]
TAGGED = [[("Jane", "N"), ("Will", "M"), ("#", "X"), ("Spot", "V")], [("Café", "N"), ("2", "X")]]
SAVED_VALUES = (
    *({"array": f"{number}.npy"} for number in range(4)),
    {"float": "nan"},
    {"bytes": "00"},
    {"tuple": [1, 2]},
    {"dict": []},
    {"scalar": ["<f8", "00" * 8]},
    {"scalar": ["<U500000000", ""]},
    {"objects": ["O", [2], [None, "a"]]},
    {"sparse": ["coo_array", [2, 2], [1.0, 1.0], [[0, 1], [1, 0]]]},
    {"sparse": ["coo_array", [10**9, 10**9], [1.0], [[0], [0]]]},
    {"object": ["Poisson", {}]},
    {"object": ["GaussianHMM", {}]},
)


@contextmanager
def file_of(content, name):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        yield path


def result_of(reader, path, errors=ValueError):
    """None if the file is refused, in a short message that names it or its folder."""
    tracemalloc.start()
    try:
        return reader(path)
    except errors as error:
        assert str(path.parent) in str(error) and len(str(error)) < 1000, f"unclear: {error}"
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < MOST_BYTES, f"reading took {peak:,} bytes"


def encoded(text):
    return text.encode("utf-8", "surrogatepass")


@cache
def data_for(path):
    """Arguments that the undamaged model accepts."""
    model = hmmc.load(path)
    if isinstance(model, CharacterModel):
        return {"X": "abcabc"}
    if isinstance(model, Tagger | TypoCorrector | JsonModel):
        return {}
    extra = {"covariates": np.arange(8.0)[:, None] % 4} if hasattr(model, "transcoef_") else {}
    return {"X": model.sample(8, random_state=0, **extra)[0], **extra}


def score_after_learning(model, data):
    """Only a batch shows what form the running statistics should have, so loading cannot check them."""
    with suppress(LookupError, TypeError, AttributeError), warnings.catch_warnings(action="ignore"):
        model.partial_fit(**data)
    return model.score(**data)


def uses_of(model, data):
    """Calls that give numbers."""
    if isinstance(model, Tagger):
        return [lambda: len(model.tag(["Rex", *SENTENCE])), lambda: model.predict_proba([SENTENCE])[0]]
    if isinstance(model, TypoCorrector):
        return [lambda: len(model.correct("Tge car, 7 zebras"))]
    if isinstance(model, JsonModel):
        words = [word for word in model.symbols if isinstance(word, str)][:3]
        return [lambda: model.score(words), lambda: model.trellis(words).log_forward]
    if not hasattr(model, "partial_fit") or not data:
        return []
    covariates = data.get("covariates")
    return [
        lambda: model.predict_proba(**data),
        lambda: model.decode(**data)[0],
        lambda: model.bic(**data),
        lambda: model.sample(8, covariates=covariates)[1],
        lambda: score_after_learning(model, data),
    ]


def assert_works(model, data):
    """Settings are checked when they are used, and data may be impossible, so a ValueError will do."""
    repr(model)
    for use in uses_of(model, data):
        with suppress(ValueError):
            assert not np.isnan(use()).any(), "the result holds NaN"


def damaged_archive(rng, original):
    """With valid checksums, so that the damage reaches the code behind them."""
    with zipfile.ZipFile(original) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = pick(rng, "hmmc.json", pick(rng, *members))
    if rng.random() < 0.1:
        members[name] = damage_bytes(rng, members[name])
    elif name == "hmmc.json":
        manifest = json.loads(members[name])
        for _ in range(pick(rng, 1, 1, 1, 2)):
            damage_tree(rng, manifest, SAVED_VALUES)
        members[name] = json.dumps(manifest)
    else:
        np.save(file := io.BytesIO(), damage_array(rng, np.load(io.BytesIO(members[name]))))
        members[name] = file.getvalue()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def check_saved_model(seed):
    rng = np.random.default_rng(seed)
    original = pick(rng, *SAVED)
    data = data_for(original)
    content = (
        damage_bytes(rng, original.read_bytes()) if rng.random() < 0.1 else damaged_archive(rng, original)
    )
    with file_of(content, original.name) as path:
        if (model := result_of(hmmc.load, path)) is not None:
            assert_works(model, data)


@cache
def json_model():
    with file_of(b"", "model.json") as path:
        write_json_model(Tagger(plain=True).fit(TAGGED).to_json_model(), path)
        return path.read_bytes()


def check_json_model(seed):
    rng = np.random.default_rng(seed)
    damage_tree(rng, tree := json.loads(json_model()))
    content = json.dumps(tree).encode() if rng.random() < 0.7 else damage_bytes(rng, json_model())
    with file_of(content, "model.json") as path:
        if (model := result_of(read_json_model, path)) is not None:
            assert_works(model, {})
            write_json_model(model, path)
            assert np.array_equal(read_json_model(path).transitions, model.transitions)


def corpus_text(format):
    def line(number, word, tag):
        return "\t".join([word, tag] if format == "conll" else [str(number), word, "_", tag, *"______"])

    if format == "jsonl":
        return "\n".join(map(json.dumps, TAGGED))
    blocks = ([line(i, *pair) for i, pair in enumerate(sentence, 1)] for sentence in TAGGED)
    return "\n\n".join("\n".join(["# a comment", *block]) for block in blocks)


def check_tagged_corpus(seed):
    rng = np.random.default_rng(seed)
    format = pick(rng, "conll", "conllu", "jsonl")
    content = encoded(text := corpus_text(format))
    if rng.random() < 0.4:
        content = damage_bytes(rng, content)
    elif format == "jsonl":
        damage_tree(rng, tree := json.loads(json.dumps(TAGGED)))
        content = encoded("\n".join(map(json.dumps, tree)))
    else:
        content = encoded(damage_lines(rng, text, "\t"))
    if rng.random() < 0.2:
        content = pick(
            rng, gzip.compress(content, mtime=0), damage_bytes(rng, gzip.compress(encoded(text), mtime=0))
        )
    with file_of(content, pick(rng, "corpus.txt", f"corpus.{format}")) as path:
        if any(sentences := result_of(read_tagged, path) or []):
            words = [word for sentence in sentences for word, _ in sentence]
            tagger = Tagger(plain=rng.random() < 0.8).fit(sentences)
            assert [word for word, _ in tagger.tag(words)] == words


MAP_FIELDS = """image: map.img
resolution: 0.05
origin: [ -1.5, 2, 0.3 ]
negate: 0
occupied_thresh: 0.65
free_thresh: 0.196
mode: {}
"""
IMAGES = {"PPM": "1 L RGB I;16", "PNG": "1 L LA P RGBA I;16", "BMP": "1 P RGB", "JPEG": "L RGB CMYK"}
IMAGES |= {"GIF": "L P", "TIFF": "1 L LA P RGB CMYK I F"}


def check_map(seed):
    rng = np.random.default_rng(seed)
    format, text = pick(rng, *IMAGES), MAP_FIELDS.format(pick(rng, "trinary", "scale", "raw"))
    pixels = Image.fromarray(rng.integers(256, size=(5, 7), dtype=np.uint8))
    pixels.convert(pick(rng, *IMAGES[format].split())).save(file := io.BytesIO(), format)
    fields, image = encoded(text), file.getvalue()
    if rng.random() < 0.6:
        image = damage_bytes(rng, image)
    else:
        fields = pick(rng, damage_bytes(rng, fields), encoded(damage_lines(rng, text, " ")))
    with file_of(fields, "map.yaml") as path:
        path.with_name("map.img").write_bytes(image)
        if found := result_of(load_map, path, (ValueError, FileNotFoundError)):
            assert found.free.dtype == bool and found.free.ndim == 2 and found.free.size
            assert not (found.free & found.occupied).any()
            corners = [[0, 0], [found.shape[0] - 1, found.shape[1] - 1]]
            assert found.world_to_cell(found.cell_to_world(corners)).tolist() == corners
