"""
Two noisy states
================

A signal switches between 0 and 1, under noise as large as the gap. One reading says little, but states last,
and a hidden Markov model makes use of that.
"""

import matplotlib.pyplot as plt
import numpy as np

import hmmc

source = hmmc.GaussianHMM(2)
source.startprob_ = [0.5, 0.5]
source.transmat_ = [[0.98, 0.02], [0.02, 0.98]]
source.means_ = [[0], [1]]
source.covars_ = [[0.5], [0.5]]
X, truth = source.sample(500, random_state=1)

model = hmmc.GaussianHMM(2, random_state=0).fit(X)
print(f"A threshold is right at {np.mean((X[:, 0] > 0.5) == truth):.0%} of the steps.")
print(f"The fitted model is right at {np.mean(model.predict(X) == truth):.0%}.")

figure, axes = plt.subplots(3, sharex=True, figsize=(8, 5.5), layout="constrained")
hmmc.plot.states(truth, X, ax=axes[0]).set(title="true states", xlabel="")
hmmc.plot.states(model, X, ax=axes[1]).set(title="decoded states", xlabel="")
hmmc.plot.probabilities(model, X, ax=axes[2]).set(title="how sure the model is")
plt.show()

# %%
# In a notebook, :func:`hmmc.plot.explorer` draws this with sliders for the switching and the noise.
