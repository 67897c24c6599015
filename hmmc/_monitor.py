"""Watching a run of EM: its record, and its progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hmmc._storage import Saveable


class ConvergenceMonitor(Saveable):
    """The log-likelihoods that a run of EM went through; a fitted model keeps it as ``monitor_``.

    To stop by a rule of your own, override :attr:`converged` and assign an instance to ``monitor_``
    before fitting.

    Attributes
    ----------
    history : list of float
        The log-likelihood before each update.
    iter : int
        The number of updates made.
    tol, n_iter, verbose
        The settings of the fit.
    """

    def __init__(self, tol: float, n_iter: int, verbose: bool = False) -> None:
        self.tol = tol
        self.n_iter = n_iter
        self.verbose = verbose
        self.history: list[float] = []
        self.iter = 0

    def __repr__(self) -> str:
        return f"<ConvergenceMonitor: {self.iter} iterations, {'' if self.converged else 'not '}converged>"

    def report(self, log_prob: float) -> None:
        """Record an iteration."""
        self.history.append(log_prob)
        self.iter += 1

    @property
    def converged(self) -> bool:
        """Whether the last iteration changed the log-likelihood by less than ``tol``."""
        # The size of the change, since with priors the likelihood may fall while the posterior rises.
        return len(self.history) > 1 and abs(self.history[-1] - self.history[-2]) < self.tol

    def _saved_state(self) -> dict[str, Any]:
        return {"tol": self.tol, "n_iter": self.n_iter, "verbose": self.verbose, "history": self.history}

    def _restore_state(self, state: dict[str, Any]) -> None:
        ConvergenceMonitor.__init__(self, float(state["tol"]), state["n_iter"], state["verbose"])
        for log_prob in state["history"]:
            self.report(float(log_prob))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    """It gives a function to call with each iteration's log-likelihood."""
    from tqdm import tqdm

    with tqdm(desc=title, unit=" iterations") as bar:

        def show(log_likelihood: float) -> None:
            bar.set_postfix_str(f"log-likelihood {log_likelihood:.4f}", refresh=False)
            bar.update()

        yield show
