"""What a call on one long sequence holds beyond its input. The kernels allocate where tracemalloc sees."""

import tracemalloc

import numpy as np
import pytest
from models import blank, draw, random_model

import hmmc
from hmmc._core.blocks import release_idle

STATES, STEPS = 16, 100_000
BYTES_A_STEP = {"score": 2, "fit": 8, "default fit": 8, "predict": 28}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def peak(call, X):
    release_idle()
    tracemalloc.start()
    try:
        call(X)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growth(call, X):
    """Bytes for each further step. That leaves out fixed buffers."""
    call(X[:1000])
    return (peak(call, X) - peak(call, X[: len(X) // 2])) / (len(X) / 2)


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("operation", BYTES_A_STEP)
@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float64"])
def test_mapped_data_are_not_copied(operation, dtype, tmp_path):
    kind = "diag" if dtype == "float64" else "categorical"
    X = mapped(np.tile(draw(kind, STEPS, n=STATES)[0], (6, 1)).astype(dtype), tmp_path)
    if operation == "default fit":
        call = blank(kind, STATES, n_iter=1, n_init=2, random_state=0, n_jobs=1).fit
    else:
        call = getattr(random_model(kind, STATES, n_iter=1, n_jobs=1), operation)
    assert growth(call, X) < BYTES_A_STEP[operation]


def test_mapped_log_likelihoods_are_not_copied(tmp_path):
    model, logs = random_model("categorical", 4), mapped(np.zeros((6 * STEPS, 4)), tmp_path)
    assert (
        growth(lambda logs: hmmc.inference.log_likelihood(model.startprob_, model.transmat_, logs), logs) < 2
    )
