"""
A family of your own
====================

The waits between requests to a server are exponential, at a rate that depends on how busy it is. A family for
that takes four short methods; :ref:`add-a-family` has the rules.
"""

from typing import ClassVar

import matplotlib.pyplot as plt
import numpy as np

import hmmc


class Exponential(hmmc.emissions.Emission):
    """One waiting time a step. ``rates_`` has one rate for each state."""

    letters: ClassVar = {"rates_": "r"}

    def log_density(self, parameters, X):
        rates = parameters["rates_"]
        return np.where(X < 0, -np.inf, np.log(rates) - X * rates)

    def statistics(self, parameters, X, posteriors):
        return {"time": X[:, 0] @ posteriors}

    def update(self, parameters, statistics):
        return {"rates_": statistics["mass"] / statistics["time"]}

    def sample(self, parameters, states, rng):
        return rng.exponential(1 / parameters["rates_"][states])[:, None]


server = hmmc.HMM(2, Exponential())
server.startprob_, server.transmat_ = [1, 0], [[0.97, 0.03], [0.03, 0.97]]
server.rates_ = [0.5, 4]
waits, _ = server.sample(2000, random_state=0)
waits[100:120] = np.nan  # the log has a gap

model = hmmc.HMM(2, Exponential(), random_state=0).fit(waits)
print("rates:", model.rates_.round(2))

figure, (top, bottom) = plt.subplots(2, figsize=(8, 5.5), layout="constrained")
hmmc.plot.states(model, waits[:400], state_names=["quiet", "busy"], ax=top).set(ylabel="wait")
hmmc.plot.emissions(model, waits, state_names=["quiet", "busy"], ax=bottom).set(xlabel="wait", xlim=(0, 5))
plt.show()
