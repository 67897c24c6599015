import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import hmmc
from hmmc import plot
from hmmc.text import CharacterModel


def with_chain(model, **parameters):
    n = model.n_components
    vars(model).update(startprob_=np.full(n, 1 / n), transmat_=np.full((n, n), 1 / n), **parameters)
    return model


MATRIX = np.array([[2, 0.3, -1.2], [0.3, 1, 0], [-1.2, 0, 3]])


@pytest.mark.parametrize(
    ("kind", "covars", "matrix"),
    [("full", [MATRIX], MATRIX), ("tied", MATRIX, MATRIX), ("diag", [[2, 1, 3]], np.diag([2, 1, 3]))],
)
@pytest.mark.parametrize("mixture", [False, True])
def test_ellipses_hold_half_and_95_percent(kind, covars, matrix, mixture, texts_of):
    if mixture:
        model = hmmc.GMMHMM(covariance_type=kind)
        with_chain(model, means_=[[[1, 2, 3]]], covars_=[covars], weights_=[[1]])
    else:
        model = with_chain(hmmc.GaussianHMM(1, kind), means_=[[1, 2, 3]], covars_=covars)
    ax = plot.ellipses(model, columns=(2, 0))
    precision = np.linalg.inv(matrix[np.ix_([2, 0], [2, 0])])
    for patch, level in zip(ax.patches, [0.5, 0.95], strict=True):
        offsets = patch.get_xy() - [3, 1]
        assert_allclose(stats.chi2(2).cdf((offsets @ precision * offsets).sum(axis=1)), level)
    assert {"column 2", "column 0"} <= set(texts_of(ax))


def test_the_path_stops_at_the_end_of_the_first_sequence():
    model = with_chain(hmmc.GaussianHMM(2), means_=[[0, 0], [4, 4]], covars_=np.ones((2, 2)))
    X, _ = model.sample(30, 0)
    ax = plot.ellipses(model, X, [12, 18])
    assert_allclose(ax.lines[0].get_xydata(), X[:12])
    assert_allclose(ax.collections[0].get_offsets(), X)


def test_curves_are_marginal_densities_however_narrow(texts_of):
    model = with_chain(hmmc.GaussianHMM(2), means_=[[0, 1], [0, 5]], covars_=[[1, 4], [1, 1e-8]])
    ax = plot.emissions(model, column=1)
    for line, law in zip(ax.lines, [stats.norm(1, 2), stats.norm(5, 1e-4)], strict=True):
        assert_allclose(line.get_ydata(), law.pdf(line.get_xdata()), atol=1e-12)
        assert line.get_ydata().max() > 0.99 * law.pdf(law.mean())
    assert "density" in texts_of(ax)


def test_counts_are_weighted_by_their_share_of_the_data(texts_of):
    model = with_chain(hmmc.PoissonHMM(2), lambdas_=[[1], [40]])
    ax = plot.emissions(model, [0, 1, 2, 41])
    total, low, high = (line.get_ydata() for line in ax.lines)
    assert_allclose(high, 0.25 * stats.poisson(40).pmf(ax.lines[0].get_xdata()), atol=1e-9)
    assert_allclose(total, low + high)
    assert {"probability", "data"} <= set(texts_of(ax))


def test_few_symbols_are_bars_and_many_are_a_table(texts_of):
    table = [[0.1, 0.2, 0.7], [0.5, 0.5, 0]]
    ax = plot.emissions(with_chain(hmmc.CategoricalHMM(2), emissionprob_=table, symbols_=["$^$", " ", "\n"]))
    assert_allclose([bar.get_height() for bar in ax.patches], np.ravel(table))
    assert {"$^$", "␣", r"'\n'"} <= set(texts_of(ax))
    table = np.random.default_rng(0).dirichlet(np.ones(100), 5)
    ax = plot.emissions(with_chain(hmmc.CategoricalHMM(5), emissionprob_=table))
    assert ax.images[0].get_array().max() == table.max()
    assert "symbol (30 of 100)" in texts_of(ax)


@pytest.mark.parametrize("n_states", range(1, 6))
def test_a_full_diagram_labels_every_move_apart(n_states, texts_of):
    matrix = np.random.default_rng(0).dirichlet(np.full(n_states, 9), n_states)
    labels = texts_of(plot.transitions(matrix))[n_states:]
    assert_allclose(np.array(labels, float), matrix.ravel(), atol=0.005)


def test_a_sticky_chain_keeps_its_arrows_and_zeros_have_none(texts_of):
    labels = texts_of(plot.transitions([[1 - 1e-6, 1e-6], [0, 1]], state_names=["$", "$^$"]))
    assert labels == ["$", "$^$", ">.99", "1e-06", "1"]


def test_many_moves_are_a_table(texts_of):
    matrix = np.random.default_rng(0).dirichlet(np.ones(25), 25)
    ax = plot.transitions(matrix)
    assert_allclose(ax.images[0].get_array(), matrix)
    assert {"from state", "to state"} <= set(texts_of(ax))


def test_curves_of_fitting_and_selection(levels, texts_of):
    X, _ = levels.sample(300)
    result = hmmc.select_model(hmmc.GaussianHMM(n_init=2, tol=0.1, random_state=0), X, [3, 1, 2])
    ax = plot.selection(result)
    assert_allclose(ax.lines[0].get_ydata(), result.table["bic"][[1, 2, 0]])
    assert "BIC: best with 2" in texts_of(ax)
    ax = plot.convergence(result.best_model)
    assert_allclose(ax.lines[0].get_ydata(), result.best_model.monitor_.history)
    assert "iteration" in texts_of(ax)
    with pytest.raises(ValueError, match="criterion must be one of 'bic', 'aic'"):
        plot.selection(result, criterion="heldout")


def test_the_best_heldout_likelihood_is_the_highest(levels):
    result = hmmc.select_model(hmmc.GaussianHMM(random_state=0), levels.sample(300)[0], [1, 2], "heldout")
    assert plot.selection(result).lines[1].get_xydata().tolist() == [[2, result.table["heldout"][1]]]


def test_a_character_model_shows_its_learning_curve():
    model = CharacterModel(13, n_iter=4, random_state=0).fit("abc" * 100, validation="abcabc")
    assert_allclose(plot.convergence(model).lines[0].get_xydata(), model.learning_curve_)


@pytest.mark.parametrize("keys", [("kind", "count"), (0, 1)])
def test_mixed_columns_are_drawn_one_at_a_time(keys, texts_of):
    families = dict(zip(keys, [hmmc.emissions.Categorical(), hmmc.emissions.Poisson()], strict=True))
    X = np.array([["a", 1], ["a", 3], ["b", 2], ["a", 2]], object)
    model = hmmc.HMM(1, families).fit(X)
    ax = plot.emissions(model, column=keys[0])
    assert_allclose([bar.get_height() for bar in ax.patches], [0.75, 0.25])
    assert {"a", "b"} <= set(texts_of(ax))
    line = plot.emissions(model, X, column=keys[1]).lines[1]
    assert_allclose(line.get_ydata(), stats.poisson(2).pmf(line.get_xdata()))


def test_an_autoregression_has_states_to_draw_but_no_emissions():
    model = with_chain(hmmc.AutoregressiveHMM(), intercepts_=[[0]], coefs_=[[[[0.5]]]], covars_=[[[1]]])
    assert plot.states(model, [1, 2, 0]).lines[0].get_ydata().tolist() == [1, 2, 0]
    with pytest.raises(ValueError, match="depends on the past"):
        plot.emissions(model)


def test_a_sparse_chain(levels):
    dense = np.array(levels.transmat_)
    levels.transmat_ = sparse.csr_array(dense)
    assert_allclose(plot.transitions(levels, kind="table").images[0].get_array(), dense)


def test_bad_input_is_named(levels):
    plane = with_chain(hmmc.GaussianHMM(1), means_=[[0, 0]], covars_=[[1, 1]])
    for call, message in [
        (lambda: plot.ellipses(levels), "two columns"),
        (lambda: plot.ellipses(plane, columns=(1, 1)), "two different columns"),
        (lambda: plot.ellipses(with_chain(hmmc.PoissonHMM(), lambdas_=[[1, 1]])), "not Poisson"),
        (lambda: plot.emissions("model"), "fitted hmmc estimator"),
        (lambda: plot.emissions(levels, [np.nan]), "no value"),
        (lambda: plot.transitions([[0.5, 0.5]]), "square matrix"),
        (lambda: plot.transitions([[0.5, 0.2], [0, 1]]), "sum"),
        (lambda: plot.transitions(levels, threshold=2), "threshold"),
        (lambda: plot.convergence(levels), "no record"),
        (lambda: plot.selection(levels), "select_model"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
