"""
The dishonest casino
====================

Now and then, a casino swaps a fair die for one that favours sixes. From the rolls alone, we recover both
dice, how often they are swapped, and when.
"""

import matplotlib.pyplot as plt

import hmmc

casino = hmmc.CategoricalHMM(2)
casino.symbols_ = list("123456")
casino.startprob_ = [1, 0]
casino.transmat_ = [[0.97, 0.03], [0.06, 0.94]]
casino.emissionprob_ = [[1 / 6] * 6, [0.1] * 5 + [0.5]]
rolls, dice = casino.sample(20_000, random_state=0)

model = hmmc.CategoricalHMM(2, random_state=0).fit(rolls)

# %%
# A fit cannot know what its states are called, so we name them by what they emit.

loaded = model.emissionprob_[:, -1].argmax()
names = ["loaded" if state == loaded else "fair" for state in range(2)]

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 2.8), layout="constrained")
hmmc.plot.emissions(model, state_names=names, ax=left)
hmmc.plot.transitions(model, state_names=names, ax=right)

# %%
# Short spells with the loaded die leave too little evidence to be sure of.

truth = [names.index(["fair", "loaded"][die]) for die in dice[:300]]
figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 4.2), layout="constrained")
hmmc.plot.states(truth, rolls[:300], state_names=names, ax=top).set(
    title="the truth", xlabel="", ylabel="roll"
)
hmmc.plot.probabilities(model, rolls[:300], state_names=names, ax=bottom).set(title="the model's belief")
plt.show()
