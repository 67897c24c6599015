import numpy as np

from hmmc.text._ngrams import Chain
from hmmc.text._search import Lattice

def best_states(
    chain: Chain, lattice: Lattice, beam: float, stopped: bytearray
) -> tuple[np.ndarray, int]: ...
