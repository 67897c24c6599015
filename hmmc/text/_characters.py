"""A hidden Markov model of characters, trained by stepwise EM."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from hmmc._arguments import Seed, as_generator, check_integer
from hmmc._core.categorical import MISSING, Table
from hmmc._core.composite import Joint
from hmmc._core.source import Source
from hmmc._dataset import Dataset
from hmmc._em import Learner, pose, step
from hmmc._estimators import CategoricalHMM
from hmmc._monitor import ConvergenceMonitor
from hmmc._restarts import Search
from hmmc._sequences import Columns
from hmmc.emissions import Categorical
from hmmc.emissions._base import Emission, Parameters
from hmmc.text._character_start import counted_start
from hmmc.text._checks import check_number, check_texts
from hmmc.text._probabilities import normalised
from hmmc.text._windows import Windows, hold_out

UNSEEN_CHARACTER = 1e-6  # its probability, in any state
MAX_STATES, MAX_UPDATES, MAX_WINDOWS = 5000, 10**8, 10**8
FEW_STATES = 12  # up to here, it is cheap to try many random starts
COUNTED_CHARACTERS, SEARCHED_CHARACTERS = 400_000, 20_000  # to find a start, for many states and for few
CURVE_POINTS = 16
# Chosen on a development split of newsgroup posts.
FIRST_STEP, LAST_STEP = 0.7, 0.04


class Characters(Categorical):
    """A character that was never seen is improbable. Taken for missing, it would cost nothing."""

    def _encode_directly(self, parameters: Parameters, X: Any) -> None:
        """A list of strings holds texts here, not words."""

    def _source(self, parameters: Parameters, X: np.ndarray, n_states: int) -> Source:
        source = super()._source(parameters, X, n_states)
        if not (unseen := X.ravel() == MISSING).any():
            return source
        prices = np.tile([1, UNSEEN_CHARACTER], (n_states, 1))
        return Joint([source, Table(prices, unseen.view(np.uint8), n_states, None)])


class CharacterModel(CategoricalHMM):
    """A :class:`~hmmc.CategoricalHMM` of text. Its methods take a string, or a list of strings.

    Parameters
    ----------
    n_components : int, default=200
        The number of states.
    n_iter : int, default=250
        The number of updates that :meth:`fit` makes.
    window : int, default=50
        The length of the random stretches of text that it learns from.
    batch_size : int, default=80
        The windows in the last update. Earlier ones, which need less precision, take fewer.
    validation_fraction : float, default=0.05
        The share of the text, up to 5,000 characters, that is held out for the learning curve.
    learning_rate : float, default=0.1
        The step size of ``partial_fit``. That of :meth:`fit` falls from 0.7 to 0.04.
    random_state : int, RandomState or Generator, optional
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int, optional
        The most threads to use; by default, every core. Results do not depend on it.

    Attributes
    ----------
    symbols_ : ndarray of shape (n_characters,)
    startprob_, transmat_, emissionprob_ : ndarray
    learning_curve_ : ndarray of shape (n_points, 2)
        The number of updates made, and the held-out log-likelihood for each character. It is empty
        if the text was too short to spare a window.

    Examples
    --------
    >>> model = CharacterModel(3, random_state=0).fit("abc" * 100)
    >>> model.generate(6, prompt="ab")
    'cabcab'
    """

    n_init, tol, algorithm, end_state = None, None, "viterbi", False
    startprob_prior = transmat_prior = 1.0
    params = init_params = None

    def __init__(
        self,
        n_components: int = 200,
        *,
        n_iter: int = 250,
        window: int = 50,
        batch_size: int = 80,
        validation_fraction: float = 0.05,
        learning_rate: float = 0.1,
        random_state: Seed = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    window: int
    batch_size: int
    validation_fraction: float

    def fit(  # type: ignore[override]
        self, X: str | Iterable[str], y: None = None, *, validation: str | Iterable[str] | None = None
    ) -> Self:
        """Learn from random windows of the text, by stepwise EM.

        Parameters
        ----------
        X : str or list of str
        y : None
            Only for scikit-learn's sake.
        validation : str or list of str, optional
            Text for the learning curve. Then none of X is held out.

        Returns
        -------
        self
        """
        if y is not None:
            raise ValueError("CharacterModel learns from text alone; CategoricalHMM takes known states")
        check_integer(self.n_components, "n_components", 1, MAX_STATES)
        n_iter = check_integer(self.n_iter, "n_iter", 1, MAX_UPDATES)
        batch_size = check_integer(self.batch_size, "batch_size", 1, MAX_WINDOWS)
        window = check_integer(self.window, "window", 1)
        fraction = check_number(self.validation_fraction, "validation_fraction", 1)
        learner, given, texts = self._prepare({}, _with_characters(X, "X"), None, None, None)
        if validation is None:
            texts, held_out = hold_out(texts, window, fraction)
        else:
            characters, lengths, _ = self._read(
                learner.family, given, _with_characters(validation, "validation"), None
            )
            held_out = Dataset(learner.family._encode(given, characters), lengths)

        rng = as_generator(self.random_state)
        windows = Windows(texts, window, rng)
        parameters, running = self._start(learner, given, windows), None
        monitor, curve = ConvergenceMonitor(self._tolerance(), n_iter, self.verbose), []
        checkpoints = np.linspace(0, n_iter, CURVE_POINTS).round()
        with self._progress() as on_step:
            for update, done in enumerate(np.linspace(1, 0, n_iter, endpoint=False)[::-1]):
                if held_out and update in checkpoints:
                    curve.append((update, self._mean_score(learner, parameters, held_out)))
                batch = windows.draw(max(1, round(batch_size * 0.4 ** (1 - done))))
                rate = FIRST_STEP * (LAST_STEP / FIRST_STEP) ** done
                log_likelihood, parameters, running = step(learner, parameters, running, batch, rate)
                parameters = _blurred(parameters, running, 1 - done)
                monitor.report(log_likelihood / batch.n_steps)
                on_step(monitor.history[-1])
        if held_out:
            curve.append((n_iter, self._mean_score(learner, parameters, held_out)))
        self._adopt(learner, parameters, monitor)
        self.learning_curve_ = np.reshape(curve, (-1, 2))
        return self

    def score(self, X: Any, lengths: Any = None, *, covariates: Any = None) -> float:
        """The log-likelihood of a text, or the sum for a list of texts."""
        return float(self.score_sequences(X, lengths, covariates=covariates).sum())

    def score_sequences(self, X: Any, lengths: Any = None, *, covariates: Any = None) -> np.ndarray:
        """The log-likelihood of each text; 0 for an empty one."""
        self._require_fitted()
        texts = check_texts(X, "X")
        if lengths is not None:
            return super().score_sequences(texts, lengths, covariates=covariates)
        scores = np.zeros(len(texts))
        if any(texts):
            scores[[bool(text) for text in texts]] = super().score_sequences(texts, covariates=covariates)
        return scores

    def generate(self, n_characters: int, prompt: str = "", random_state: Seed = None) -> str:
        """Draw a text from the model.

        Parameters
        ----------
        n_characters : int
        prompt : str, optional
            Text for it to follow, which is not part of the result.
        random_state : int, RandomState or Generator, optional
            By default, the model's.

        Returns
        -------
        str
        """
        self._require_fitted()
        if not isinstance(prompt, str):
            raise TypeError(f"prompt must be a string, not {prompt!r:.60}")
        if not check_integer(n_characters, "n_characters", 0):
            return ""
        rng = self._generator(random_state)
        first = rng.choice(self.n_components, p=self.forecast(prompt).state_proba[0]) if prompt else None
        return "".join(self.sample(n_characters, rng, first)[0].ravel())

    def _make_family(self) -> Characters:
        return Characters()

    @staticmethod
    def _read(
        family: Emission, parameters: Parameters, X: Any, lengths: Any
    ) -> tuple[np.ndarray, Any, Columns]:
        texts = check_texts(X, "X")
        if lengths is None:
            lengths = np.array([len(text) for text in texts if text], np.intp)
        return family._as_array("".join(texts)), lengths, None

    def _start(self, learner: Learner, given: Parameters, windows: Windows) -> Parameters:
        if self.n_components > FEW_STATES:
            sample = windows.sample(COUNTED_CHARACTERS)
            start = counted_start(sample.X.ravel(), len(given["symbols_"]), self.n_components, windows.rng)
            return learner.checked(given | start)
        search = Search(learner, given, 100, lambda: ConvergenceMonitor(0.1, 100), float)
        return search.best_run(windows.sample(SEARCHED_CHARACTERS), self.n_init, windows.rng, True).parameters

    def _mean_score(self, learner: Learner, parameters: Parameters, texts: Dataset) -> float:
        source = learner.family._source(parameters, texts.X, self.n_components)
        return pose(parameters, source, texts.lengths, self.n_jobs).score() / texts.n_steps


def _with_characters(texts: Any, name: str) -> list[str]:
    if not any(listed := check_texts(texts, name)):
        raise ValueError(f"{name} has no characters")
    return listed


def _blurred(parameters: Parameters, running: Any, heat: float) -> Parameters:
    """Flatten the distributions while steps are long, or a few batches would rule things out for good."""
    visits, frequencies = running["chain"]["moves"].sum(axis=0), running["emission"]["counts"].sum(axis=0)
    moves = normalised(parameters["transmat_"] ** (1 - 0.08 * max(0, 1.3 * heat - 0.3)))
    return parameters | {
        "transmat_": normalised(moves + (0.1 * heat + 1e-5) * normalised(visits + 1e-3)),
        "emissionprob_": normalised(
            parameters["emissionprob_"] + (0.03 * heat + 1e-5) * normalised(frequencies + 1e-3)
        ),
    }
