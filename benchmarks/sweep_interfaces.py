"""Every operation of the estimators and of hmmc.inference, through each form of input.

A peer's time includes the quickest conversion of the input to what it takes. Where no library has an
operation, the peer is the few lines of NumPy that a user would write.
"""

import copy
from functools import partial

import forms
import jax
import numpy as np
from cells import Cell, log_uniform, pick
from deeptime.markov.hmm._hmm_bindings import util as deeptime
from dynamax.hidden_markov_model import hmm_filter, hmm_posterior_mode, hmm_posterior_sample, hmm_smoother
from entrants import EM_STEPS, PEERS
from hmmlearn import _hmmc as hmmlearn_kernels
from hmmlearn import hmm as hmmlearn
from workloads import Case, Work

import hmmc
from hmmc import inference

jax.config.update("jax_enable_x64", True)
PEER_SEQUENCES, PEER_PRODUCTS = 300, 2e7  # a peer is given at most so many sequences, and steps by states²


class Shape(Case):
    """A random model, and data from it. Values are exact in float32."""

    def __init__(self, rng, symbols=None, most_states=60, most_steps=2e6, several=True):
        n, symbols = log_uniform(rng, 2, most_states), rng.random() < 0.5 if symbols is None else symbols
        width = log_uniform(rng, 2, 2000) if symbols else log_uniform(rng, 1, 20)
        steps = log_uniform(rng, 30, min(most_steps / (1 if symbols else width), 3e8 / n**2))
        count = pick(rng, 1, log_uniform(rng, 1, steps // 2)) if several else 1
        length, ragged = steps // count, count > 1 and rng.random() < 0.7
        self.work = Work(n, "categorical" if symbols else "diag", width, count, length, ragged)
        self.lengths = rng.integers(1, 2 * length, count) if ragged else np.full(count, length)
        stay = pick(rng, 0, 0.8, 0.95)
        self.start = rng.dirichlet(np.ones(n))
        self.trans = stay * np.eye(n) + (1 - stay) * rng.dirichlet(np.ones(n), n)
        self.emit = rng.dirichlet(np.ones(width), n)
        self.means, self.variances = rng.normal(0, 2, (n, width)), rng.uniform(0.5, 1.5, (n, width))
        X = self.model().sample(self.lengths.sum(), rng)[0]
        self.X, self.has_gaps = X.astype(np.float32).astype(X.dtype), False
        self.name = f"{n} states, {width}{' symbols' if symbols else '-D'}, {count} x {'~' * ragged}{length}"

    def blank(self, library=hmmc, **options):
        options |= {} if library is hmmc else {"implementation": "scaling"}
        if self.work.emission == "diag":
            return library.GaussianHMM(self.work.states, **options)
        return library.CategoricalHMM(self.work.states, n_features=self.work.width, **options)

    def model(self, library=hmmc, **options):
        model = self.blank(library, init_params="", **options)
        model.startprob_, model.transmat_ = self.start, self.trans
        if self.work.emission == "diag":
            model.n_features, model.means_, model.covars_ = self.work.width, self.means, self.variances
        else:
            model.emissionprob_ = self.emit
        return model

    @property
    def pieces(self):
        return forms.split(self.X, self.lengths)

    def padded(self):
        batch, mask = super().padded()
        if self.has_gaps:
            mask[mask] = ~forms.is_gap(len(self.X))
        return batch, mask

    def shortened(self):
        short, most = copy.copy(self), int(PEER_PRODUCTS / (self.work.states + 8) ** 2)
        kept = np.clip(np.searchsorted(np.cumsum(self.lengths), most), 1, PEER_SEQUENCES)
        short.lengths = np.minimum(self.lengths[:kept], most)
        short.X = self.X[: short.lengths.sum()]
        return short

    def log_emission(self, X):
        if self.work.emission == "categorical":
            return np.log(self.emit.T).take(X[:, 0], axis=0) if len(X) > 1 else np.log(self.emit[:, X[0]].T)
        precisions = 1 / self.variances
        constants = (self.means**2 * precisions + np.log(2 * np.pi * self.variances)).sum(axis=1)
        return X @ (self.means * precisions).T - 0.5 * (X**2 @ precisions.T + constants)


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-8)


def in_turn(*calls):
    return lambda: [call() for call in calls]


def jitted(function, *arguments):
    function, arguments = jax.jit(function), list(map(jax.numpy.asarray, arguments))
    return lambda: jax.block_until_ready(function(*arguments))


def some(rng, n, choices):
    return rng.permutation(list(choices))[:n].tolist()


def through_a_form(rng):
    form = pick(rng, *forms.OF_NUMBERS, *forms.OF_NAMES)
    shape = Shape(
        rng, True if form in forms.OF_NAMES else None, most_steps=2e4 if form is forms.frames else 2e6
    )
    shape.has_gaps, model = form is forms.gaps, shape.model(n_iter=EM_STEPS, tol=-np.inf)
    if form in forms.OF_NAMES:
        codes = np.arange(shape.work.width)
        model.symbols_ = list(map(chr, codes + 48)) if form is forms.text else forms.names_of(codes)
    short = shape.shortened()
    (data, _), (fewer, convert) = form(shape.X, shape.lengths), form(short.X, short.lengths)
    entrants = {"dynamax": PEERS["dynamax"]} if shape.has_gaps else PEERS  # no other can skip a step
    peers = {name: ops for name, make in entrants.items() if (ops := make(short))}
    for ops in peers.values():
        agree(model.score(*fewer), ops["score"]())

    def theirs(name, op):
        call = peers[name][op]
        if op == "em_step":
            call = call[0] if isinstance(call, tuple) else in_turn(*[call] * EM_STEPS)
        return call if name == "deeptime" and form is forms.arrays else in_turn(convert, call)

    methods = {
        "score": "score",
        "score_sequences": "score",
        "filter_proba": "score",  # a peer's forward pass fills that table anyway
        "predict_proba": "posterior",
        "predict": "viterbi",
        "fit": "em_step",
    }
    for method in some(rng, 3, methods):
        ours = partial(fit_copy, model) if method == "fit" else getattr(model, method)
        calls = {name: theirs(name, methods[method]) for name in peers}
        if method == "filter_proba":
            calls.pop("dynamax")  # its score does not keep the table
        name, share = f"{shape.name}, {form.__name__}", len(short.X) / len(shape.X)
        yield Cell(name, method, partial(ours, *data), calls, 0, shape.X.nbytes, share)


def fit_copy(model, X, lengths=None, **more):
    twin = object.__new__(type(model))
    vars(twin).update(vars(model))
    return twin.fit(X, lengths=lengths, **more)


def dynamax_passes(start, moves_of, logs, drivers):
    def run(infer):
        return jitted(lambda logs, drivers: infer(start, moves_of(drivers), logs), logs, drivers)

    return {
        "log_likelihood": run(lambda *chain: hmm_filter(*chain).marginal_loglik),
        "filter": run(lambda *chain: hmm_filter(*chain).filtered_probs),
        "posteriors": run(lambda *chain: hmm_smoother(*chain).smoothed_probs),
        "smooth": run(hmm_smoother),
        "viterbi": run(hmm_posterior_mode),
    }


def on_log_emissions(rng):
    shape = Shape(rng, most_steps=3e5, several=False)
    start, trans, logs = (
        shape.start,
        shape.trans,
        shape.log_emission(shape.X).astype(np.float32).astype(float),
    )
    layout = pick(rng, "float64", "float64", "float32", "by columns")
    given = {"float64": logs, "float32": logs.astype(np.float32), "by columns": np.asfortranarray(logs)}[
        layout
    ]
    convert, (alpha, beta, gamma) = partial(np.ascontiguousarray, given, float), np.empty((3, *logs.shape))
    forward = partial(deeptime.forward, trans)
    kernels = {
        "log_likelihood": lambda: forward(np.exp(logs), start, alpha, len(logs)),
        "filter": lambda: forward(np.exp(logs), start, np.empty_like(logs), len(logs)),
        "smooth": lambda: deeptime.forward_backward(
            trans, np.exp(logs), start, alpha, beta, gamma.copy(), np.zeros_like(trans), len(logs)
        ),
        "viterbi": lambda: deeptime.viterbi(trans, np.exp(logs), start),
    }
    dynamax = dynamax_passes(start, lambda moves: moves, logs, trans)
    agree(
        inference.log_likelihood(start, trans, given),
        [kernels["log_likelihood"](), dynamax["log_likelihood"]()],
    )
    for name in some(rng, 3, kernels):
        calls = {"deeptime": kernels[name], "dynamax": dynamax[name]}
        if name == "viterbi":
            calls["hmmlearn"] = partial(hmmlearn_kernels.viterbi, start, trans, logs)
        ours = partial(getattr(inference, name), start, trans, given)
        calls = {peer: in_turn(convert, call) for peer, call in calls.items()}
        yield Cell(f"{shape.name}, {layout} logs", name, ours, calls, 0, given.nbytes)


def with_a_matrix_a_step(rng):
    shape = Shape(rng, most_states=30, most_steps=3e5, several=False)
    n, logs = shape.work.states, shape.log_emission(shape.X[: 4_000_000 // shape.work.states**2])
    matrices = 0.5 * shape.trans + 0.5 * rng.dirichlet(np.ones(n), (len(logs) - 1, n))
    dynamax = dynamax_passes(shape.start, lambda moves: moves, logs, matrices)
    agree(inference.log_likelihood(shape.start, matrices, logs), dynamax["log_likelihood"]())
    for name in some(rng, 3, ["log_likelihood", "filter", "smooth", "viterbi"]):
        ours = partial(getattr(inference, name), shape.start, matrices, logs)
        label = f"{n} states, {len(logs)} matrices"
        yield Cell(label, name, ours, {"dynamax": dynamax[name]}, 0, matrices.nbytes)


def with_covariates(rng):
    """The peer is given the log emissions for nothing, and makes only the E-steps of a fit."""
    shape, size = Shape(rng, most_states=10, most_steps=1e5, several=False), log_uniform(rng, 1, 6)
    n, X, model = shape.work.states, shape.X, shape.model(n_iter=EM_STEPS, tol=-np.inf)
    model.transcoef_, Z = rng.normal(0, 0.5, (n, n, size)), rng.normal(size=(len(X), size))

    def moves_of(Z):
        return jax.nn.softmax(np.log(shape.trans) + jax.numpy.einsum("ijc,tc->tij", model.transcoef_, Z))

    dynamax = dynamax_passes(shape.start, moves_of, shape.log_emission(X), Z[:-1])
    agree(model.score(X, covariates=Z), dynamax["log_likelihood"]())
    pairs = {
        "score": (model.score, dynamax["log_likelihood"]),
        "predict_proba": (model.predict_proba, dynamax["posteriors"]),
        "predict": (model.predict, dynamax["viterbi"]),
        "fit": (partial(fit_copy, model), in_turn(*[dynamax["smooth"]] * EM_STEPS)),
    }
    for name in some(rng, 3, pairs):
        ours, theirs = pairs[name]
        yield Cell(
            f"{shape.name}, {size} covariates", name, partial(ours, X, covariates=Z), {"dynamax": theirs}
        )


def beyond_one_path(rng):
    shape = Shape(rng, most_steps=1e5, several=False)
    start, trans, X, model = shape.start, shape.trans, shape.X, shape.model(random_state=rng)
    n_paths, horizon, k = log_uniform(rng, 1, 50), log_uniform(rng, 1, 200), log_uniform(rng, 2, 50)
    alpha, few = np.empty((len(X), len(start))), min(len(X), 300)

    def filtered():
        deeptime.forward(trans, np.exp(shape.log_emission(X)), start, alpha, len(X))
        return alpha

    def paths():
        filtered()
        return [deeptime.sample_path(alpha, trans, len(X)) for _ in range(n_paths)]

    def forecast():
        rows = [filtered()[-1]]
        for _ in range(horizon):
            rows.append(rows[-1] @ trans)
        return np.array(rows[1:])

    def our_stream():
        update = model.stream().update
        return [update(x) for x in X[:few]]

    def their_stream():
        """It is given all the likelihoods at once."""
        prediction, beliefs = start, []
        for likelihoods in np.exp(shape.log_emission(X[:few])):
            joint = prediction * likelihoods
            beliefs.append(joint / joint.sum())
            prediction = beliefs[-1] @ trans
        return beliefs

    agree(model.forecast(X, horizon).state_proba, forecast())
    agree(our_stream(), their_stream())
    draws = jax.vmap(lambda key, logs: hmm_posterior_sample(key, start, trans, logs)[1], (0, None))
    dynamax = jitted(draws, jax.random.split(jax.random.PRNGKey(0), n_paths), shape.log_emission(X))
    sample = partial(shape.model(hmmlearn).sample, few, np.random.RandomState(0))
    cells = [
        ("sample", partial(model.sample, len(X)), {"hmmlearn": sample}, 0, X.nbytes, few / len(X)),
        (
            f"{n_paths} paths",
            partial(model.sample_paths, X, n_paths),
            {"deeptime": paths, "dynamax": dynamax},
        ),
        (f"forecast {horizon}", partial(model.forecast, X, horizon), {"deeptime": forecast}),
        (f"stream {few}", our_stream, {"NumPy": their_stream}),
        (f"decode_top {k}", partial(model.decode_top, X, k), {}),
    ]
    for index in some(rng, 3, range(len(cells))):
        yield Cell(shape.name, *cells[index])


def fitting(rng):
    """hmmc's default fit tries many starts; hmmlearn makes one run, to the same tolerance."""
    shape = Shape(rng, most_states=6, most_steps=1e4)
    short, data = shape.shortened(), (shape.X, shape.lengths)
    short.lengths = short.lengths[:20]
    fewer, seed = (short.X[: short.lengths.sum()], short.lengths), int(rng.integers(1000))
    ours, theirs = (shape.blank(each, random_state=seed, n_iter=1000, tol=1e-4) for each in (hmmc, hmmlearn))
    calls = {"hmmlearn": partial(fit_copy, theirs, *fewer)}
    yield Cell(shape.name, "default fit", partial(fit_copy, ours, *fewer), calls)
    ours, theirs = shape.model().partial_fit(*data), shape.model(hmmlearn, n_iter=1)
    calls, share = {"hmmlearn": partial(fit_copy, theirs, *fewer)}, len(fewer[0]) / len(shape.X)
    yield Cell(shape.name, "partial_fit", partial(ours.partial_fit, *data), calls, peer_share=share)


def markov_chain(rng):
    n, n_moves = log_uniform(rng, 2, 1000), log_uniform(rng, 1, 10**6)
    start, trans = rng.dirichlet(np.ones(n)), 0.5 * np.eye(n) + 0.5 * rng.dirichlet(np.ones(n), n)

    def solve():
        return np.linalg.solve((np.eye(n) - trans + 1).T, np.ones(n))

    def carry():
        if n_moves > 2 * n:
            return start @ np.linalg.matrix_power(trans, n_moves)
        belief = start
        for _ in range(n_moves):
            belief = belief @ trans
        return belief

    for name, ours, theirs in [
        ("stationary", partial(inference.stationary_distribution, trans), solve),
        (f"{n_moves} moves", partial(inference.n_step_distribution, start, trans, n_moves), carry),
    ]:
        agree(ours(), theirs())
        yield Cell(f"{n} states", name, ours, {"NumPy": theirs})


TOPICS = on_log_emissions, with_a_matrix_a_step, with_covariates, beyond_one_path, fitting, markov_chain


def draw(rng):
    return pick(rng, *TOPICS, *[through_a_form] * len(TOPICS))(rng)
