"""Accuracy and speed of hmmc.text, beside NLTK's TnT. Run `python benchmarks/text.py --help`."""

import argparse
import json
import random
import re
import shutil
import string
import tempfile
import time
from functools import partial
from itertools import chain
from pathlib import Path

import nltk
from nltk.tag.tnt import TnT
from sklearn.model_selection import train_test_split

import hmmc.text
from hmmc.text import Tagger, TypoCorrector, read_tagged

EWT = ("ud/en_ewt/en_ewt-ud-train.conllu.gz", "ud/en_ewt/en_ewt-ud-test.conllu")
FILES = {
    "ewt": EWT,
    "ewt-xpos": EWT,
    "ark": ("twitter_ark/oct27.train", "twitter_ark/oct27.test"),
    "ark-daily": ("twitter_ark/oct27.train", "twitter_ark/daily547.conll"),
    "cse473": ("twitter_cse473/twt.dev.json", "twitter_cse473/twt.test.json"),
    "finnish": ("ud/fi_tdt/fi_tdt-ud-dev.conllu", "ud/fi_tdt/fi_tdt-ud-test.conllu"),
}
CORPORA = ["brown", "brown-full", *FILES]
SONNET_SPLIT = 48_000
LENGTHS = [100, 500, 1000, 2000, None]


def fastest(function, repeats):
    """The least time of a call, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def corpus(data, name):
    if name in FILES:
        return [
            read_tagged(data / file, tags="xpos" if name == "ewt-xpos" else "upos") for file in FILES[name]
        ]
    with tempfile.TemporaryDirectory() as folder:  # NLTK refuses files that other accounts can write
        nltk.data.path.insert(0, shutil.copytree(data / "nltk_data", f"{folder}/nltk_data"))
        sentences = list(nltk.corpus.brown.tagged_sents(tagset="universal" if name == "brown" else None))
    return train_test_split(sentences, train_size=0.8, random_state=101)


def trained_tnt(sentences):
    peer = TnT()
    peer.train(sentences)
    return peer


def tagging(data, name, repeats):
    train, test = corpus(data, name)
    sentences = [[word for word, _ in sentence] for sentence in test]
    n_tokens = sum(map(len, sentences))

    peer_fit, peer = fastest(partial(trained_tnt, train), repeats)
    peer_time, tagged = fastest(partial(peer.tag_sents, sentences), repeats)
    peer_accuracy = nltk.accuracy(list(chain(*test)), list(chain(*tagged)))
    fit, tagger = fastest(lambda: Tagger().fit(train), repeats)
    result = tagger.evaluation(test)
    print(f"{name}: {len(tagger.tags_)} tags, {n_tokens:,} tokens")
    print(f"  accuracy {result.accuracy:.2%}, unknown {result.unknown_accuracy:.1%}; TnT {peer_accuracy:.2%}")
    print(f"  plain model {Tagger(plain=True).fit(train).accuracy(test):.2%}")
    print(f"  fit {fit:.3f} s, {peer_fit / fit:.1f}x TnT; TnT tags {n_tokens / peer_time:,.0f} tokens/s")
    calls = {
        "tag_sents": lambda: tagger.set_params(n_jobs=None).tag_sents(sentences),
        "tag_sents, one thread": lambda: tagger.set_params(n_jobs=1).tag_sents(sentences),
        "tag, in a loop": lambda: [tagger.tag(sentence) for sentence in sentences],
    }
    for label, call in calls.items():
        seconds = fastest(call, repeats)[0]
        print(f"  {label}: {n_tokens / seconds:,.0f} tokens/s, {peer_time / seconds:.1f}x TnT")


def mistyped(text, corrector, generator):
    """The text as the corrector's own error model would type it."""
    rows = dict(zip(corrector.alphabet_, corrector.emissionprob_, strict=True))
    return "".join(generator.choices(corrector.alphabet_, rows[letter])[0] for letter in text)


def sonnets(data):
    return [(data / f"shakespeare/Shakespeare_{name}.txt").read_text() for name in ("correct", "typos")]


def typos(data, repeats):
    clean, next_letters = sonnets(data)
    train, test = clean[:SONNET_SPLIT], clean[SONNET_SPLIT:]
    letters = string.ascii_lowercase
    keyboards = {"qwerty": "qwerty", "a-z ring": dict(zip(letters, letters[1:] + "a", strict=True))}
    qwerty_slips = mistyped(clean, TypoCorrector().fit(train), random.Random(0))
    for source, typed in {"the file's typos": next_letters, "simulated QWERTY slips": qwerty_slips}.items():
        print(f"{source}: percent removed from the first {LENGTHS[:-1]} characters, and from all")
        held_out = typed[SONNET_SPLIT:]
        correctors = {"counted": TypoCorrector().fit(train, typed[:SONNET_SPLIT])}
        correctors |= {name: TypoCorrector(keyboard=keys).fit(train) for name, keys in keyboards.items()}
        correctors["EM on all"] = TypoCorrector().fit(train).fit_errors(held_out)
        for name, corrector in correctors.items():
            rates = " ".join(f"{100 * corrector.score(test[:n], held_out[:n]):6.1f}" for n in LENGTHS)
            seconds = fastest(partial(corrector.correct, held_out * 10), repeats)[0]
            print(f"  {name:10}{rates}  {10 * len(test) / seconds:12,.0f} characters/s")
        rates = [
            TypoCorrector().fit(train).fit_errors(held_out[:n]).score(test[:n], held_out[:n]) for n in LENGTHS
        ]
        print(f"  {'EM on these':10}" + " ".join(f"{100 * rate:6.1f}" for rate in rates))
    for order in range(1, 7):
        corrector = TypoCorrector(order).fit(train, next_letters[:SONNET_SPLIT])
        print(f"order {order}: {corrector.score(test, next_letters[SONNET_SPLIT:]):.1%}")


def ciphers(data, repeats):
    clean = sonnets(data)[0]
    corrector, letters = TypoCorrector().fit(clean[:SONNET_SPLIT]), string.ascii_lowercase
    for length in LENGTHS:
        plain, rates, start = clean[SONNET_SPLIT:][:length], [], time.perf_counter()
        for seed in range(repeats):
            cipher = plain.translate(str.maketrans(letters, "".join(random.Random(seed).sample(letters, 26))))
            rates.append(corrector.fit_errors(cipher).score(plain, cipher))
        seconds = (time.perf_counter() - start) / repeats
        print(f"{len(plain):,}: mean {sum(rates) / repeats:.1%}, worst {min(rates):.1%}, {seconds:.2f} s")


def characters(data, repeats):
    def posts(part):
        lines = (data / f"newsgroups/sci_med_{part}.jsonl").read_text().splitlines()
        return [re.sub("[^a-z]+", " ", json.loads(line)["text"].lower()).strip() for line in lines]

    train, test = posts("train"), posts("test")
    windows = [post[start : start + 50] for post in test for start in range(0, len(post) - 49, 50)]
    for seed in range(repeats):
        seconds, model = fastest(partial(hmmc.text.CharacterModel(200, random_state=seed).fit, train), 1)
        whole = 50 * model.score(test) / sum(map(len, test))
        print(f"seed {seed}: {model.score(windows) / len(windows):.2f} a window of 50", end=", ")
        print(f"{whole:.2f} per 50 in whole posts, fitted in {seconds:.1f} s")


def main():
    others = {job.__name__: job for job in (typos, ciphers, characters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=[*CORPORA, *others])
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if options.job in others:
        others[options.job](options.data, options.repeats)
    else:
        tagging(options.data, options.job, options.repeats)


if __name__ == "__main__":
    main()
