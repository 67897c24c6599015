"""Every form of input means the same as the plain array."""

import numpy as np
import pandas as pd
import pytest
from models import Enumeration, assert_same_parameters, draw, random_model, stepped
from numpy.testing import assert_allclose, assert_array_equal

import hmmc


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


ONE_SEQUENCE = {
    "lists": lambda X: X.tolist(),
    "tuples": lambda X: tuple(map(tuple, X.tolist())),
    "strided": lambda X: X.repeat(2, axis=0).repeat(2, axis=1)[::2, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "float32": lambda X: X.astype(np.float32),
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "objects": lambda X: X.astype(object),
    "unmasked": np.ma.array,
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).convert_dtypes(),
    "list of one": lambda X: [X],
}
SEVERAL = {
    "arrays": list,
    "tuple": tuple,
    "lists": lambda parts: [part.tolist() for part in parts],
    "frames": lambda parts: [pd.DataFrame(part) for part in parts],
    "mixed": lambda parts: [parts[0], parts[1].tolist(), pd.DataFrame(parts[2])],
    "objects": lambda parts: np.fromiter(parts, object),
}
GAPS = {
    "nan": lambda X, gaps: np.where(gaps, np.nan, X),
    "none": lambda X, gaps: np.where(gaps, None, X),
    "none in lists": lambda X, gaps: np.where(gaps, None, X).tolist(),
    "mask": lambda X, gaps: np.ma.array(np.where(gaps, -7, X), mask=gaps),
    "masked rows": lambda X, gaps: [np.ma.array(X, mask=gaps)],
    "pandas": lambda X, gaps: pd.DataFrame(X).convert_dtypes().mask(gaps),
}
main_kinds = pytest.mark.parametrize(
    "kind", ["categorical", "poisson", "multinomial", "full", "mixture-diag"]
)


def assert_same_meaning(model, data, plain):
    assert model.score(*data) == model.score(*plain)
    assert_array_equal(model.predict_proba(*data), model.predict_proba(*plain))
    assert_same_parameters(stepped(model, *data), stepped(model, *plain))


@main_kinds
@pytest.mark.parametrize("form", ONE_SEQUENCE)
def test_one_sequence(kind, form):
    X = draw(kind, 40)[0]
    X = X.astype(np.float32).astype(X.dtype)
    assert_same_meaning(random_model(kind), [ONE_SEQUENCE[form](X)], [X])


@main_kinds
@pytest.mark.parametrize("form", SEVERAL)
@pytest.mark.parametrize("lengths", [[20, 1, 9], [1, 20, 9], [10, 10, 10]], ids=str)
def test_several_sequences(kind, form, lengths):
    X = draw(kind, 30)[0]
    parts = np.split(X, np.cumsum(lengths)[:-1])
    assert_same_meaning(random_model(kind), [SEVERAL[form](parts)], [X, lengths])


@main_kinds
def test_a_stack_of_sequences(kind):
    X = draw(kind, 30)[0]
    assert_same_meaning(random_model(kind), [X.reshape(3, 10, -1)], [X, [10] * 3])


@pytest.mark.parametrize("estimator", [hmmc.CategoricalHMM, hmmc.PoissonHMM, hmmc.GaussianHMM])
def test_one_column(estimator):
    x = draw("categorical", 60)[0][:, 0]
    model = estimator(2, random_state=0).fit(x).set_params(init_params="")
    for form in x.tolist(), pd.Series(x), *(x.astype(code) for code in np.typecodes["AllInteger"]):
        assert_same_meaning(model, [form], [x[:, None]])
    for parts in [x[:20], x[20:]], [x[:20].tolist(), x[20:].tolist()], [pd.Series(x[:20]), pd.Series(x[20:])]:
        assert_same_meaning(model, [parts], [x[:, None], [20, 40]])
    assert_same_meaning(model, [[x[:30], x[30:]]], [x[:, None], [30, 30]])


@pytest.mark.parametrize("form", GAPS)
def test_gaps_are_marginalised(kind, form):
    model, X = random_model(kind), draw(kind, 5)[0]
    gaps = np.array([[1, 0, 0], [0, 0, 0], [1, 1, 1], [0, 1, 1], [0, 1, 0]], bool)[:, : X.shape[1]]
    exact = Enumeration(model, np.where(gaps, np.nan, X))
    score, posteriors = model.score_samples(GAPS[form](X, gaps))
    assert score == pytest.approx(exact.score)
    assert_allclose(posteriors, exact.posteriors, atol=1e-12)


@main_kinds
def test_a_default_fit_with_gaps(kind):
    truth, X = random_model(kind, spread=5), draw(kind, 400, spread=5)[0].astype(float)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    best = stepped(truth, X, n_iter=50).score(X)
    assert truth.set_params(init_params=None, random_state=0).fit(X).score(X) > best - 3


@pytest.mark.parametrize(
    "alphabet",
    [
        list("abcde"),
        ["ant", "bee", "cat", "dog", "eel"],
        [(0, i) for i in range(5)],
        [b"a", b"b", b"c", b"d", b"e"],
    ],
    ids=["letters", "words", "tuples", "bytes"],
)
def test_any_hashable_symbols(alphabet):
    codes = draw("categorical", 100, spread=4)[0][:, 0]
    codes[:5] = range(5)
    symbols = [alphabet[code] for code in codes]
    plain = hmmc.CategoricalHMM(2, random_state=0).fit(codes)
    for form in symbols, pd.Series(symbols), [symbols]:
        model = hmmc.CategoricalHMM(2, random_state=0).fit(form)
        assert model.symbols_.tolist() == alphabet
        assert model.score(form) == plain.score(codes)
    assert model.sample(9)[0][:, 0].tolist() == [alphabet[code] for code in plain.sample(9)[0][:, 0]]


def test_symbols_of_mixed_types_stay_distinct():
    model = hmmc.CategoricalHMM().fit([1, "1", (1, 1), "1", None, frozenset()])
    assert model.symbols_.tolist() == [1, "1", (1, 1), frozenset()]
    assert_allclose(model.emissionprob_, [[0.2, 0.4, 0.2, 0.2]])


def test_an_unseen_symbol_is_missing_or_an_error():
    model = hmmc.CategoricalHMM(2, random_state=0).fit("aaaabbbbaaaabbb")
    assert model.score("abz") == model.score(["a", "b", None]) == pytest.approx(model.score("ab"))
    with pytest.raises(ValueError, match="'z' was not seen"):
        model.set_params(handle_unknown="error").score("abz")


def test_the_data_are_left_alone(kind):
    X = draw(kind, 50)[0].astype(float)
    X[3] = np.nan
    stepped(random_model(kind).set_params(init_params=None, n_init=2), given := X.copy())
    assert_array_equal(given, X)


@pytest.mark.parametrize("repeats", [1, 9])
def test_nul_is_a_character_like_any_other(repeats):
    model = hmmc.CategoricalHMM(1).fit("a\0b" * 9)
    assert model.score("\0" * repeats) == pytest.approx(repeats * np.log(1 / 3))


def test_a_list_that_might_be_a_tables_rows_gets_a_warning():
    table = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.warns(UserWarning, match="20 sequences of 3 steps"):
        assert hmmc.GaussianHMM().fit(list(table)).means_.shape == (1, 1)
    for plain in list(table.T), table[..., None], list(table[..., None]):
        assert hmmc.GaussianHMM().fit(plain).means_.shape == (1, 1)


def test_all_ones_are_lengths_with_a_warning_unless_the_lengths_are_known():
    model, X, ones = random_model("categorical"), draw("categorical", 8)[0], np.ones(8, int)
    with pytest.warns(UserWarning, match="all ones"):
        assert_same_parameters(stepped(model, X, ones), stepped(model, X, lengths=ones))
    for labelled in stepped(model, X, ones, lengths=[8]), stepped(model, [X[:3], X[3:]], ones):
        assert_allclose(labelled.emissionprob_[1], np.bincount(X[:, 0], minlength=5) / 8, atol=1e-8)


WORDS = ["c", "a", None, "unseen", "e", "a"]


@pytest.mark.parametrize(
    ("X", "given", "lengths"),
    [
        (WORDS, None, [6]),
        (WORDS, [2, 4], [2, 4]),
        ([WORDS[:4], WORDS[4:]], None, [4, 2]),
        ([WORDS[:2], WORDS[2:]], None, [2, 4]),
        ([[word] for word in WORDS], None, [6]),
        ([[word] for word in WORDS], [2, 4], [2, 4]),
        (["c", "a", np.nan, ("x", 1), "e", "a"], None, [6]),
        ("ca\0\U0001f600ea", [2, 4], [2, 4]),
        (np.array(list("ca??ea"), ">U1"), None, [6]),
        (pd.Series(WORDS, dtype="category"), [2, 4], [2, 4]),
    ],
)
def test_named_symbols_in_every_form(X, given, lengths):
    model = random_model("categorical")
    expected = model.score_sequences([2, 0, None, None, 4, 0], lengths)
    model.symbols_ = list("abcde")
    assert_array_equal(model.score_sequences(X, given), expected)


@pytest.mark.parametrize("holder", [list, lambda text: np.array(list(text), object)])
def test_symbols_may_be_changed_in_place(holder):
    model = random_model("categorical")
    before, after = model.score([0, 0, 4]), model.score([4, 4, 0])
    model.symbols_ = holder("abcde")
    assert model.score("aae") == before
    model.symbols_[0], model.symbols_[4] = "e", "a"
    assert model.score("aae") == after


def test_a_long_frame_of_nullable_columns():
    model, X = random_model("poisson"), draw("poisson", 6000)[0].astype(float)
    X[::7, 1] = np.nan
    assert model.score(pd.DataFrame(X).astype({0: "int32", 1: "Int64", 2: "Float64"})) == model.score(X)


def categories(items):
    return pd.Series(items, dtype=object).astype("category")


LARGE = [2**60 + code for code in range(5)]  # as floats they are all one number
PAIRS = [(code, "x") for code in range(5)]


@pytest.mark.parametrize(
    ("symbols", "form"),
    [
        (LARGE, list),
        (LARGE, lambda items: [items]),
        (LARGE, lambda items: pd.Series(items, dtype="Int64")),
        (LARGE, categories),
        ([-1, 0.5, 2**63, 2**63 + 1, 2**63 + 2], list),
        (PAIRS, lambda items: [[item] for item in items]),
        (["", *"abcd"], lambda items: np.array(["?" if item is None else item for item in items])),
        (["\0", *"abcd"], lambda items: "".join("?" if item is None else item for item in items)),
    ],
)
def test_symbols_that_numpy_would_change(symbols, form):
    model, codes = random_model("categorical"), [2, 0, None, 3, 4, 0]
    expected = model.score_sequences(codes)
    model.symbols_ = symbols
    X = form([None if code is None else symbols[code] for code in codes])
    assert_array_equal(model.score_sequences(X), expected)


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_dates_in_another_form_are_not_taken_for_gaps(unit):
    days = np.array(["2020-01-01", "2020-01-02", "2020-01-02"] * 9, f"datetime64[{unit}]")
    model = hmmc.CategoricalHMM(1).fit(days)
    expected = 9 * np.log(1 / 3) + 18 * np.log(2 / 3)
    stream = model.stream()
    for day in days:
        stream.update(day)
    assert_allclose([model.score(days), stream.log_likelihood], expected)
    with pytest.raises(ValueError, match="same type and unit"):
        model.score(days.astype("datetime64[s]"))
    with pytest.raises(ValueError, match="same type and unit"):
        hmmc.CategoricalHMM(1).fit(list(days)).score(pd.Series(days.astype("M8[ns]"), dtype="category"))
