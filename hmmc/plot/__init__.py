"""Pictures of models and of what they infer, drawn with matplotlib.

Each function draws on the axes given as ``ax``, or on a new figure, and returns the axes or the
animation. A state has the same colour in every picture.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hmmc.plot._curves import convergence as convergence
    from hmmc.plot._curves import selection as selection
    from hmmc.plot._ellipses import ellipses as ellipses
    from hmmc.plot._emissions import emissions as emissions
    from hmmc.plot._explorer import explorer as explorer
    from hmmc.plot._grid import animate_grid as animate_grid
    from hmmc.plot._grid import grid as grid
    from hmmc.plot._style import state_color as state_color
    from hmmc.plot._timeline import probabilities as probabilities
    from hmmc.plot._timeline import states as states
    from hmmc.plot._transitions import transitions as transitions
    from hmmc.plot._trellis import animate_trellis as animate_trellis
    from hmmc.plot._trellis import trellis as trellis

# Imported on first use, and matplotlib with them.
_HOMES = {
    "states": "_timeline",
    "probabilities": "_timeline",
    "ellipses": "_ellipses",
    "emissions": "_emissions",
    "transitions": "_transitions",
    "trellis": "_trellis",
    "animate_trellis": "_trellis",
    "convergence": "_curves",
    "selection": "_curves",
    "grid": "_grid",
    "animate_grid": "_grid",
    "explorer": "_explorer",
    "state_color": "_style",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hmmc.plot' has no attribute {name!r}")
    if find_spec("matplotlib") is None:
        raise ImportError(f"hmmc.plot.{name} needs matplotlib: run `pip install matplotlib`")
    return getattr(import_module(f"hmmc.plot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
