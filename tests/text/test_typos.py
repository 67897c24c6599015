import itertools
import pickle
import random
import string

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from hmmc import load
from hmmc.text import TypoCorrector, _seams, _typos
from hmmc.text._letters import LetterCode

CLEAN = "the cat sat on the mat and the dog sat on the log " * 3
SPLIT = 48_000


@pytest.fixture(scope="module")
def sonnets(data):
    return [(data / f"shakespeare/Shakespeare_{name}.txt").read_text() for name in ("correct", "typos")]


@pytest.fixture
def corrector():
    return TypoCorrector().fit(CLEAN)


def slips(corrector, letter):
    row = corrector.emissionprob_[corrector.alphabet_.index(letter)]
    return {typed: value for typed, value in zip(corrector.alphabet_, row, strict=True) if value}


def test_the_sonnets(sonnets):
    train, test = [text[:SPLIT] for text in sonnets], [text[SPLIT:] for text in sonnets]
    assert TypoCorrector().fit(*train).score(*test) >= 0.90
    assert TypoCorrector(order=1).fit(*train).score(*test) == pytest.approx(0.64, abs=0.01)


@pytest.mark.parametrize(
    ("typed", "corrected"),
    [
        ("Tge CAR sat, ON tje\r\n  (lpg)!", "The CAT sat, ON the\r\n  (log)!"),
        ("tge 42 ca'r 猫 é 🙂\ud800\0 İ dog", "the 42 ca't 猫 é 🙂\ud800\0 İ dog"),
        ("the cét sar", "the cét sat"),
        *((text, text) for text in ["", " ", "'", "...", "7", "\n\n", CLEAN]),
    ],
    ids=ascii,
)
def test_case_punctuation_and_unknown_characters_pass_through(typed, corrected, corrector):
    assert corrector.correct(typed) == corrected


def test_random_text_keeps_all_but_its_known_letters(corrector):
    generator = random.Random(0)
    texts = ["".join(generator.choices("tgeCAr  \n.'7é🙂ẞ", k=generator.randrange(30))) for _ in range(1500)]
    corrected = corrector.set_params(n_jobs=3).correct(texts)
    assert corrected == [corrector.correct(text) for text in texts] != texts
    masked = str.maketrans(string.ascii_letters, "a" * 26 + "A" * 26)
    assert [text.translate(masked) for text in corrected] == [text.translate(masked) for text in texts]
    assert corrector.correct([]) == []


@pytest.mark.parametrize(
    ("noisy_spaces", "expected"), [(False, ["a-b-a?b-a", "", "", "ab"]), (True, ["a  b-a?b-a", "", "", "ab"])]
)
def test_steps(noisy_spaces, expected):
    symbols, bounds, _ = LetterCode(" ab").steps([" A  b, a12éb   a.", "", "'?", "a'b"], noisy_spaces)
    assert ["".join(" ab-?"[s] for s in symbols[a:b]) for a, b in itertools.pairwise(bounds)] == expected


def test_keyboards():
    def neighbours(keyboard, letter):
        return "".join(slips(TypoCorrector(keyboard=keyboard).fit(CLEAN), letter))

    assert slips(TypoCorrector(error_rate=0.2).fit(CLEAN), "q") == {"q": 0.8, "a": 0.1, "w": 0.1}
    assert neighbours("qwerty", "g") == "bfghtvy"
    assert neighbours("QWERTZ", "l") == "klopö"
    assert neighbours("dvorak", "o") == "aeoq"
    assert neighbours(["ABC", "DEF", "ghostlmn"], "a") == "abd"
    assert neighbours({"t": "rr;Y"}, "t") == "rty"
    with pytest.raises(ValueError, match="not on the keyboard"):
        TypoCorrector().fit("мама мыла раму")


def test_counted_errors():
    corrector = TypoCorrector().fit(["aaaaA,", "aa bbb"], ["aaabB.", "aa bbb"])
    assert slips(corrector, "a") == {"a": 6 / 8, "b": 2 / 8}
    assert slips(corrector, "b") == {"b": 1}
    assert set(slips(TypoCorrector().fit("aaa bc", "aab bc"), "c")) == set(
        "abc"
    )  # a lone slip hints at others


def test_spaces_are_corrected_only_if_they_were_mistyped(corrector):
    assert corrector.correct("the c t satvon the mat").count(" ") == 5
    noisy = TypoCorrector().fit(CLEAN, CLEAN.replace("cat", "c t").replace("dog sat", "dogvsat"))
    assert noisy.correct("The c t satvon the mat,   and") == "The cat sat on the mat,   and"


def test_the_error_model_can_be_replaced(corrector):
    with pytest.raises(ValueError, match="read-only"):
        corrector.emissionprob_[1, 1] = 0
    corrector.emissionprob_ = np.eye(27)
    assert corrector.correct("tge cat") == "tge cat"
    corrector.emissionprob_ = np.eye(27) * 2
    with pytest.raises(ValueError, match="sum to 1"):
        corrector.correct("tge cat")


def test_em_learns_typos_from_typed_text_alone(sonnets):
    clean, typed = sonnets
    corrector = TypoCorrector().fit(clean[:SPLIT]).fit_errors(typed[SPLIT:])
    assert corrector.score(clean[SPLIT:], typed[SPLIT:]) > 0.88
    assert slips(corrector, "e")["f"] == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(
    ("letters", "signs"),
    [
        (string.ascii_lowercase,) * 2,
        (" " + string.ascii_lowercase,) * 2,
        (string.ascii_lowercase, "".join(map(chr, range(0x430, 0x44A)))),
    ],
    ids=["letters", "space too", "another script"],
)
def test_em_solves_a_cipher(letters, signs, sonnets):
    plain = sonnets[0][SPLIT:][:1500].strip()
    cipher = plain.translate(str.maketrans(letters, "".join(random.Random(1).sample(signs, len(signs)))))
    assert TypoCorrector().fit(sonnets[0][:SPLIT]).fit_errors(cipher).score(plain, cipher) > 0.99


def test_em_leaves_faultless_text_and_stray_letters_alone(sonnets):
    text = sonnets[0][SPLIT:][:1000].replace("love", "lové") + " 猫"
    assert TypoCorrector().fit(sonnets[0][:SPLIT]).fit_errors(text).correct(text) == text


@pytest.mark.parametrize("text", ["a", "zz", ["", "t 7 t", ""]])
def test_em_on_next_to_nothing(text, corrector):
    np.testing.assert_allclose(corrector.fit_errors(text).emissionprob_.sum(axis=1), 1)
    assert corrector.correct(CLEAN) == CLEAN


def test_em_gives_the_same_bits_on_any_threads(sonnets):
    fits = [
        TypoCorrector(2, n_jobs=n).fit(sonnets[0][:20_000]).fit_errors(sonnets[1][-30_000:]) for n in (1, 3)
    ]
    np.testing.assert_array_equal(fits[0].emissionprob_, fits[1].emissionprob_)


@pytest.mark.parametrize(
    ("method", "arguments", "error", "message"),
    [
        ("fit", ("abc", "ab"), ValueError, "length 3, but the typed text has length 2"),
        ("fit", (["a", "bc"], ["ab", "c"]), ValueError, "number 0 has length 1"),
        ("fit", (["a", "b"], "ab"), ValueError, "2 clean texts, but 1"),
        ("fit", ("",), ValueError, "no words"),
        ("fit", ([], []), ValueError, "no words"),
        ("fit", ("12, 13",), ValueError, "no words"),
        ("fit", (b"abc",), TypeError, "must be a string"),
        ("fit", ("".join(map(chr, range(0x4E00, 0x6000))),), ValueError, "limit is 3000"),
        ("fit_errors", ("...",), ValueError, "no letters"),
        ("correct", (None,), TypeError, "must be a string"),
        ("score", ("abc", "ab"), ValueError, "length 3"),
        ("score", ("abc", "abc"), ValueError, "no typos"),
    ],
    ids=range(12),
)
def test_bad_input_leaves_the_model_as_it_was(method, arguments, error, message, corrector):
    with pytest.raises(error, match=message):
        getattr(corrector, method)(*arguments)
    assert corrector.correct("tge car") == "the cat"


@pytest.mark.parametrize(
    "setting",
    [
        {"order": 11},
        {"error_rate": 1},
        {"keyboard": "abc"},
        {"keyboard": {"ab": "c"}},
        {"keyboard": {"a": 1}},
    ],
)
def test_bad_settings(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        TypoCorrector(**setting).fit(CLEAN)


def test_it_must_be_fitted():
    with pytest.raises(NotFittedError):
        TypoCorrector().correct("a")


def test_saving_and_pickling(tmp_path):
    corrector = TypoCorrector(3, keyboard={"h": "g", "t": "r"}).fit(CLEAN)
    corrector.save(tmp_path / "typos")
    for restored in (load(tmp_path / "typos"), pickle.loads(pickle.dumps(corrector))):
        assert restored.get_params() == corrector.get_params()
        assert restored.correct("Tge car") == "The cat"
    corrector.alphabet_ = " a"
    corrector.save(tmp_path / "typos")
    with pytest.raises(ValueError, match="invalid"):
        load(tmp_path / "typos")


@pytest.mark.parametrize(("order", "overlap", "joined"), [(1, 512, True), (5, 512, True), (5, 1, False)])
def test_one_long_text_by_pieces(order, overlap, joined, sonnets, monkeypatch):
    corrector, paths = TypoCorrector(order, n_jobs=1).fit(sonnets[0][:SPLIT]), []
    whole = corrector.correct(sonnets[1])

    def path_by_pieces(*arguments):
        paths.append(_seams.path_by_pieces(*arguments))
        return paths[-1]

    monkeypatch.setattr(_seams, "OVERLAP", overlap)
    monkeypatch.setattr(_typos, "path_by_pieces", path_by_pieces)
    assert corrector.set_params(n_jobs=3).correct(sonnets[1]) == whole
    assert (paths[0] is not None) == joined


def test_a_dict_is_not_taken_for_its_keys(corrector):
    with pytest.raises(TypeError, match="string or a list of strings"):
        corrector.correct({"title": "tge cat"})
