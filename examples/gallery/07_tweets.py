"""
Tagging tweets, with a trellis
==============================

With 25 tags and only a thousand tweets to learn from, many words are unknown.

The tweets were tagged by Gimpel, Owoputi and their colleagues at Carnegie Mellon (CC BY 3.0). Copy
``data/twpos-data-v0.3/`` from https://github.com/brendano/ark-tweet-nlp to ``twitter_ark/``, in the folder
that ``HMMC_DATA`` names.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt

import hmmc
from hmmc.text import Tagger, read_tagged

folder = Path(os.environ.get("HMMC_DATA", "data"), "twitter_ark")
train, test = read_tagged(folder / "oct27.train"), read_tagged(folder / "oct27.test")

textbook, tagger = Tagger(plain=True).fit(train), Tagger().fit(train)
print(f"The textbook model: {textbook.accuracy(test):.1%}. The default model: {tagger.accuracy(test):.1%}.")

# %%
# The trellis shows the textbook model at work. A known word can take only the tags that it was seen with. An
# unknown one can take any, and its neighbours decide.

words = ["lol", "my", "zorb", "is", "like", "5", "bucks", "!"]
hmmc.plot.trellis(textbook, words)

# %%
# Here are the forward beliefs, a word at a time. Later words can change the best path through earlier ones.

animation = hmmc.plot.animate_trellis(textbook, words[:5], scores="forward")
plt.show()
