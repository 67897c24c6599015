"""Fast, exact hidden Markov models."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

# In a source folder this package shadows the installed one, which holds the compiled kernels.
__path__ = extend_path(__path__, __name__)
__version__ = "0.2.0"

if TYPE_CHECKING:
    from hmmc._core.passes import ImpossibleSequence as ImpossibleSequence
    from hmmc._estimators import GMMHMM as GMMHMM
    from hmmc._estimators import HMM as HMM
    from hmmc._estimators import AutoregressiveHMM as AutoregressiveHMM
    from hmmc._estimators import CategoricalHMM as CategoricalHMM
    from hmmc._estimators import GaussianHMM as GaussianHMM
    from hmmc._estimators import MultinomialHMM as MultinomialHMM
    from hmmc._estimators import PoissonHMM as PoissonHMM
    from hmmc._forecast import Forecast as Forecast
    from hmmc._monitor import ConvergenceMonitor as ConvergenceMonitor
    from hmmc._selection import Selection as Selection
    from hmmc._selection import select_model as select_model
    from hmmc._storage import load as load
    from hmmc._stream import Stream as Stream

# Imported on first use, so that hmmc.inference and hmmc.grid do not wait for scikit-learn.
_HOMES = {
    "AutoregressiveHMM": "_estimators",
    "CategoricalHMM": "_estimators",
    "ConvergenceMonitor": "_monitor",
    "Forecast": "_forecast",
    "GMMHMM": "_estimators",
    "GaussianHMM": "_estimators",
    "HMM": "_estimators",
    "ImpossibleSequence": "_core.passes",
    "MultinomialHMM": "_estimators",
    "PoissonHMM": "_estimators",
    "Selection": "_selection",
    "Stream": "_stream",
    "load": "_storage",
    "select_model": "_selection",
}
_SUBMODULES = ("emissions", "grid", "inference", "plot", "text")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"hmmc.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'hmmc' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"hmmc.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_SUBMODULES, "__version__"])
