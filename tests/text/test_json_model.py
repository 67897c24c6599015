import itertools
import json
import math
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hmmc import load
from hmmc.text import Tagger, read_json_model, write_json_model

SMALL = {
    "S": ["<S>", "A", "B", "Z", "<E>"],
    "O": ["x", "é"],
    "P_trans": {
        "<S>": {"A": 0.5, "B": 0.4, "<E>": 0.1},
        "A": {"A": 0.3, "B": 0.6, "Z": 0.1},
        "B": {"A": 0.7, "B": 0.05, "<E>": 0.25},
        "Z": {"<E>": 1},
    },
    "P_emission": {"A": {"x": 0.2, "é": 0.8}, "B": {"x": 0.9, "é": 0.1}, "Z": {"x": 1}},
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        text = json.dumps(content, ensure_ascii=False) if isinstance(content, dict) else content
        (tmp_path / "model.json").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_json_model(tmp_path / "model.json", **options)

    return read


def joint(words, path, ended):
    moves = itertools.pairwise(["<S>", *path, *["<E>"] * ended])
    emitted = (SMALL["P_emission"][state].get(word, 0) for word, state in zip(words, path, strict=True))
    return math.prod(SMALL["P_trans"][a].get(b, 0) for a, b in moves) * math.prod(emitted)


def test_the_toy_model(data, toy_corpus):
    model = read_json_model(data / "twitter_cse473/toy_pos_tagger.json")
    assert model.predict(["Jane", "Will", "Spot", "Will"]) == ["N", "M", "V", "N"]
    assert model.predict(["Will", "Spot"]) == ["M", "N"]
    assert model.forward(["Will", "Spot"])[0] == pytest.approx({"N": 4 / 13, "M": 9 / 13, "V": 0})
    assert model.trellis(["Will", "Spot"]).log_viterbi[-1].argmax() == 2  # V leads, but cannot end a sentence
    counted = Tagger(plain=True, pseudocount=0).fit(toy_corpus).to_json_model()
    for words in itertools.product(model.symbols, repeat=3):
        assert counted.score(words) == pytest.approx(model.score(words))


@pytest.mark.parametrize("words", ["", "x", "é", "xé", "ééx", "xxéxx"])
def test_against_enumeration(words, read):
    model, words = read(SMALL), list(words)
    whole = {path: joint(words, path, True) for path in itertools.product("ABZ", repeat=len(words))}
    log_prob, path = model.decode(words)
    assert math.exp(model.score(words)) == pytest.approx(sum(whole.values()), rel=1e-12)
    assert (math.exp(log_prob), whole[tuple(path)]) == pytest.approx([max(whole.values())] * 2, rel=1e-12)

    trellis, beliefs = model.trellis(words), model.forward(words)
    assert trellis.path == path and len(beliefs) == len(words)
    for t in range(len(words)):
        heads = list(itertools.product("ABZ", repeat=t))
        weights = np.array(
            [[joint(words[: t + 1], (*head, last), False) for head in heads] for last in "ABZ"]
        )
        np.testing.assert_allclose(np.exp(trellis.log_forward[t]), weights.sum(axis=1), rtol=1e-12)
        np.testing.assert_allclose(np.exp(trellis.log_viterbi[t]), weights.max(axis=1), rtol=1e-12)
        assert beliefs[t] == pytest.approx(dict(zip("ABZ", weights.sum(axis=1) / weights.sum(), strict=True)))


def test_unknown_words_and_impossible_sentences(read, toy_corpus):
    with pytest.raises(ValueError, match="no word 'X'"):
        read(SMALL).predict(["x", "X"])
    with pytest.raises(TypeError, match="list of tokens"):
        read(SMALL).predict("x")
    lenient = read(SMALL, handle_unknown="missing")
    assert lenient.score(["X", "x"]) == pytest.approx(
        np.logaddexp(lenient.score(["é", "x"]), lenient.score(["x", "x"]))
    )
    np.testing.assert_allclose(np.exp(lenient.trellis(["X"]).log_forward), [[0.5, 0.4, 0]])
    toy = Tagger(plain=True, pseudocount=0).fit(toy_corpus).to_json_model()
    assert toy.score(["See"]) == toy.score([]) == -math.inf
    for words in (["See"], []):
        with pytest.raises(ValueError, match=r"impossible|probability"):
            toy.predict(words)


def test_writing_saving_and_pickling_keep_every_number(read, tmp_path):
    model = read(b"\xef\xbb\xbf" + json.dumps(SMALL, indent=2).replace("\n", "\r\n").encode())
    model.predict(["x"])
    write_json_model(model, tmp_path / "copy.json")
    written = json.loads((tmp_path / "copy.json").read_text())
    written["P_trans"] = {a: {b: p for b, p in row.items() if p} for a, row in written["P_trans"].items()}
    assert written == SMALL
    model.save(tmp_path / "saved")
    for copy in (
        read_json_model(tmp_path / "copy.json"),
        load(tmp_path / "saved"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert copy.decode(["é", "x", "x"]) == model.decode(["é", "x", "x"])


@pytest.mark.parametrize(("tag", "message"), [(1, "must be strings"), ("<E>", "twice")])
def test_names_that_the_format_cannot_hold(tag, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        write_json_model(Tagger(plain=True).fit([[("a", tag)]]).to_json_model(), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"O"', '"o"', "key 'O' holds a list"),
        ('"Z", ', '"A", ', "S has 'A' twice"),
        ('"x": 0.2', '"x": 0.1', "emissions from 'A' sum to 0.9"),
        ('"x": 0.2', '"X": 0.2', "allow no 'X'"),
        ('"x": 0.2', '"x": "0.2"', "not a probability"),
        ('"x": 0.2', '"x": NaN', "not a probability"),
        ('"x": 1', '"x": true', "not a probability"),
        ('"x": 1', '"x": 1, "x": 1', "'x' occurs twice"),
        ('"Z": 0.1', '"<S>": 0.1', "allow no '<S>'"),
        (', "Z": {"x": 1}', "", "no row for 'Z'"),
        ('{"x": 1}', "[1]", "must be an object"),
        ("}}}", "}}", "not valid JSON"),
        ("{", "[" * 100_000, "not valid JSON"),
    ],
    ids=range(13),
)
def test_a_fault_is_named(old, new, message, read):
    with pytest.raises(ValueError, match=rf"model\.json.*{message}"):
        read(json.dumps(SMALL).replace(old, new, 1))


def test_other_encodings(read):
    content = json.dumps(SMALL, ensure_ascii=False).encode("utf-16")
    with pytest.raises(ValueError, match="encoding="):
        read(content)
    assert read(content, encoding="utf-16").symbols == ("x", "é")


def test_random_damage_gives_a_model_or_a_named_error(read):
    generator = random.Random(0)
    pieces = json.dumps(SMALL).split(" ")
    for _ in range(500):
        damaged = list(pieces)
        damaged[generator.randrange(len(pieces))] = generator.choice(
            [*pieces, "null,", "[],", "{},", "1e999,"]
        )
        try:
            assert read(" ".join(damaged)).score([]) <= 0
        except ValueError as error:
            assert "model.json" in str(error)


def test_a_change_is_not_silently_ignored(read):
    model = read(SMALL)
    with pytest.raises(AttributeError, match="make a new JsonModel"):
        model.transitions = np.full((4, 4), 0.25)
    with pytest.raises(ValueError, match="handle_unknown must be"):
        model.handle_unknown = "ignore"
    model.handle_unknown = "missing"
    assert model.predict(["?"]) == ["B"]


def test_a_sentence_that_cannot_end(read):
    model = read(SMALL | {"P_emission": SMALL["P_emission"] | {"B": {"x": 1}}})
    with pytest.raises(ValueError, match=r"impossible at step 1.*step 1 is the end"):
        model.predict(["é"])


def test_one_model_on_several_threads(read):
    model, sentences = read(SMALL), [["é", "x"] * length for length in range(1, 3000, 100)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(model.decode, sentences)) == list(map(read(SMALL).decode, sentences))
