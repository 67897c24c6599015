import numpy as np

def pack(
    n_states: int,
    parents: np.ndarray,
    log_backoffs: np.ndarray,
    sources: np.ndarray,
    states: np.ndarray,
    targets: np.ndarray,
    log_probs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]: ...
