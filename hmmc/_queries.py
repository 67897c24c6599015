"""The questions that a fitted estimator answers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hmmc._arguments import Seed, as_generator, check_choice, check_integer
from hmmc._core.hindsight import sample_backward
from hmmc._dataset import means_states
from hmmc._forecast import Forecast, forecast
from hmmc._markov import stationary_distribution
from hmmc._model import Model
from hmmc._stream import Stream
from hmmc._top_paths import top_paths
from hmmc._transitions import sample_states


class Queries(Model):
    """``X`` is one sequence, sequences end to end with ``lengths``, or a list of sequences.

    Results for several sequences come end to end. Impossible data score ``-inf``, and make the other
    methods raise :class:`~hmmc.ImpossibleSequence`.
    """

    algorithm: str

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log-likelihood of X. Known states in place of ``lengths`` are ignored, for scikit-learn."""
        try:
            problem = self._pose(X, lengths)
        except ValueError:
            if lengths is None:
                raise
            problem = self._pose(X, None)
            if not means_states(lengths, problem.bounds, self.n_components):
                raise
        return problem.score()

    def score_sequences(self, X: Any, lengths: ArrayLike | None = None) -> np.ndarray:
        """The log-likelihood of each sequence."""
        problem = self._pose(X, lengths)
        problem.score()
        return problem.log_probs

    def score_samples(self, X: Any, lengths: ArrayLike | None = None) -> tuple[float, np.ndarray]:
        """The results of :meth:`score` and :meth:`predict_proba`, from one pass."""
        return self._pose(X, lengths).posteriors()

    def predict_proba(self, X: Any, lengths: ArrayLike | None = None) -> np.ndarray:
        """Each state's probability at each step, given the whole sequence: (n_steps, n_components)."""
        return self._pose(X, lengths).posteriors()[1]

    def filter_proba(self, X: Any, lengths: ArrayLike | None = None) -> np.ndarray:
        """Each state's probability at each step, given the observations up to that step only."""
        return self._pose(X, lengths, ended=False).filter()[1]

    def decode(
        self, X: Any, lengths: ArrayLike | None = None, algorithm: str | None = None
    ) -> tuple[float, np.ndarray]:
        """A path of states, and the joint log-probability of it and X.

        Parameters
        ----------
        X, lengths
        algorithm : {"viterbi", "map"}, optional
            The most probable path, or the most probable state at each step; by default, the model's
            ``algorithm``. The latter may make a move that is impossible, and then scores ``-inf``.

        Returns
        -------
        log_prob : float
        states : ndarray of shape (n_steps,)
        """
        if (algorithm or self.algorithm) == "viterbi":
            return self._pose(X, lengths).viterbi()
        check_choice(algorithm or self.algorithm, "algorithm", ("viterbi", "map"))
        states = self.predict_proba(X, lengths).argmax(axis=1)
        return self._pose(X, lengths, states).score(), states

    def predict(self, X: Any, lengths: ArrayLike | None = None) -> np.ndarray:
        """The state at each step, as :meth:`decode` finds it."""
        if self.algorithm == "map":
            return self.predict_proba(X, lengths).argmax(axis=1)
        return self.decode(X, lengths)[1]

    def decode_top(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k most probable paths through one sequence, best first; fewer if fewer are possible.

        Returns
        -------
        log_probs : ndarray of shape (k,)
        paths : ndarray of shape (k, n_steps)
        """
        problem = self._pose(X, None)
        if len(problem.log_probs) > 1:
            raise ValueError("decode_top takes one sequence at a time")
        return top_paths(problem, check_integer(k, "k", 1))

    def sample_paths(
        self, X: Any, n: int = 1, lengths: ArrayLike | None = None, random_state: Seed = None
    ) -> np.ndarray:
        """n paths of states drawn from the posterior given X, of shape (n, n_steps)."""
        n, problem = check_integer(n, "n", 1), self._pose(X, lengths)
        _, beliefs = problem.log_filter()
        return sample_backward(problem.chain, beliefs, problem.bounds, n, self._generator(random_state))

    def sample(
        self, n_samples: int = 1, random_state: Seed = None, currstate: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw a sequence from the model.

        Parameters
        ----------
        n_samples : int, default=1
            Its length, unless the model has ``endprob_`` and ends it sooner.
        random_state : int, RandomState or Generator, optional
            By default, the model's.
        currstate : int, optional
            The first state; by default it is drawn from ``startprob_``.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        states : ndarray of shape (n_samples,)
        """
        parameters, rng = self._parameters(), self._generator(random_state)
        if currstate is not None and check_integer(currstate, "currstate", 0) >= self.n_components:
            raise ValueError(f"currstate must be below n_components={self.n_components}, not {currstate}")
        states = sample_states(parameters, check_integer(n_samples, "n_samples", 1), currstate, rng)
        return self._family().sample(parameters, states, rng), states

    def forecast(self, X: Any, horizon: int = 1, lengths: ArrayLike | None = None) -> Forecast:
        """What the ``horizon`` steps that follow the last sequence in X are likely to hold."""
        horizon, problem = check_integer(horizon, "horizon", 1), self._pose(X, lengths, ended=False)
        return forecast(self._family(), self._parameters(), problem.filter()[1][-1], horizon)

    def stream(self, lag: int = 0) -> Stream:
        """A filter that takes one observation at a time, and can smooth the last ``lag`` steps."""
        return Stream(self._family(), self._parameters(), check_integer(lag, "lag", 0))

    def get_stationary_distribution(self) -> np.ndarray:
        """The long-run share of time in each state, from ``startprob_`` if the start matters."""
        if "transmat_" not in self.__dict__:
            self._require_fitted()
        return stationary_distribution(self.transmat_, self.__dict__.get("startprob_"))

    def aic(self, X: Any, lengths: ArrayLike | None = None) -> float:
        """Akaike's information criterion; lower is better. It counts only what ``params`` names."""
        return 2 * self._n_free_parameters() - 2 * self.score(X, lengths)

    def bic(self, X: Any, lengths: ArrayLike | None = None) -> float:
        """The Bayesian information criterion; lower is better. Parameters are counted as for :meth:`aic`."""
        problem = self._pose(X, lengths)
        return float(np.log(problem.source.n_steps)) * self._n_free_parameters() - 2 * problem.score()

    def _n_free_parameters(self) -> int:
        parameters, family = self._parameters(), self._family()
        transitions = self._transitions(parameters)
        sizes = transitions.n_parameters() | family.n_parameters(parameters)
        return sum(sizes[name] for name in self._named_by("params", transitions.letters | family.letters))

    def _generator(self, random_state: Seed) -> np.random.Generator:
        return as_generator(self.random_state if random_state is None else random_state)
