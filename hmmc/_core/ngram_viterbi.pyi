import numpy as np

from hmmc.text._ngrams import Chain
from hmmc.text._search import Lattice

def best_states(
    chain: Chain, lattice: Lattice, beam: float, stopped: bytearray, contexts: np.ndarray | None = None
) -> tuple[np.ndarray, int]: ...
