import numpy as np
import pytest

from hmmc import inference

FUNCTIONS = inference.log_likelihood, inference.filter, inference.smooth, inference.viterbi
GOOD = {
    "startprob": [0.25, 0.75],
    "transmat": [[0.5, 0.5], [0.125, 0.875]],
    "log_emission": -np.arange(12.0).reshape(6, 2),
}


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"startprob": [0.5, 0.6]}, "startprob must sum to 1, but sums to 1.1"),
        ({"startprob": [1.5, -0.5]}, "cannot be negative"),
        ({"startprob": [np.nan, 1]}, "NaN"),
        ({"startprob": []}, "non-empty"),
        ({"startprob": None}, "1-D"),
        ({"startprob": ["a", "b"]}, "real numbers"),
        ({"transmat": [[1, 0], [0.3, 0.3]]}, "row 1 of transmat must sum to 1"),
        ({"transmat": [[1, 0, 0], [0, 1, 0]]}, "square"),
        ({"transmat": np.eye(3)}, "length 2"),
        ({"transmat": [[1, 0], [1]]}, "rectangular"),
        ({"log_emission": np.zeros((6, 3))}, r"shape \(n_steps, 2\)"),
        ({"log_emission": np.zeros(6)}, r"shape \(n_steps, 2\)"),
        ({"log_emission": np.zeros((0, 2))}, "no observations"),
        ({"log_emission": [[0, 0], [0, np.nan]]}, "row 1 of log_emission holds NaN"),
        ({"log_emission": [[np.inf, 0], [0, 0]]}, "row 0 of log_emission"),
        ({"log_emission": np.zeros((6, 2), complex)}, "real numbers"),
        ({"log_emission": np.ma.masked_equal(np.eye(2), 1)}, "masked"),
        ({"lengths": [3, 2]}, "must sum to the number of observations, 6, not 5"),
        ({"lengths": [7, -1]}, "must sum|positive"),
        ({"lengths": [6, 0]}, "sequence 1 has length 0"),
        ({"lengths": [2**63 - 1, 2**63 - 1, 8]}, "must sum"),
        ({"lengths": [2.5, 3.5]}, "integers"),
        ({"lengths": [[3, 3]]}, "flat"),
        ({"lengths": []}, "must sum|integers"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input(function, change, message):
    with pytest.raises(ValueError, match=message):
        function(**GOOD | change)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("row", [0, 70_000, 99_999])
@pytest.mark.parametrize("transmat", [np.eye(2), np.full((2, 2), 0.5)])
def test_a_nan_anywhere_in_a_long_sequence(function, row, transmat):
    logs = np.zeros((100_000, 2))
    logs[row, 1] = np.nan
    with pytest.raises(ValueError, match=f"row {row} of"):
        function([1, 0], transmat, logs)


def read_only(array):
    array = np.array(array)
    array.flags.writeable = False
    return array


def misaligned(array):
    return np.frombuffer(b"\0" + np.array(array).tobytes(), offset=1).reshape(np.shape(array))


@pytest.mark.parametrize(
    "form",
    [
        read_only,
        misaligned,
        np.asfortranarray,
        lambda array: np.repeat(array, 2, axis=0)[::2],
        lambda array: np.array(array, np.float32),
        lambda array: np.array(array, ">f8"),
    ],
)
def test_forms_of_array(form):
    expected = inference.smooth(**GOOD, lengths=[2, 4])
    got = inference.smooth(**{name: form(value) for name, value in GOOD.items()}, lengths=np.uint8([2, 4]))
    assert got.log_likelihood == expected.log_likelihood
    assert (got.posteriors == expected.posteriors).all()


@pytest.mark.parametrize("n", [2, 8, 11])
@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e-4, -1])
def test_one_bad_row_among_many_matrices_is_found(n, fault):
    for time in 0, 17, 39:
        matrices = np.full((40, n, n), 1 / n)
        matrices[time, 1, -1] += fault
        matrices[time, 1, 0] += fault == -1  # so that only the sign is wrong
        with pytest.raises(ValueError, match=rf"row 1 of transmat\[{time}\]"):
            inference.log_likelihood(np.full(n, 1 / n), matrices, np.zeros((41, n)))
