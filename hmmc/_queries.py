"""The questions that a fitted estimator answers."""

from typing import Any

import numpy as np
from numpy import ndarray  # as an attribute of the module, it is slow to look up
from numpy.typing import ArrayLike

from hmmc import _partitions
from hmmc._arguments import Seed, as_generator, check_choice, check_integer
from hmmc._core.hindsight import sample_backward
from hmmc._covariates import read_rows, require_covariates, transition_matrices
from hmmc._forecast import Forecast
from hmmc._known_states import means_states
from hmmc._markov import stationary_distribution
from hmmc._memory import require_memory
from hmmc._model import Model
from hmmc._outlook import forecast
from hmmc._sequences import is_lazy
from hmmc._stream import Stream
from hmmc._top_paths import top_paths
from hmmc._transitions import sample_states

ALGORITHMS = ("viterbi", "map")
LEAST_BELIEF = 1e-200


class Queries(Model):
    """``X`` is one sequence, sequences end to end with ``lengths``, or a list of sequences.

    Results for several sequences come end to end. Impossible data score ``-inf``, and make the other
    methods raise :class:`~hmmc.ImpossibleSequence`. A model that has covariates needs them, with a row
    for each step. Given a Dask bag, the methods that answer for each step or sequence return a lazy bag,
    with an item for each sequence.
    """

    algorithm: str

    def score(self, X: Any, lengths: Any = None, *, covariates: Any = None) -> float:
        """The log-likelihood of X. Known states in place of ``lengths`` are ignored, for scikit-learn."""
        if type(X) is not ndarray and _is_spread(X, lengths, covariates):
            return _partitions.score(self, X)[0]
        try:
            problem = self._pose(X, lengths, covariates)
        except ValueError:
            if lengths is None:
                raise
            problem = self._pose(X, None, covariates)
            if not means_states(lengths, problem.bounds, self.n_components):
                raise
        return problem.score()

    def score_sequences(self, X: Any, lengths: ArrayLike | None = None, *, covariates: Any = None) -> Any:
        """The log-likelihood of each sequence."""
        if type(X) is not ndarray and _is_spread(X, lengths, covariates):
            return _partitions.ask_lazily(self, "score_sequences", X)
        problem = self._pose(X, lengths, covariates)
        problem.score()
        return problem.log_probs

    def score_samples(
        self, X: Any, lengths: ArrayLike | None = None, *, covariates: Any = None
    ) -> tuple[float, np.ndarray]:
        """The results of :meth:`score` and :meth:`predict_proba`, from one pass."""
        return self._pose(X, lengths, covariates).posteriors()

    def predict_proba(self, X: Any, lengths: ArrayLike | None = None, *, covariates: Any = None) -> Any:
        """Each state's probability at each step, given the whole sequence: (n_steps, n_components)."""
        if type(X) is not ndarray and _is_spread(X, lengths, covariates):
            return _partitions.ask_lazily(self, "predict_proba", X)
        return self._pose(X, lengths, covariates).posteriors()[1]

    def filter_proba(self, X: Any, lengths: ArrayLike | None = None, *, covariates: Any = None) -> Any:
        """Each state's probability at each step, given the observations up to that step only."""
        if type(X) is not ndarray and _is_spread(X, lengths, covariates):
            return _partitions.ask_lazily(self, "filter_proba", X)
        return self._pose(X, lengths, covariates, ended=False).filter()[1]

    def decode(
        self,
        X: Any,
        lengths: ArrayLike | None = None,
        algorithm: str | None = None,
        *,
        covariates: Any = None,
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
            return self._pose(X, lengths, covariates).viterbi()
        check_choice(algorithm or self.algorithm, "algorithm", ALGORITHMS)
        states = self.predict_proba(X, lengths, covariates=covariates).argmax(axis=1)
        return self._pose(X, lengths, covariates, states).score(), states

    def predict(self, X: Any, lengths: ArrayLike | None = None, *, covariates: Any = None) -> Any:
        """The state at each step, as :meth:`decode` finds it."""
        if type(X) is not ndarray and _is_spread(X, lengths, covariates):
            return _partitions.ask_lazily(self, "predict", X)
        if self.algorithm == "viterbi":
            return self._pose(X, lengths, covariates).viterbi()[1]
        check_choice(self.algorithm, "algorithm", ALGORITHMS)
        return self.predict_proba(X, lengths, covariates=covariates).argmax(axis=1)

    def decode_top(self, X: Any, k: int, *, covariates: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The k most probable paths through one sequence, best first; fewer if fewer are possible.

        Returns
        -------
        log_probs : ndarray of shape (k,)
        paths : ndarray of shape (k, n_steps)
        """
        problem = self._pose(X, None, covariates)
        if len(problem.log_probs) > 1:
            raise ValueError("decode_top takes one sequence at a time")
        return top_paths(problem, check_integer(k, "k", 1, np.inf))

    def sample_paths(
        self,
        X: Any,
        n: int = 1,
        lengths: ArrayLike | None = None,
        random_state: Seed = None,
        *,
        covariates: Any = None,
    ) -> np.ndarray:
        """n paths of states drawn from the posterior given X, of shape (n, n_steps)."""
        n, problem = check_integer(n, "n", 1), self._pose(X, lengths, covariates)
        n_steps = problem.source.n_steps
        require_memory(8 * n_steps * (n + problem.chain.n_states), "{} paths of {} steps", n, n_steps)
        beliefs = problem.filter()[1]  # quicker than logs, unless a state may have been lost
        beliefs = np.log(beliefs, out=beliefs) if beliefs.min() > LEAST_BELIEF else problem.log_filter()[1]
        return sample_backward(problem.chain, beliefs, problem.bounds, n, self._generator(random_state))

    def sample(
        self,
        n_samples: int = 1,
        random_state: Seed = None,
        currstate: int | None = None,
        *,
        covariates: Any = None,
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
        covariates : array-like of shape (n_samples, n_covariates), optional

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        states : ndarray of shape (n_samples,)
        """
        parameters, rng = self._parameters(), self._generator(random_state)
        if currstate is not None and check_integer(currstate, "currstate", 0) >= self.n_components:
            raise ValueError(f"currstate must be below n_components={self.n_components}, not {currstate}")
        n = check_integer(n_samples, "n_samples", 1)
        require_memory(8 * n * (1 + self._family()._row_size(parameters)), "{} samples", n)
        states = sample_states(parameters, n, currstate, rng, self._covariates(covariates, n, None))
        return self._family().sample(parameters, states, rng), states

    def forecast(
        self, X: Any, horizon: int = 1, lengths: ArrayLike | None = None, *, covariates: Any = None
    ) -> Forecast:
        """What the ``horizon`` steps that follow the last sequence in X are likely to hold.

        Any ``covariates`` have a row for each step of X, and then for at least ``horizon - 1`` more.
        """
        horizon, parameters, family = check_integer(horizon, "horizon", 1), self._parameters(), self._family()
        require_memory(8 * horizon * (1 + len(parameters["startprob_"])), "a horizon of {}", horizon)
        (rows, lengths, _), ahead = self._read(family, parameters, X, lengths), None
        if covariates is not None:
            covariates = read_rows(parameters, covariates)[0]
            covariates, ahead = covariates[: len(rows)], covariates[len(rows) - 1 :]
        problem = self._pose(rows, lengths, covariates, ended=False)
        return forecast(
            family, parameters, problem.filter()[1][-1], horizon, ahead, rows[problem.bounds[-2] :][::-1]
        )

    def stream(self, lag: int = 0) -> Stream:
        """A filter that takes one observation at a time, and can smooth the last ``lag`` steps."""
        return Stream(self._family(), self._parameters(), check_integer(lag, "lag", 0))

    def get_stationary_distribution(self) -> np.ndarray:
        """The long-run share of time in each state, from ``startprob_`` if the start matters."""
        if "transmat_" not in self.__dict__:
            self._require_fitted()
        return stationary_distribution(self.transmat_, self.__dict__.get("startprob_"))

    def transition_matrices(self, covariates: Any) -> np.ndarray:
        """The transition matrix at each row of covariates, of shape (n_rows, n_components, n_components)."""
        parameters = self._parameters()
        require_covariates(parameters, covariates)
        return transition_matrices(parameters, read_rows(parameters, covariates)[0])

    def aic(self, X: Any, lengths: ArrayLike | None = None, *, covariates: Any = None) -> float:
        """Akaike's information criterion; lower is better. It counts only what ``params`` names."""
        return 2 * self._n_free_parameters() - 2 * self.score(X, lengths, covariates=covariates)

    def bic(self, X: Any, lengths: ArrayLike | None = None, *, covariates: Any = None) -> float:
        """The Bayesian information criterion; lower is better. Parameters are counted as for :meth:`aic`."""
        if _is_spread(X, lengths, covariates):
            score, n_steps = _partitions.score(self, X)
        else:
            problem = self._pose(X, lengths, covariates)
            score, n_steps = problem.score(), problem.source.n_steps
        return float(np.log(n_steps)) * self._n_free_parameters() - 2 * score

    def _n_free_parameters(self) -> int:
        parameters, family = self._parameters(), self._family()
        transitions = self._transitions(parameters)
        sizes = transitions.n_parameters(parameters) | family.n_parameters(parameters)
        return sum(sizes[name] for name in self._named_by("params", transitions.letters | family.letters))

    def _generator(self, random_state: Seed) -> np.random.Generator:
        return as_generator(self.random_state if random_state is None else random_state)


def _is_spread(X: Any, lengths: Any, covariates: Any) -> bool:
    if lazy := is_lazy(X):
        _partitions.refuse(lengths=lengths, covariates=covariates)
    return lazy
