import numpy as np

def find_steps(
    symbols: np.ndarray, texts: list[str], gap: int, unknown: int, silent: int, spaces_can_be_typos: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
