"""
Missing values and mixed columns
================================

A collar on an animal reports the length of each step, the angle of each turn, and the ground underfoot. Each
column needs a family of its own, and some reports are lost.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hmmc
from hmmc.emissions import Categorical, Gamma, VonMises

rng = np.random.default_rng(0)
travelling = np.cumsum(rng.random(1000) < 0.04) % 2 == 1
track = pd.DataFrame(
    {
        "distance": rng.gamma(2, np.where(travelling, 1.5, 0.4)),
        "turn": rng.vonmises(0, np.where(travelling, 5, 0.5)),
        "ground": np.where(rng.random(1000) < np.where(travelling, 0.3, 0.8), "meadow", "forest"),
    }
)
track = track.mask(rng.random(track.shape) < 0.2)  # a fifth of the values are lost
track.iloc[100:130] = None  # and for a while, all of them
print(track.head(8).round(2))

families = {"distance": Gamma(), "turn": VonMises(), "ground": Categorical()}
model = hmmc.HMM(2, families, random_state=0).fit(track)
names = ["foraging", "travelling"]  # states are sorted by the mean of the first column
print(f"The decoded state is right at {np.mean(model.predict(track) == travelling):.1%} of the steps.")

figure, axes = plt.subplots(3, figsize=(7, 6.5), layout="constrained")
for column, ax in zip(families, axes, strict=True):
    hmmc.plot.emissions(model, track, column=column, state_names=names, ax=ax)

# %%
# In the long gap the model has only the chain to go on, and is least sure in the middle.

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 4.2), layout="constrained")
hmmc.plot.states(model, track[:300], column="distance", state_names=names, ax=top).set(xlabel="")
hmmc.plot.probabilities(model, track[:300], state_names=names, ax=bottom)
plt.show()
