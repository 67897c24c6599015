"""Random chains, kind and hostile, and a comparison of hmmc.inference with an oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import path_log_prob

from hmmc import inference


def normalised(rows):
    return rows / rows.sum(axis=-1, keepdims=True)


def hostile_rows(rng, n_rows, size):
    rows = rng.random((n_rows, size)) * rng.choice(
        [0, 1e-320, 1e-300, 1e-150, 1e-20, 1, 1, 1], (n_rows, size)
    )
    rows[range(n_rows), rng.integers(size, size=n_rows)] += 0.1
    return normalised(rows)


def hostile_logs(rng, n_steps, n_states):
    """Ties, outliers, impossible states, and runs that bury a state before reviving it."""
    logs = rng.normal(size=(n_steps, n_states)) * rng.choice([0, 1, 1, 30, 400])
    if rng.random() < 0.3:
        logs = logs.round()
    if rng.random() < 0.4:
        turn = rng.integers(n_steps + 1)
        logs[:turn, rng.integers(n_states)] -= 60
        logs[turn:, rng.integers(n_states)] -= 60
    logs[rng.random(logs.shape) < rng.choice([0, 0, 0.5 / n_steps])] = -np.inf
    logs[rng.random(logs.shape) < rng.choice([0, 0.5 / n_steps])] -= 3000
    return logs


def transitions_of_kind(rng, kind, n):
    dense = rng.dirichlet(np.ones(n), n)
    return {
        "dense": dense,
        "sticky": 0.98 * np.eye(n) + 0.02 * dense,
        "frozen": (1 - 1e-9) * np.eye(n) + 1e-9 * dense,
        "banded": normalised(np.eye(n) * 5 + np.roll(np.eye(n), 1, axis=1)),
        "left to right": normalised(np.eye(n) * 300 + np.eye(n, k=1)),
        "periodic": np.roll(np.eye(n), 1, axis=1),
        "hostile": hostile_rows(rng, n, n),
    }[kind]


def evidence(rng, start, transmat, n_steps, strength):
    """Log emissions that favour a path of the chain by about `strength` a step."""
    cumulative, path = np.cumsum(transmat, axis=1), [rng.choice(len(start), p=start)]
    for uniform in rng.random(n_steps - 1):
        path.append(min(cumulative[path[-1]].searchsorted(uniform, "right"), len(start) - 1))
    logs = rng.normal(size=(n_steps, len(start))) * np.sqrt(strength)
    logs[np.arange(n_steps), path] += strength
    return logs


def assert_agrees(oracle, start, transmat, logs, lengths=None, tolerance=1e-10):
    arguments = start, transmat, logs, lengths
    parts = np.split(logs, np.cumsum(lengths)[:-1]) if lengths is not None else [logs]
    answers = [oracle(start, transmat, part) for part in parts]
    if any(answer is None for answer in answers):
        assert inference.log_likelihood(*arguments) == -np.inf
        first = next(i for i, answer in enumerate(answers) if answer is None)
        for function in inference.filter, inference.smooth, inference.viterbi:
            with pytest.raises(ValueError, match=f"sequence {first} is impossible at step"):
                function(*arguments)
        return

    total, filtered, posteriors, transitions, best = zip(*answers, strict=True)
    got_filtered, smoothed = inference.filter(*arguments), inference.smooth(*arguments)
    for got in inference.log_likelihood(*arguments), got_filtered.log_likelihood, smoothed.log_likelihood:
        assert_allclose(got, sum(total), rtol=1e-12, atol=tolerance)
    assert_allclose(got_filtered.filtered, np.vstack(filtered), rtol=0, atol=tolerance)
    assert_allclose(smoothed.posteriors, np.vstack(posteriors), rtol=0, atol=tolerance)
    assert_allclose(smoothed.transitions, sum(transitions), rtol=tolerance, atol=tolerance)

    log_prob, path = inference.viterbi(*arguments)
    paths = np.split(path, np.cumsum([len(part) for part in parts])[:-1])
    own = sum(path_log_prob(start, transmat, *pair) for pair in zip(parts, paths, strict=True))
    assert_allclose([log_prob, own], sum(best), rtol=1e-12, atol=tolerance)
