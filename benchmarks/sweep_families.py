"""Each family of emissions on a plain chain, with and without missing values."""

from functools import partial

import numpy as np
from cells import Cell, log_uniform, pick
from entrants import EM_STEPS, deeptime_ops, jitted_ops
from sweep_chains import whole_fit, works
from workloads import Case, Work

import hmmc
from hmmc import emissions

KINDS = "spherical", "diag", "tied", "full"
MOST_MULTIPLY_ADDS = 1e9  # in a score; with MOST_VALUES, it keeps a shape to seconds
MOST_VALUES = 4e6
PEER_NANOSECONDS = 1e7  # of a score by hmmlearn, roughly
PEER_DRAWS = 100


class Family:
    """Random parameters for n states. A family that peers have also names their estimator."""

    estimator = ""

    def __init__(self, name, settings, parameters, multiply_adds):
        self.name, self.settings, self.parameters = name, settings, parameters
        self.multiply_adds = multiply_adds  # for each step

    def model(self, library, chain, **options):
        make = getattr(library, self.estimator or "HMM")
        model = make(len(chain["startprob_"]), **self.settings, n_iter=EM_STEPS, tol=-np.inf, **options)
        model.init_params = ""
        for name, value in (chain | self.parameters).items():
            setattr(model, name, value.copy())
        return model


class Gaussians(Family):
    def __init__(self, rng, n, dims, n_mix=0):
        kind, shape = pick(rng, *KINDS), (n, n_mix or 1)
        self.full, self.estimator = kind in ("tied", "full"), "GMMHMM" if n_mix else "GaussianHMM"
        self.means = rng.normal(0, 2 / np.sqrt(dims), (*shape, dims))
        self.weights = rng.dirichlet(np.full(shape[1], 5), n)
        own = {"spherical": shape, "tied": (n if n_mix else 1, 1, dims)}.get(kind, (*shape, dims))
        covars = rng.uniform(0.5, 1.5, own)
        covars = covars[..., None] * np.eye(dims) + 0.2 if self.full else covars
        self.covars = covars[..., None] * np.ones(dims) if kind == "spherical" else covars
        settings, parameters = (
            {"covariance_type": kind},
            {"means_": self.means[:, 0], "covars_": covars[:, 0]},
        )
        if n_mix:
            settings["n_mix"] = n_mix
            covars = covars[:, 0] if kind == "tied" else covars
            parameters = {"means_": self.means, "covars_": covars, "weights_": self.weights}
        elif kind == "tied":
            parameters["covars_"] = covars[0, 0]
        name = f"{n_mix} x {kind}" if n_mix else kind
        super().__init__(name, settings, parameters, 2 * self.means.size + self.full * covars.size / 2)

    def log_parts(self, jnp, x):
        gaps = x[:, None, None] - self.means
        if self.full:
            whiten = jnp.linalg.inv(jnp.linalg.cholesky(self.covars))
            squares = jnp.einsum("kmij,tkmj->tkmi", whiten, gaps) ** 2
            volumes = -2 * jnp.log(jnp.diagonal(whiten, 0, -2, -1) / np.sqrt(2 * np.pi)).sum(-1)
        else:
            squares, volumes = gaps**2 / self.covars, np.log(2 * np.pi * self.covars).sum(-1)
        return np.log(self.weights) - (squares.sum(-1) + volumes) / 2

    def log_density(self, jax, x):
        logs = self.log_parts(jax.numpy, x)
        return jax.nn.logsumexp(logs, -1) if logs.shape[-1] > 1 else logs[..., 0]

    def statistics(self, jax, x, gamma):
        if self.weights.shape[1] > 1:
            gamma = (gamma[..., None] * jax.nn.softmax(self.log_parts(jax.numpy, x))).reshape(len(x), -1)
        return gamma.T @ x, jax.numpy.einsum("tk,ti,tj->kij", gamma, x, x) if self.full else gamma.T @ x**2


class Counts(Family):
    def __init__(self, rng, n, dims, poisson):
        self.poisson, self.estimator = poisson, "PoissonHMM" if poisson else "MultinomialHMM"
        size = log_uniform(rng, 1, 3000)
        self.rates = size * np.exp(rng.normal(0, 1 / np.sqrt(size * dims), (n, max(dims, 2 - poisson))))
        if poisson:
            super().__init__(f"Poisson near {size}", {}, {"lambdas_": self.rates}, n * dims)
        else:
            self.rates /= self.rates.sum(axis=1, keepdims=True)
            super().__init__(f"{size} trials", {"n_trials": size}, {"emissionprob_": self.rates}, n * dims)

    def log_density(self, jax, x):
        gammaln = jax.scipy.special.gammaln
        logs = x @ np.log(self.rates.T) - gammaln(x + 1.0).sum(1, keepdims=True)
        return logs + (-self.rates.sum(1) if self.poisson else gammaln(x.sum(1, keepdims=True) + 1.0))

    def statistics(self, jax, x, gamma):
        return gamma.T @ x


def peerless(rng, n, dims):
    def values(low, high):
        return rng.uniform(low, high, (n, dims))

    order, matrices = log_uniform(rng, 1, 4), np.tile(np.eye(dims), (n, 1, 1))
    coefs = rng.normal(0, 0.3 / order / np.sqrt(dims), (n, order, dims, dims))
    family, parameters, terms = pick(
        rng,
        (emissions.Bernoulli(), {"probs_": values(0.2, 0.8)}, 1),
        (emissions.Gamma(), {"shapes_": values(2, 4), "scales_": values(1, 2)}, 2),
        (emissions.VonMises(), {"means_": values(-1, 1), "concentrations_": values(1, 3)}, 2),
        (emissions.NegativeBinomial(), {"means_": values(5, 20), "dispersions_": values(0.1, 1)}, 1),
        (emissions.StudentT(), {"means_": values(-1, 1), "scales_": values(1, 2), "dofs_": values(3, 9)}, 3),
        (
            emissions.Autoregressive(order),
            {"intercepts_": values(-1, 1), "coefs_": coefs, "covars_": matrices},
            dims * (order + 0.5),
        ),
    )
    return Family(repr(family), {"emission": family}, parameters, n * dims * terms)


def random_family(rng, n, dims):
    return pick(
        rng,
        *[Gaussians] * 3,
        partial(Gaussians, n_mix=log_uniform(rng, 2, 16)),
        partial(Counts, poisson=True),
        partial(Counts, poisson=False),
        *[peerless] * 2,
    )(rng, n, dims)


class Data(Case):
    """Sequences of one length, as the peers' drivers want them."""

    def __init__(self, chain, X, length):
        self.start, self.trans = chain.values()
        self.lengths = np.full(max(1, len(X) // length), min(length, len(X)))
        self.X = X[: self.lengths.sum()]


def ops_of(build, data):
    model, args = build(), (data.X, data.lengths)
    return {
        "score": lambda: model.score(*args),
        "posterior": lambda: model.predict_proba(*args),
        "viterbi": lambda: model.decode(*args),
        "em_step": (lambda: build().fit(*args), EM_STEPS),
        "sample": lambda: model.sample(len(data.X), random_state=0),
    }


def peers_of(family, chain, data):
    import jax
    from hmmlearn import hmm

    truth = family.model(hmmc, chain).score(data.X, data.lengths)
    peers = {"dynamax": jitted_ops(data, partial(family.log_density, jax), partial(family.statistics, jax))}
    for way in "log", "scaling":  # the latter if it works
        ops = ops_of(partial(family.model, hmm, chain, implementation=way), data)
        peers |= {"hmmlearn": ops} if works(ops["score"], truth) else {}
    if family.estimator == "GaussianHMM" and data.X.shape[1] == 1 and len(data.start) > 1:
        data.work = Work(len(data.start), "diag", 1, len(data.lengths), data.lengths[0])
        data.means, data.variances = family.means[:, 0], family.covars.reshape(-1, 1) + 0 * family.means[:, 0]
        peers["deeptime"] = deeptime_ops(data)
    assert "hmmlearn" in peers, f"hmmlearn disagrees with hmmc on {family.name}"
    return {name: ops for name, ops in peers.items() if works(ops["score"], truth)}


def draw_shape(rng):
    n, dims = log_uniform(rng, 1, pick(rng, 8, 100)), log_uniform(rng, 1, pick(rng, 8, 200))
    family = random_family(rng, n, dims)
    trans = 0.9 * np.eye(n) + 0.1 * rng.dirichlet(np.ones(n), n)
    chain = {"startprob_": np.full(n, 1 / n), "transmat_": trans}
    most = min(MOST_MULTIPLY_ADDS / (n * n + family.multiply_adds), MOST_VALUES / (n + dims))
    steps = log_uniform(rng, min(most / 3, pick(rng, 100, 1e4)), most)
    X = family.model(hmmc, chain).sample(steps, rng)[0]
    missing = pick(rng, 0, 0, 0, 0, 0, 0, 0.001, 0.1)
    if missing:
        X = np.where(rng.random(X.shape) < missing, np.nan, X)
    data = Data(chain, X, pick(rng, steps, log_uniform(rng, min(steps, 10), steps)))
    name = f"{n} states, {dims}-D {family.name}, {len(data.lengths)} x {data.lengths[0]}"
    return name + f", {missing:.1%} missing" * bool(missing), family, chain, data


def draw(rng):
    name, family, chain, data = draw_shape(rng)
    ours, steps, n = ops_of(partial(family.model, hmmc, chain), data), len(data.X), len(data.start)
    share = int(PEER_NANOSECONDS / (50 + n * n + 20 * n + 2 * family.multiply_adds))
    short = Data(chain, data.X[: max(share, 500)], data.lengths[0])
    peers = peers_of(family, chain, short) if family.estimator and not np.isnan(data.X).any() else {}
    moves, densities, size = steps * n * n, steps * family.multiply_adds, data.X.nbytes
    needs = {
        "score": (moves + densities, size),
        "posterior": (2 * moves + densities, size + 8 * steps * n),
        "viterbi": (densities, size + 8 * steps),
        "em_step": (EM_STEPS * (3 * moves + densities), EM_STEPS * size),  # a step may weigh in few states
    }
    for op, need in needs.items():
        form = whole_fit if op == "em_step" else lambda call: call
        calls = {peer: form(ops[op]) for peer, ops in peers.items()}
        if op == "viterbi" and n == 1:  # it gives just the path, which needs no arithmetic
            calls.pop("dynamax", None)
        calls = {peer: call for peer, call in calls.items() if works(call)}
        yield Cell(name, op, form(ours[op]), calls, *need, len(short.X) / steps)
    calls = {}
    if peers:
        from hmmlearn import hmm

        calls["hmmlearn"] = partial(family.model(hmm, chain).sample, PEER_DRAWS, random_state=0)
    yield Cell(name, "sample", ours["sample"], calls, 0, size + 8 * steps, PEER_DRAWS / steps)
