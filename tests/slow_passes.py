"""Textbook recursions on logs, with a matrix for each step. They share no code with the library."""

import itertools

import numpy as np


def log(probabilities):
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def forward_backward(start, log_moves, logs):
    """Log-likelihood, filtered and smoothed probabilities, and each step's expected transitions."""
    add, alpha, beta = np.logaddexp.reduce, np.empty_like(logs), np.zeros_like(logs)
    alpha[0] = log(start) + logs[0]
    for t in range(1, len(logs)):
        alpha[t] = add(alpha[t - 1][:, None] + log_moves[t - 1], axis=0) + logs[t]
        beta[-1 - t] = add(log_moves[len(logs) - 1 - t] + logs[-t] + beta[-t], axis=1)
    total = add(alpha[-1])
    flows = np.exp(alpha[:-1, :, None] + log_moves[: len(logs) - 1] + (logs + beta)[1:, None] - total)
    return total, np.exp(alpha - add(alpha, axis=1)[:, None]), np.exp(alpha + beta - total), flows


def best_score(start, log_moves, logs):
    delta = log(start) + logs[0]
    for t in range(1, len(logs)):
        delta = (delta[:, None] + log_moves[t - 1]).max(axis=0) + logs[t]
    return delta.max()


def path_score(start, log_moves, logs, path):
    steps, path = np.arange(len(path)), np.asarray(path)
    return log(start[path[0]]) + log_moves[steps[:-1], path[:-1], path[1:]].sum() + logs[steps, path].sum()


def every_path(start, log_moves, logs):
    paths = np.array(list(itertools.product(range(len(start)), repeat=len(logs))))
    return paths, np.array([path_score(start, log_moves, logs, path) for path in paths])


def repeated(matrix, n_steps):
    return np.broadcast_to(log(matrix), (n_steps, *np.shape(matrix)))


def never_falls(model):
    return np.diff(model.monitor_.history).min() > -1e-8
