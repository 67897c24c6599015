"""
Market regimes without look-ahead
=================================

Markets have calm and turbulent spells. To see what could have been known on the day, we fit on the first half
of the history only, and *filter* the second half.

For real prices, put a file with the columns ``Date`` and ``Adj Close`` at ``series/sp500_daily.csv``, in the
folder that ``HMMC_DATA`` names. The Python package ``arch`` ships one, from Yahoo! Finance, as
``arch/data/sp500/sp500.csv.gz``. Without it, returns are simulated.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hmmc

file = Path(os.environ.get("HMMC_DATA", "data"), "series/sp500_daily.csv")
if file.exists():
    prices = pd.read_csv(file, index_col="Date", parse_dates=True)["Adj Close"]
    returns = (100 * np.log(prices).diff().dropna()).rename("S&P 500 return, %")
else:
    market = hmmc.GaussianHMM(2)
    market.startprob_, market.transmat_ = [1, 0], [[0.99, 0.01], [0.02, 0.98]]
    market.means_, market.covars_ = [[0.05], [-0.1]], [[0.5], [3]]
    days = pd.bdate_range("2000", periods=4000)
    returns = pd.Series(market.sample(len(days), random_state=0)[0][:, 0], days, name="simulated return, %")

half = len(returns) // 2
model = hmmc.GaussianHMM(2, random_state=0).fit(returns.iloc[:half])
turbulent = model.covars_.argmax()
names = ["turbulent" if state == turbulent else "calm" for state in range(2)]

later = returns.iloc[half:]
on_the_day = model.filter_proba(returns)[half:]
with_hindsight = model.predict_proba(returns)[half:]

figure, axes = plt.subplots(3, sharex=True, figsize=(9, 6), layout="constrained")
hmmc.plot.states(on_the_day.argmax(axis=1), later, state_names=names, ax=axes[0]).set(xlabel="")
hmmc.plot.probabilities(on_the_day, later, state_names=names, ax=axes[1]).set(title="on the day", xlabel="")
hmmc.plot.probabilities(with_hindsight, later, state_names=names, ax=axes[2]).set(title="with hindsight")
plt.show()

# %%
# Hindsight looks cleaner, and a backtest that used it would be too good to be true. Today's belief does say
# something about tomorrow:

for state, tomorrows in later.shift(-1).groupby(on_the_day.argmax(axis=1)):
    print(f"After a {names[state]} day, returns have a standard deviation of {tomorrows.std():.2f}%.")
print("Forecast for the next five days:", np.sqrt(model.forecast(returns, 5).variance[:, 0]).round(2))
