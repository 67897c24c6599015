"""
A frog on lily pads
===================

A frog hops round three lily pads, and a noisy camera reports where it is. Each pad is a state, with a
Gaussian in the plane. Where pads overlap, the order of the sightings tells them apart.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hmmc

frog = hmmc.GaussianHMM(3, covariance_type="full")
frog.startprob_ = [1, 0, 0]
frog.transmat_ = [[0.85, 0.15, 0], [0, 0.85, 0.15], [0.15, 0, 0.85]]
frog.means_ = [[0, 0], [2, 3], [4, 0]]
frog.covars_ = [[[1, 0.6], [0.6, 1]], [[1, 0], [0, 0.3]], [[0.8, -0.5], [-0.5, 1]]]
positions, pads = frog.sample(1500, random_state=0)
sightings = pd.DataFrame(positions, columns=["east", "north"])

model = hmmc.GaussianHMM(3, covariance_type="full", random_state=0).fit(sightings)
print(f"The decoded pad is right at {np.mean(model.predict(sightings) == pads):.1%} of the steps.")
hmmc.plot.ellipses(model, sightings, path_steps=30)

# %%
# The fit has also found that the frog goes round one way.

hmmc.plot.transitions(model, threshold=0.05)
plt.show()
