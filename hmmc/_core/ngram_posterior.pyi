import numpy as np

from hmmc.text._ngrams import Chain
from hmmc.text._search import Lattice, SparseRows

def state_posteriors(
    chain: Chain, lattice: Lattice, beam: float, stopped: bytearray
) -> tuple[SparseRows, np.ndarray]: ...
