"""Steps of EM, with priors, weights, known states and end states."""

import numpy as np
import pytest
from hmmlearn import hmm
from models import (
    COLUMNS,
    Enumeration,
    assert_same_parameters,
    blank,
    draw,
    normalised,
    parameters_of,
    random_model,
    stepped,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import hmmc

LENGTHS = [100, 1, 199]


def priors(kind):
    rng = np.random.default_rng(1)
    chain = {"startprob_prior": rng.uniform(1, 3, 3), "transmat_prior": rng.uniform(1, 3, (3, 3))}
    matrix = np.eye(COLUMNS) + 0.5
    gaussian = {"means_prior": rng.normal(size=(3, COLUMNS)), "means_weight": 2.0, "covars_weight": 7.0}
    mixture = {"means_prior": 0.5, "means_weight": 2.0, "covars_weight": 3.0, "weights_prior": 2.5}
    own = {
        "categorical": {"emissionprob_prior": rng.uniform(1, 3, (3, 5))},
        "poisson": {},  # hmmlearn weighs its prior against all of the steps, not against the state's own
        "multinomial": {},
        "spherical": gaussian | {"covars_prior": 0.7},
        "diag": gaussian | {"covars_prior": rng.uniform(1, 2, (3, COLUMNS))},
        "full": gaussian | {"covars_prior": np.array([matrix, 2 * matrix, 3 * matrix])},
        "tied": gaussian | {"covars_prior": matrix},
        "mixture-spherical": mixture | {"covars_prior": 2.0},
        "mixture-diag": mixture | {"covars_prior": 2.0},
        "mixture-full": mixture | {"covars_prior": matrix},
        "mixture-tied": mixture | {"covars_prior": matrix},
    }
    return chain | own[kind]


@pytest.mark.parametrize("with_priors", [False, True])
def test_a_step_is_hmmlearns(kind, with_priors):
    X, _ = draw(kind, 300, seed=1)
    options = priors(kind) if with_priors else {}
    if not with_priors and kind in hmm.COVARIANCE_TYPES:  # its defaults here are not flat
        options = {"covars_prior": 0}
    elif not with_priors and kind == "mixture-spherical":
        options = {"covars_prior": -(COLUMNS + 2) / 2}
    # hmmlearn takes a mixture's squares about the old means, so there the two move in separate steps.
    for letters in ("stmw", "c") if kind.startswith("mixture") else (blank(kind).params,):
        peer = random_model(kind, library=hmm, n_iter=1, params=letters, **options).fit(X, LENGTHS)
        ours = stepped(random_model(kind, params=letters, **options), X, LENGTHS)
        for name, value in parameters_of(ours).items():
            expected = getattr(peer, name)
            if (kind, name) == ("spherical", "covars_"):  # it repeats each state's matrix
                expected = expected[::COLUMNS]
            assert_allclose(value, expected, rtol=1e-8, atol=1e-12, err_msg=name)


def test_conjugate_priors_on_counts():
    X = draw("multinomial", 5)[0]
    model = random_model("poisson", lambdas_prior=3.0, lambdas_weight=2.0)
    shares = Enumeration(model, X).posteriors.T
    assert_allclose(stepped(model, X).lambdas_, (shares @ X + 3) / (shares.sum(axis=1, keepdims=True) + 2))
    model = random_model("multinomial", emissionprob_prior=2.5)
    shares = Enumeration(model, X).posteriors.T
    assert_allclose(stepped(model, X).emissionprob_, normalised(shares @ X + 1.5))


def test_the_likelihood_never_falls_even_with_gaps(kind):
    X = draw(kind, 300, seed=2)[0].astype(float)
    X[np.random.default_rng(0).random(X.shape) < 0.2] = np.nan
    history = stepped(random_model(kind), X, LENGTHS, n_iter=25).monitor_.history
    assert len(history) == 25
    assert np.diff(history).min() > -1e-9


@pytest.mark.parametrize("kind", ["diag", "full", "poisson", "mixture-full"])
def test_a_fit_with_gaps_ends_where_the_gradient_vanishes(kind):
    X = draw(kind, 300, n=1)[0].astype(float)
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    model = random_model(kind, 1, tol=1e-9, n_iter=10_000).fit(X)
    values, peak = getattr(model, "lambdas_" if kind == "poisson" else "means_"), model.score(X)
    for array in values, getattr(model, "covars_", values):
        for change in 0.999, 1.001:
            array *= change
            assert model.score(X) < peak
            array /= change


def test_only_the_parameters_named_change(kind):
    X, start = draw(kind, 200, seed=3)[0], random_model(kind)
    letters = dict(zip(parameters_of(start), (name[0] for name in parameters_of(start)), strict=True))
    for letter in letters.values():
        after = parameters_of(stepped(random_model(kind, params=letter), X))
        changed = [name for name, value in parameters_of(start).items() if (value != after[name]).any()]
        assert [letters[name] for name in changed] == [letter]


@pytest.mark.parametrize("unit", [1, 1e-30, 1e30])
def test_a_weight_counts_a_sequence_so_many_times(kind, unit):
    a, b, c = np.split(draw(kind, 180, seed=4)[0], 3)
    weighted = random_model(kind, tol=0.1 * unit).fit([a, b, c], sample_weight=unit * np.array([3, 0, 1]))
    assert_same_parameters(weighted, random_model(kind, tol=0.1).fit([a, a, a, c]), 1e-6, 1e-9)


def test_small_weights_do_not_end_a_default_fit_early():
    parts = np.split(draw("poisson", 400)[0], 2)
    fits = [blank("poisson", random_state=0).fit(parts, sample_weight=[w, w]) for w in (1, 2.0**-30)]
    assert_same_parameters(*fits, 1e-6, 1e-9)


@pytest.mark.parametrize("prior", [1, 2.5])
def test_known_states_are_counted(prior):
    X, states = draw("categorical", 300)
    model = hmmc.CategoricalHMM(3, prior, prior, emissionprob_prior=prior).fit(X, states, lengths=[100, 200])
    starts, moves, symbols = np.zeros(3), np.zeros((3, 3)), np.zeros((3, 5))
    np.add.at(starts, states[[0, 100]], 1)
    np.add.at(moves, (np.delete(states[:-1], 99), np.delete(states[1:], 99)), 1)
    np.add.at(symbols, (states, X[:, 0]), 1)
    for name, counts in ("startprob_", starts), ("transmat_", moves), ("emissionprob_", symbols):
        assert_allclose(getattr(model, name), normalised(counts + prior - 1), atol=1e-8)
    assert model.converged_


def test_known_states_give_each_groups_moments():
    X, states = draw("full", 300)
    model = blank("full").fit(np.split(X, [120]), np.split(states, [120]))
    assert_allclose(model.means_, [X[states == i].mean(axis=0) for i in range(3)])
    assert_allclose(model.covars_, [np.cov(X[states == i].T, ddof=0) for i in range(3)])


def test_known_states_leave_each_mixture_its_own_components():
    centres, rng = np.array([[0, 10], [1000, 1010]]), np.random.default_rng(0)
    states = np.repeat([0, 1], 200)
    X = centres[states, rng.integers(2, size=400)] + rng.normal(size=400)
    model = hmmc.GMMHMM(2, 2, random_state=0).fit(X, states)
    assert_allclose(np.sort(model.means_[..., 0]), centres, atol=0.4)


@pytest.mark.parametrize("known", [None, [-1, 2, -1, -1, 0]])
@pytest.mark.parametrize("ends", [None, [0.2, 0.1, 0.3]])
def test_a_step_with_partly_known_states_or_an_end(known, ends):
    model, X = random_model("diag"), draw("diag", 5)[0]
    if ends:
        model.endprob_ = np.array(ends)
    exact = Enumeration(model, X, known)
    after = stepped(model, X, known and [None if state < 0 else state for state in known])
    assert after.monitor_.history == [pytest.approx(exact.score)]
    assert_allclose(after.transmat_, normalised(exact.moves), atol=2e-9)
    assert_allclose(after.means_, normalised(exact.posteriors.T) @ X)
    if ends:
        assert_allclose(after.endprob_, exact.posteriors[-1] / exact.posteriors.sum(axis=0), atol=2e-9)


def test_a_few_known_states_name_the_rest(kind):
    X, states = draw(kind, 900, spread=6)
    y = np.where(np.arange(900) % 10 == 0, states, -1)
    attainable = (random_model(kind, spread=6).predict(X) == states).mean()
    assert (blank(kind, random_state=0).fit(X, y).predict(X) == states).mean() > attainable - 0.05


def test_end_probabilities_are_recovered():
    truth, rng = random_model("diag", 2, spread=5), np.random.default_rng(0)
    truth.endprob_ = np.array([0.05, 0.3])
    model = blank("diag", 2, end_state=True, random_state=0).fit(
        [truth.sample(999, rng)[0] for _ in range(800)]
    )
    assert_allclose(model.endprob_, truth.endprob_[truth.means_[:, 0].argsort()], atol=0.03)


def test_convergence_is_reported_truthfully():
    X, model = draw("diag", 300, seed=1)[0], random_model("diag", n_iter=3)
    with pytest.warns(ConvergenceWarning, match="n_iter=3"):
        model.fit(X)
    assert (model.converged_, model.monitor_.converged, model.monitor_.iter) == (False, False, 3)
    history = model.set_params(n_iter=1000).fit(X).monitor_.history
    assert model.converged_
    assert 0 <= model.score(X) - history[-1] < 1e-3


def test_a_monitor_may_set_its_own_rule():
    class Impatient(hmmc.ConvergenceMonitor):
        converged = property(lambda self: self.iter == 4)

    model = random_model("diag")
    model.monitor_ = Impatient(0, 100)
    assert model.fit(draw("diag", 300, seed=1)[0]).monitor_.iter == 4


@pytest.mark.parametrize("verbose", [False, True])
def test_a_progress_bar_shows_on_request(capsys, verbose):
    blank("poisson", verbose=verbose, random_state=0).fit(draw("poisson", 100)[0])
    assert_array_equal(["log-likelihood" in text for text in capsys.readouterr()], [False, verbose])
