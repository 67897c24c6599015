"""Fit and decode two hidden Markov models, on data drawn from known ones."""

import numpy as np

import hmmc

np.set_printoptions(precision=2, suppress=True)


def compare(truth, fitted, X, states, *names):
    for name in names:
        print(f"{name}, true:\n{np.asarray(getattr(truth, name))}")
        print(f"{name}, recovered:\n{getattr(fitted, name)}")
    print(f"The decoded state is right at {np.mean(fitted.predict(X) == states):.0%} of {len(X):,} steps.\n")


print("The dishonest casino: now and then, a fair die is swapped for one that favours sixes.")
casino = hmmc.CategoricalHMM(2)
casino.startprob_ = [1, 0]
casino.transmat_ = [[0.95, 0.05], [0.1, 0.9]]
casino.emissionprob_ = [[1 / 6] * 6, [0.1] * 5 + [0.5]]
rolls, dice = casino.sample(100_000, random_state=0)

fitted = hmmc.CategoricalHMM(2, random_state=0).fit(rolls)
compare(casino, fitted, rolls, dice, "transmat_", "emissionprob_")

print("A frog on three lily pads, seen through a noisy camera.")
frog = hmmc.GaussianHMM(3, covariance_type="full")
frog.startprob_ = [1, 0, 0]
frog.transmat_ = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0.1, 0, 0.9]]
frog.means_ = [[0, 0], [2, 3], [4, 0]]
frog.covars_ = [[[1, 0.5], [0.5, 1]], [[1, 0], [0, 0.5]], [[1, -0.5], [-0.5, 1]]]
positions, pads = frog.sample(10_000, random_state=0)

fitted = hmmc.GaussianHMM(3, covariance_type="full", random_state=0).fit(positions)
compare(frog, fitted, positions, pads, "transmat_", "means_")
