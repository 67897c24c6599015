from typing import Any

import numpy as np

def refit(
    moments: dict[str, Any],
    means: np.ndarray,
    covars: np.ndarray,
    priors: Any,
    fits_means: bool,
    spherical: bool,
) -> tuple[np.ndarray, np.ndarray]: ...
def raise_variances(covars: np.ndarray, least: np.ndarray, full: bool) -> np.ndarray: ...
def flat_matrices(covars: np.ndarray, least_eigenvalue: float) -> list[int]: ...
def has_leapt(before: np.ndarray, after: np.ndarray, covars: np.ndarray, full: bool) -> bool: ...

LEAP: float
