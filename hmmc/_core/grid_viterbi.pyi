from hmmc._core.grid_likelihood import Likelihood
from hmmc._core.grid_plane import Plane
from hmmc._core.grid_stencil import Stencil
from hmmc._core.grid_sweep import Sweep

def start(belief: Plane) -> Plane: ...
def advance(
    sweep: Sweep,
    logs: Stencil,
    likelihood: Likelihood,
    source: Plane,
    target: Plane,
    centre: int,
    radius: int,
) -> None: ...
def best_cell(sweep: Sweep, scores: Plane) -> int: ...
def best_source(sweep: Sweep, logs: Stencil, scores: Plane, cell: int) -> int: ...
