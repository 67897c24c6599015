import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.colors import to_rgb
from numpy.testing import assert_allclose

import hmmc
from hmmc import plot
from hmmc.text import CharacterModel


def spans(ax):
    return [(path.vertices[0, 0], path.vertices[2, 0]) for path in ax.collections[0].get_paths()]


def test_each_run_is_shaded_in_its_states_colour(levels, texts_of):
    ax = plot.states(levels, [0, 0, 5, 5, 5, 0])
    assert spans(ax) == [(-0.5, 1.5), (1.5, 4.5), (4.5, 5.5)]
    for fill, state in zip(ax.collections[0].get_facecolor(), [0, 1, 0], strict=True):
        assert_allclose(1 - fill[:3], 0.4 * (1 - np.array(to_rgb(plot.state_color(state)))))
    assert {"step", "observation", "state 0", "state 1"} <= set(texts_of(ax))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("draw", [plot.states, plot.probabilities])
def test_dates_are_the_time_axis(levels, texts_of, draw, zone):
    index = pd.date_range("2020-03-01", periods=40, tz=zone, name="day")
    ax = draw(levels, pd.Series(levels.sample(40)[0].ravel(), index))
    assert_allclose(ax.get_xlim(), dates.date2num(index[[0, -1]].to_pydatetime()) + np.array([-0.5, 0.5]))
    assert {"day", "Mar"} <= set(texts_of(ax))


def test_periods_are_dates_and_an_unordered_index_is_not_used(levels):
    quarters = pd.period_range("2000Q1", periods=3, freq="Q")
    assert plot.states(levels, pd.Series([0, 5, 0], quarters)).get_xlabel() == "date"
    assert plot.states(levels, pd.Series([0, 5, 0], [9, 3, 7])).get_xlim() == (-0.5, 2.5)


def test_a_million_points_are_thinned_and_keep_their_outlier(levels):
    X, _ = levels.sample(10**6)
    X[123_457] = 40
    ax = plot.states(levels, X)
    assert len(spans(ax)) <= 2000
    assert len(ax.lines[0].get_ydata()) == 4000
    assert (ax.lines[0].get_ydata().min(), ax.lines[0].get_ydata().max()) == (X.min(), 40)
    assert len(plot.probabilities(levels, X).collections[0].get_paths()[0]) < 10_000


def test_a_brief_state_in_a_long_series_is_kept():
    path = np.zeros(100_000, int)
    path[777] = 1
    assert spans(plot.states(path, path))[1] == (776.5, 777.5)


@pytest.mark.parametrize("filtered", [False, True])
def test_bands_are_the_probabilities(levels, filtered):
    X = [2.4, 2.7, 2.2, 3.0]
    expected = (levels.filter_proba if filtered else levels.predict_proba)(X)[:, 0]
    band = plot.probabilities(levels, X, filtered=filtered).collections[0].get_paths()[0]
    for step, top in enumerate(expected):
        assert band.contains_point((step, top - 1e-6)) and not band.contains_point((step, top + 1e-6))


@pytest.mark.parametrize(("X", "lengths"), [([[0, 0, 5], [5, 0]], None), ([0, 0, 5, 5, 0], [3, 2])])
def test_sequences_are_parted(levels, X, lengths):
    (line,) = plot.states(levels, X, lengths).collections[1].get_segments()
    assert line[0, 0] == 2.5


def test_gaps_stay_gaps_and_a_lone_value_shows(levels):
    for X in [0, None, 5, None, 0, 0], np.ma.masked_equal([0, 9, 5, 9, 0, 0], 9):
        line = plot.states(levels, X).lines[0]
        assert_allclose(line.get_ydata(), [0, np.nan, 5, np.nan, 0, 0])
        assert np.flatnonzero(line.get_markevery()).tolist() == [0, 2]


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda X: pd.DataFrame(X).to_records(index=False)])
def test_columns_are_chosen_and_named(texts_of, form):
    X = form({"a": [1.0, 2], "word": ["x", "y"], "b": [3, 4]})
    assert [line.get_ydata().tolist() for line in plot.states([0, 1], X).lines] == [[1, 2], [3, 4]]
    assert {"word", "x", "y"} <= set(texts_of(plot.states([0, 1], X, column="word")))


def test_names_stay_text_and_fit_a_figure_that_has_no_layout(texts_of):
    names = ["_hidden", r"$\nonsense{$"]
    _, ax = pyplot.subplots()
    assert plot.states([0, 1], pd.Series(["$x^$", "$"], name="$_$"), state_names=names, ax=ax) is ax
    assert {*names, "$x^$", "$_$"} <= set(texts_of(ax))


def test_states_that_share_a_colour_share_an_entry(texts_of):
    assert "state 0, state 12" in texts_of(plot.states(np.arange(14), np.arange(14)))


def test_bad_input_is_named_before_a_figure_is_made(levels):
    for call, message in [
        (lambda: plot.states([0, 1], [1, 2, 3]), "X has 3 steps"),
        (lambda: plot.states([0.5], [1]), "a state from 0 up"),
        (lambda: plot.states(levels, [1], state_names=["a"]), "each of the 2 states"),
        (lambda: plot.states(levels, [1], column="b"), "no column 'b'"),
        (lambda: plot.states(levels, [1], ax=3), "one matplotlib Axes"),
        (lambda: plot.states(hmmc.GaussianHMM(), [1]), "not fitted"),
        (lambda: plot.probabilities(levels), "give X"),
        (lambda: plot.probabilities([[0.2, 0.2]]), "sum to 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not pyplot.get_fignums()


def test_an_empty_text_among_others():
    model = CharacterModel(2, n_iter=2, random_state=0).fit("abab")
    ax = plot.states(model, ["aba", "", "ba"])
    assert ax.lines[0].get_ydata().tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(("state", "message"), [(2**63, "a state from 0 up"), (2**40, "too many to draw")])
def test_a_huge_state(state, message):
    with pytest.raises(ValueError, match=message):
        plot.states(np.array([0, state], np.uint64), [1, 2])
