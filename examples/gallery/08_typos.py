"""
Correcting typos
================

The intended letters are the hidden states, and there is no dictionary. The model of errors can be counted
from a corrected copy, or learned by EM from the mistyped text alone.

The text is the part of Python's documentation that comes with the interpreter.
"""

import re
from itertools import pairwise
from pydoc_data.topics import topics

import matplotlib.pyplot as plt
import numpy as np

from hmmc.text import TypoCorrector

rng = np.random.default_rng(0)
paragraphs = sorted(set("\n\n".join(topics.values()).split("\n\n")))  # some occur twice
rng.shuffle(paragraphs)
text = " ".join(re.findall("[a-z]+", " ".join(paragraphs).lower()))
train, test = text[:100_000], text[100_000:110_000]

rows = ["qwertyuiop", "asdfghjkl", "zxcvbnm"]
to_the_right = {key: neighbour for row in rows for key, neighbour in pairwise(row)}


def mistype(text):
    return "".join(to_the_right.get(key, key) if rng.random() < 0.15 else key for key in text)


typed = mistype(test)
counted = TypoCorrector().fit(train, mistype(train))
print("typed:    ", typed[:80])
print("corrected:", counted.correct(typed)[:80])
print("intended: ", test[:80])

# %%
# EM needs no corrected copy, only mistyped text. Here it learns from more and more of it, and then corrects
# the whole.

sizes = [100, 500, 2000, 10_000]
learned = [TypoCorrector().fit(train).fit_errors(typed[:n]).score(test, typed) for n in sizes]

figure, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
ax.axhline(100 * counted.score(test, typed), color="grey", linestyle="--", label="errors counted")
ax.semilogx(sizes, 100 * np.array(learned), "o-", label="errors learned by EM")
ax.set(xlabel="characters of mistyped text that EM saw", ylabel="typos removed, %", ylim=(0, 100))
ax.legend()
plt.show()
