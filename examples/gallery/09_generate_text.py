"""
Generating text
===============

A model of characters learns what words look like, and the more states it has, the more it can remember of the
word so far. The text is the part of Python's documentation that comes with the interpreter.
"""

import re
from pydoc_data.topics import topics

import matplotlib.pyplot as plt

import hmmc
from hmmc.text import CharacterModel

text = " ".join(re.findall("[a-z]+", " ".join(topics.values()).lower()))

models = {n: CharacterModel(n, random_state=0).fit(text) for n in (2, 30, 120)}
for n, model in models.items():
    print(f"{n:3} states: {model.generate(75)}")

# %%
# Two states are enough to discover vowels and consonants.

hmmc.plot.emissions(models[2])

# %%
# The largest model's progress, on text that it does not learn from:

hmmc.plot.convergence(models[120])
plt.show()
