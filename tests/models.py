"""Random small models, and slow answers about them that share no code with the library."""

import copy
import itertools
import warnings

import numpy as np
from scipy import stats
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

import hmmc

COVARIANCE_TYPES = ("spherical", "diag", "full", "tied")
GAUSSIAN_KINDS = (*COVARIANCE_TYPES, *(f"mixture-{name}" for name in COVARIANCE_TYPES))
KINDS = ("categorical", "poisson", "multinomial", *GAUSSIAN_KINDS)
PARAMETERS = "startprob_ transmat_ endprob_ emissionprob_ lambdas_ weights_ means_ covars_".split()  # noqa: SIM905
COLUMNS, TRIALS = 3, 12


def blank(kind, n=3, library=hmmc, **options):
    if kind == "categorical":
        return library.CategoricalHMM(n, **options)
    if kind == "poisson":
        return library.PoissonHMM(n, **options)
    if kind == "multinomial":
        return library.MultinomialHMM(n, n_trials=TRIALS, **options)
    if kind in COVARIANCE_TYPES:
        return library.GaussianHMM(n, covariance_type=kind, **options)
    return library.GMMHMM(n, n_mix=2, covariance_type=kind.removeprefix("mixture-"), **options)


def random_model(kind, n=3, seed=0, library=hmmc, spread=1.0, **options):
    """A model with parameters set by hand, from which a fit would start."""
    rng, model = np.random.default_rng(seed), blank(kind, n, library, init_params="", **options)
    model.startprob_ = rng.dirichlet(np.full(n, 3))
    model.transmat_ = 0.6 * np.eye(n) + 0.4 * rng.dirichlet(np.full(n, 3), n)
    if kind in ("categorical", "multinomial"):
        model.emissionprob_ = rng.dirichlet(np.full(5 if kind == "categorical" else COLUMNS, 2 / spread), n)
    elif kind == "poisson":
        model.lambdas_ = rng.uniform(1, 6 * spread, (n, COLUMNS))
    else:
        groups = (n,) if kind in COVARIANCE_TYPES else (n, 2)
        if len(groups) == 2:
            model.weights_ = rng.dirichlet([5, 5], n)
        model.means_ = spread * rng.normal(size=(*groups, COLUMNS))
        variances = rng.uniform(0.5, 2, (*groups, COLUMNS))
        roots = rng.normal(size=(*groups, COLUMNS, 8))
        matrices = roots @ roots.swapaxes(-1, -2) / 8
        forms = [variances[..., 0], variances, matrices, matrices[..., 0, :, :]]
        model.covars_ = forms[COVARIANCE_TYPES.index(model.covariance_type)]
    return model


def draw(kind, n_steps, seed=0, n=3, spread=1.0):
    return random_model(kind, n, seed, spread=spread).sample(n_steps, random_state=seed)


def parameters_of(model):
    return {name: np.array(getattr(model, name)) for name in PARAMETERS if hasattr(model, name)}


def assert_same_parameters(model, expected, rtol=1e-9, atol=1e-12):
    found, expected = parameters_of(model), parameters_of(expected)
    assert found.keys() == expected.keys()
    for name in found:
        np.testing.assert_allclose(found[name], expected[name], rtol, atol, equal_nan=False, err_msg=name)


def stepped(model, *data, n_iter=1, **more):
    """A copy of the model after exactly so many iterations of EM."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return copy.deepcopy(model).set_params(n_iter=n_iter, tol=-np.inf).fit(*data, **more)


def _log_density(model, state, row):
    seen = ~np.isnan(row)
    if not seen.any():
        return 0.0
    if isinstance(model, hmmc.CategoricalHMM):
        return np.log(model.emissionprob_[state][int(row[0])])
    if isinstance(model, hmmc.PoissonHMM):
        return stats.poisson.logpmf(row[seen], model.lambdas_[state][seen]).sum()
    if isinstance(model, hmmc.MultinomialHMM):
        shares = model.emissionprob_[state]
        counts = [*row[seen], TRIALS - row[seen].sum()]
        return stats.multinomial.logpmf(counts, TRIALS, [*shares[seen], shares[~seen].sum()])

    def normal(mean, covariance):
        matrix = covariance if np.ndim(covariance) == 2 else covariance * np.eye(len(row))
        return stats.multivariate_normal.logpdf(row[seen], mean[seen], matrix[np.ix_(seen, seen)])

    means, covars = model.means_[state], model.covars_[state]
    if isinstance(model, hmmc.GaussianHMM):
        return normal(means, covars)
    covars = [covars] * len(means) if model.covariance_type == "tied" else covars
    return logsumexp(list(map(normal, means, covars)), b=model.weights_[state])


def log_densities(model, X):
    rows = np.asarray(X, float)
    return np.array([[_log_density(model, i, row) for i in range(model.n_components)] for row in rows])


class Enumeration:
    """Every path through one short sequence, with its joint log-probability."""

    def __init__(self, model, X, known=None, ended=True):
        n, logs = model.n_components, log_densities(model, X)
        self.paths = paths = np.array(list(itertools.product(range(n), repeat=len(X))))
        chain = model.startprob_[paths[:, 0]] * model.transmat_[paths[:, :-1], paths[:, 1:]].prod(axis=1)
        if hasattr(model, "endprob_"):
            chain *= (1 - model.endprob_[paths[:, :-1]]).prod(axis=1)
            chain *= model.endprob_[paths[:, -1]] if ended else 1
        if known is not None:
            chain *= ((paths == known) | (np.array(known) < 0)).all(axis=1)
        with np.errstate(divide="ignore"):
            self.log_probs = np.log(chain) + logs[np.arange(len(X)), paths].sum(axis=1)
        self.score = logsumexp(self.log_probs)
        self.weights = np.exp(self.log_probs - self.score)
        visits = np.eye(n)[paths]
        self.posteriors = np.einsum("p,pti->ti", self.weights, visits)
        self.moves = np.einsum("p,pti,ptj->ij", self.weights, visits[:, :-1], visits[:, 1:])


def normalised(counts):
    return counts / counts.sum(axis=-1, keepdims=True)
