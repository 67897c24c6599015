from typing import Any

import numpy as np
from numpy.typing import NDArray

from hmmc._core.grid_likelihood import Likelihood
from hmmc._core.grid_plane import Plane
from hmmc._core.grid_stencil import Stencil
from hmmc._core.grid_sweep import Sweep

class Belief:
    def __init__(
        self,
        sweep: Sweep,
        plane: Plane,
        previous: Plane | None = None,
        log_likelihood: float = 0,
        note: Any = None,
    ) -> None: ...
    @property
    def current(self) -> Plane: ...
    @property
    def previous(self) -> Plane: ...
    @property
    def note(self) -> Any: ...
    @property
    def log_likelihood(self) -> float: ...
    def step(
        self, stencil: Stencil, likelihood: Likelihood, observed: bool = True, note: Any = None
    ) -> None: ...
    def preview(
        self, stencil: Stencil, likelihood: Likelihood, source: Plane, out: NDArray[np.float64]
    ) -> None: ...
    def export(self, out: NDArray[np.float64], as_log: bool) -> None: ...
