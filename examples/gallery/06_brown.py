"""
Tagging the Brown corpus
========================

Parts of speech are the hidden states, and words are what they emit. We compare the textbook model with the
default one, which looks two states back and reads the spelling of unknown words.

The corpus is by W. N. Francis and H. Kučera, and the universal tags are by Petrov, Das and McDonald. Get both
with ``python -m nltk.downloader brown universal_tagset``.
"""

import matplotlib.pyplot as plt
from nltk.corpus import brown
from sklearn.model_selection import train_test_split

import hmmc
from hmmc.text import Tagger

sentences = list(brown.tagged_sents(tagset="universal"))
train, test = train_test_split(sentences, train_size=0.8, random_state=101)

textbook, tagger = Tagger(plain=True).fit(train), Tagger().fit(train)
print("The textbook model", textbook.evaluation(test), sep="\n", end="\n\n")
print("The default model", tagger.evaluation(test), sep="\n", end="\n\n")
print(tagger.tag(["The", "slithy", "toves", "gimbled", "frumiously", "."]))

# %%
# The textbook model's transitions are a small grammar: determiners and adjectives lead to nouns, and pronouns
# to verbs.

hmmc.plot.transitions(textbook)
plt.show()
