import numpy as np
from numpy.typing import NDArray

class Sweep:
    def __init__(self, free: NDArray[np.uint32], n_free: int, n_threads: int) -> None: ...
