from typing import Any

import numpy as np

from hmmc._core.chain import Chain

def sample_backward(
    chain: Chain, log_beliefs: Any, bounds: np.ndarray, n_paths: int, rng: np.random.Generator
) -> np.ndarray: ...
def smooth_backward(chain: Chain, log_beliefs: Any) -> np.ndarray: ...
