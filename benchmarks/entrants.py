"""The four operations of the race in each library, driven its fastest way.

hmmlearn uses implementation="scaling", dynamax is jitted, vmapped and warm, and deeptime is called
through its C++ bindings.
"""

from functools import partial

import numpy as np

EM_STEPS = 5


def estimator_ops(module, case, gaussian_options=None, **options):
    work = case.work

    def build():
        common = dict(n_components=work.states, n_iter=EM_STEPS, tol=-np.inf, init_params="", **options)
        if work.emission == "categorical":
            model = module.CategoricalHMM(n_features=work.width, **common)
            model.emissionprob_ = case.emit.copy()
        else:
            model = module.GaussianHMM(covariance_type=work.emission, **common, **gaussian_options or {})
            model.means_ = case.means.copy()
            model.covars_ = (case.covs if work.emission == "full" else case.variances).copy()
        model.startprob_, model.transmat_ = case.start.copy(), case.trans.copy()
        return model

    model, args = build(), (case.X, case.lengths)
    return {
        "score": lambda: model.score(*args),
        "posterior": lambda: model.predict_proba(*args),
        "viterbi": lambda: model.decode(*args),
        "em_step": (lambda: build().fit(*args), EM_STEPS),
    }


def hmmc_ops(case, n_jobs=None):
    import hmmc

    return estimator_ops(hmmc, case, n_jobs=n_jobs)


def hmmlearn_ops(case, implementation="scaling"):
    from hmmlearn import hmm

    return estimator_ops(hmm, case, {"covars_prior": 1e-9}, implementation=implementation)


def dynamax_ops(case):
    import jax.numpy as jnp

    work = case.work

    def log_density(x):
        if work.emission == "categorical":
            return jnp.asarray(np.log(case.emit.T))[x[:, 0]]
        if work.emission == "diag":
            squares = (x[:, None] - case.means) ** 2 / case.variances
            return -0.5 * (squares.sum(-1) + np.log(2 * np.pi * case.variances).sum(1))
        whiten = np.linalg.inv(np.linalg.cholesky(case.covs))
        z = jnp.einsum("kij,tkj->tki", whiten, x[:, None] - case.means)
        return -0.5 * ((z**2).sum(-1) + np.linalg.slogdet(2 * np.pi * case.covs)[1])

    def statistics(x, gamma):
        if work.emission == "categorical":
            return jnp.zeros((work.width, work.states)).at[x[:, 0]].add(gamma)
        second = jnp.einsum("tk,ti,tj->kij", gamma, x, x) if work.emission == "full" else gamma.T @ x**2
        return gamma.T @ x, second

    return jitted_ops(case, log_density, statistics)


def jitted_ops(case, log_density, statistics):
    """dynamax's recursions, compiled together with a family's arithmetic."""
    import jax

    jax.config.update("jax_enable_x64", True)
    from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_smoother

    batch, mask = map(jax.numpy.asarray, case.padded())

    def log_emission(x, keep):
        return log_density(x) * keep[:, None]

    def e_step(x, keep):
        post = hmm_smoother(case.start, case.trans, log_emission(x, keep))
        return post.smoothed_probs * keep[:, None], post.trans_probs

    def em_step(xs, keeps):
        gamma, counts = jax.vmap(e_step)(xs, keeps)
        return counts.sum(0), statistics(xs.reshape(-1, xs.shape[-1]), gamma.reshape(-1, len(case.start)))

    def compiled(function):
        function = jax.jit(function)
        return lambda: jax.block_until_ready(function(batch, mask))

    def each(infer):
        return jax.vmap(lambda x, keep: infer(case.start, case.trans, log_emission(x, keep)))

    return {
        "score": compiled(lambda *a: each(hmm_filter)(*a).marginal_loglik.sum()),
        "posterior": compiled(lambda *a: each(hmm_smoother)(*a).smoothed_probs),
        "viterbi": compiled(each(hmm_posterior_mode)),
        "em_step": compiled(em_step),
    }


def deeptime_ops(case):
    from deeptime.markov.hmm import DiscreteOutputModel, GaussianOutputModel
    from deeptime.markov.hmm._hmm_bindings import util

    work = case.work
    if work.emission == "categorical":
        output = DiscreteOutputModel(case.emit, ignore_outliers=False)
    elif work.width == 1 and work.states > 1:
        output = GaussianOutputModel(work.states, case.means[:, 0], np.sqrt(case.variances[:, 0]), False)
    else:
        return {}
    pieces = [np.ascontiguousarray(piece[:, 0]) for piece in case.pieces]
    if work.emission == "categorical":
        columns = np.ascontiguousarray(case.emit.T)
        table = partial(columns.take, axis=0)
    else:
        table = output.to_state_probability_trajectory
    alpha, beta = np.zeros((2, case.lengths.max(), work.states))

    def posterior():
        gammas = [np.zeros((len(x), work.states)) for x in pieces]
        for x, gamma in zip(pieces, gammas, strict=True):
            probs = table(x)
            util.forward(case.trans, probs, case.start, alpha, len(x))
            util.backward(case.trans, probs, beta, len(x))
            util.state_probabilities(alpha, beta, gamma, len(x))
        return gammas

    def em_step():
        gammas = [np.zeros((len(x), work.states)) for x in pieces]
        counts = np.zeros_like(case.trans)
        for x, gamma in zip(pieces, gammas, strict=True):
            util.forward_backward(case.trans, table(x), case.start, alpha, beta, gamma, counts, len(x))
        output.copy().fit(pieces, gammas)

    return {
        "score": lambda: sum(util.forward(case.trans, table(x), case.start, alpha, len(x)) for x in pieces),
        "posterior": posterior,
        "viterbi": lambda: [util.viterbi(case.trans, table(x), case.start) for x in pieces],
        "em_step": em_step,
    }


PEERS = {"hmmlearn": hmmlearn_ops, "dynamax": dynamax_ops, "deeptime": deeptime_ops}
