"""
Choosing the number of states
=============================

These counts come from three rates. The likelihood rises with every state that we add, but BIC and AIC charge
for the parameters.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hmmc

source = hmmc.PoissonHMM(3)
source.startprob_ = [1, 0, 0]
source.transmat_ = 0.85 * np.eye(3) + 0.05
source.lambdas_ = [[5], [12], [22]]
counts, _ = source.sample(600, random_state=0)

result = hmmc.select_model(hmmc.PoissonHMM(random_state=0), counts, range(1, 7))
print(pd.DataFrame(result.table).round(1).to_string(index=False))
hmmc.plot.selection(result)

# %%
# Check the winner against the data, and that its fit had settled.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), width_ratios=[3, 2], layout="constrained")
hmmc.plot.emissions(result.best_model, counts, ax=left)
hmmc.plot.convergence(result.best_model, ax=right)
plt.show()
