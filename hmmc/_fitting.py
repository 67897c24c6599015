"""The estimators' ``fit`` and ``partial_fit``."""

import copy
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from hmmc import _covariates
from hmmc._arguments import check_integer
from hmmc._core.checks import as_floats
from hmmc._dataset import Dataset
from hmmc._em import Learner, step
from hmmc._monitor import ConvergenceMonitor, progress_bar
from hmmc._preparing import OF_THE_DATA, Preparing
from hmmc._restarts import Search
from hmmc._sparse import same_entries
from hmmc.emissions._base import Parameters

FIRST_BATCH_ITERATIONS = 6  # more would fit the batch too closely
_NO_PROGRESS = nullcontext(float)
_OF_THE_CHAIN = ("endprob_", "transcoef_", *_covariates.SURVEYED)


class Fitting(Preparing):
    init_params: str | None
    n_init: int | None
    n_iter: int
    tol: float | None
    learning_rate: float
    verbose: bool

    converged_: bool

    @property
    def monitor_(self) -> ConvergenceMonitor:
        """The record of the run of EM that gave the parameters."""
        return self.__dict__.get("monitor_") or ConvergenceMonitor(
            self._tolerance(), self.n_iter, self.verbose
        )

    @monitor_.setter
    def monitor_(self, monitor: ConvergenceMonitor) -> None:
        self.__dict__["monitor_"] = monitor

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        lengths: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Self:
        """Estimate the parameters by EM, from several starts unless you have given one.

        Parameters
        ----------
        X : array-like or list
            One sequence, sequences end to end with ``lengths``, or a list of sequences. NaN, None or a
            mask marks what is missing. A Dask bag of sequences, or a list of delayed lists of them, is
            fitted where it lies.
        y : array-like of int, optional
            The state at each step, with None or -1 where it is unknown. Positive integers that sum to
            the number of rows are taken for ``lengths``, which is hmmlearn's second argument.
        lengths : array-like of int, optional
        sample_weight : array-like of shape (n_sequences,), optional
            A weight of 2 counts a sequence twice.
        covariates : array-like or list, optional
            A row for each step, in any of the forms of X. Row t drives the move from step t to step
            t + 1, by a multinomial logit. The model then needs covariates for every question.

        Returns
        -------
        self
            If there is an error, the model is left as it was.
        """
        n_iter = check_integer(self.n_iter, "n_iter", 0, np.inf)
        learner, given, data = self._prepare(self._kept(), X, y, lengths, sample_weight, covariates)
        monitor = self._search(learner, given, data, n_iter)
        if n_iter and not self.converged_ and monitor.tol >= 0:  # a negative tol asks for every iteration
            warnings.warn(
                f"EM stopped at n_iter={n_iter} before the log-likelihood had settled to within "
                f"tol={monitor.tol:g}; raise n_iter or tol",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        *,
        lengths: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        covariates: Any = None,
    ) -> Self:
        """Learn from one batch, by a step of stepwise EM of size ``learning_rate``.

        The step starts from the current parameters. If some are not set, the first batch is used to
        find a start. The arguments are those of :meth:`fit`.
        """
        rate = self.learning_rate
        if not isinstance(rate, Real) or not 0 < rate <= 1:
            raise ValueError(f"learning_rate must be above 0 and at most 1, not {rate!r}")
        current = {name: value for name, value in self.__dict__.items() if name.endswith("_")}
        learner, given, data = self._prepare(current, X, y, lengths, sample_weight, covariates)
        if self._unset():
            if data.n_steps < self.n_components:
                raise ValueError(
                    f"the first batch must hold enough to tell {self.n_components} states apart, "
                    f"but it has {data.n_steps} steps"
                )
            self._search(learner, given, data, FIRST_BATCH_ITERATIONS, more_to_come=True)
            return self
        _covariates.require_covariates(current, covariates)
        parameters = learner.checked(given)
        running = self._running_statistics(learner, parameters)
        log_likelihood, parameters, running = step(learner, parameters, running, data, rate)
        monitor = ConvergenceMonitor(self._tolerance(data), 1, self.verbose)
        monitor.report(log_likelihood)
        self._adopt(learner, parameters, monitor)
        names = (*learner.transitions.letters, *learner.family.letters)
        self.running_ = {
            "statistics": running,
            "parameters": {name: parameters[name].copy() for name in names},
        }
        return self

    def _running_statistics(self, learner: Learner, parameters: Parameters) -> Any:
        """What earlier steps have gathered, unless the parameters have been changed since."""
        running = self.__dict__.get("running_")
        if running is None:
            return None
        before, statistics = running["parameters"], running["statistics"]
        current = self._parameters()
        if not all(same_entries(current.get(name, ()), value) for name, value in before.items()):
            return None
        return statistics | {"emission": learner.family._carried(statistics["emission"], before, parameters)}

    def _search(
        self, learner: Learner, given: Parameters, data: Dataset, n_iter: int, more_to_come: bool = False
    ) -> ConvergenceMonitor:
        n_init = None if self.n_init is None else check_integer(self.n_init, "n_init", 1)
        tol, template = self._tolerance(data), self.__dict__.get("monitor_")

        def new_monitor() -> ConvergenceMonitor:
            if template is None or type(template) is ConvergenceMonitor:
                return ConvergenceMonitor(tol, n_iter, self.verbose)
            monitor = copy.deepcopy(template)
            monitor.history.clear()
            monitor.iter = 0
            return monitor

        with self._progress() as on_step:
            search = Search(learner, given, n_iter, new_monitor, on_step)
            run = search.best_run(data, n_init, self.random_state, more_to_come)
        self._adopt(learner, run.parameters, run.monitor)
        return run.monitor

    def _tolerance(self, data: Dataset | None = None) -> float:
        if self.tol is None:
            return 1e-4 if data is None else (1e-4 + 1e-9 * data.n_steps) * data.mean_weight
        if not isinstance(self.tol, (float, Real)) or self.tol != self.tol:
            raise ValueError(f"tol must be a number or None, not {self.tol!r}")
        return self.tol if type(self.tol) is float else float(as_floats(self.tol, "tol"))

    def _progress(self) -> AbstractContextManager[Callable[[float], object]]:
        return progress_bar(f"Fitting {type(self).__name__}") if self.verbose else _NO_PROGRESS

    def _adopt(self, learner: Learner, parameters: Parameters, monitor: ConvergenceMonitor) -> None:
        """Take on the result of a fit, all at once, and drop what an earlier one left."""
        own = self.__dict__
        new = {name: value for name, value in parameters.items() if name[-1] == "_" and value is not None}
        new["monitor_"], new["converged_"] = monitor, bool(monitor.iter and monitor.converged)
        new.pop("running_", None)
        for name in own.keys() & (*OF_THE_DATA, *learner.family.surveyed, *_OF_THE_CHAIN, "running_"):
            del own[name]
        own.update(new)
