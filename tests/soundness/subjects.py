"""Models of every kind, each with questions that are large enough to be shared among threads."""

import copy
import hashlib
import pickle
import warnings
from functools import partial

import numpy as np
from scipy.sparse import csr_array

import hmmc
from hmmc import emissions
from hmmc.grid import rocky_world
from hmmc.text import CharacterModel, Tagger, TypoCorrector


def ask_estimator(X, model, **given):
    return (
        model.score(X, **given),
        model.predict_proba(X, **given),
        model.filter_proba(X, **given),
        *model.decode(X, **given),
        model.sample_paths(X, 1, random_state=0, **given),
        model.forecast(X, **given).state_proba,
        copy.deepcopy(model).partial_fit(X, **given).score(X, **given),
    )


def ask_tagger(sentences, tagger):
    return np.concatenate(tagger.predict(sentences)), np.vstack(tagger.predict_proba(sentences))


def ask_corrector(texts, corrector):
    return corrector.correct(texts), corrector.correct(" ".join(texts))


def ask_characters(text, model):
    return model.score(text), model.generate(50, "ab", random_state=0)


def ask_json_model(words, model):
    return *model.decode(words), model.score(words)


def ask_robot(robot):
    run, own = ("URDL", [0, 1, 1, 0]), copy.deepcopy(robot)
    own.step("U", 1)
    return robot.smooth(*run), robot.decode(*run), own.belief, own.log_likelihood


def estimators(rng):
    def fitted(model, X, **given):
        model.set_params(n_iter=2, n_init=1, random_state=0, n_jobs=2).fit(X, **given)
        return model, partial(ask_estimator, X, **given)

    rows, counts = rng.normal(size=(6000, 3)), rng.poisson(3, (6000, 1))
    yield fitted(hmmc.CategoricalHMM(5), rng.choice(["rain", "sun", "fog"], (6000, 1)))
    yield fitted(hmmc.CategoricalHMM(400), counts[:100])  # each step is shared
    yield fitted(hmmc.GaussianHMM(4, "full"), np.split(rows, [10, 900, 1000]))
    yield fitted(hmmc.GaussianHMM(3), rows, covariates=rows[::-1, :1])
    yield fitted(hmmc.GMMHMM(3, 2, left_to_right=True), rows)
    yield fitted(hmmc.AutoregressiveHMM(3, 2), rows)
    yield fitted(hmmc.PoissonHMM(3, stationary=True), counts)
    columns = {"size": emissions.StudentT(), "count": emissions.NegativeBinomial()}
    yield fitted(hmmc.HMM(3, columns), np.rec.fromarrays([rows[:, 0], counts[:, 0]], names=list(columns)))
    sparse = hmmc.PoissonHMM(20, init_params="sl")
    sparse.transmat_ = csr_array((np.eye(20) + np.roll(np.eye(20), 1, axis=1)) / 2)
    yield fitted(sparse, counts)


def texts(rng):
    vocabulary = ["".join(rng.choice(list("abcdefgh"), rng.integers(2, 6))) for _ in range(600)]
    sentences = rng.choice(vocabulary, (1200, 10)).tolist()
    tagged = [[(word, word[0]) for word in sentence] for sentence in sentences[:80]]
    lines = list(map(" ".join, sentences))
    yield Tagger(n_jobs=2).fit(tagged), partial(ask_tagger, sentences)
    yield Tagger(plain=True).fit(tagged).to_json_model(), partial(ask_json_model, sentences[0])
    yield TypoCorrector(3, n_jobs=2).fit(lines[:80]), partial(ask_corrector, lines[-300:])
    characters = CharacterModel(8, n_iter=2, random_state=0, n_jobs=2).fit(lines[:80])
    yield characters, partial(ask_characters, " ".join(lines[:300]))


def grids(rng):
    yield rocky_world((450, 400), random_state=0, blocked=rng.random((450, 400)) < 0.2, n_jobs=2), ask_robot


def make_subjects():
    """Pickled, so that each use can begin with a model whose caches are empty."""
    with warnings.catch_warnings(action="ignore"):
        return pickle.dumps(
            [pair for kind in (estimators, texts, grids) for pair in kind(np.random.default_rng(0))]
        )


def fingerprint(model, ask):
    digest = hashlib.sha256()
    for answer in ask(model):
        digest.update(np.ascontiguousarray(answer))
    return type(model).__name__, digest.hexdigest()


def fingerprints(subjects):
    return [fingerprint(*pair) for pair in subjects]
