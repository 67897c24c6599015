"""Files of format version 1, which every later release must open. Never write them again."""

from pathlib import Path

import hmmc

SAVED = Path(__file__).parent / "saved"
SENTENCE = ["Jane", "Will", "Spot", "Will"]


def test_taggers():
    tagger, plain = hmmc.load(SAVED / "tagger.hmmc"), hmmc.load(SAVED / "plain_tagger.hmmc")
    assert tagger.word_states_ == [("mary", "N"), ("will", "M"), ("will", "N")]
    assert tagger.predict([["Rex", "Will", "See", "Mary"]]) == plain.predict([SENTENCE]) == [list("NMVN")]
    assert plain.transition_probability("N", None) == 4 / 9


def test_json_model():
    assert hmmc.load(SAVED / "json_model.hmmc").predict(SENTENCE) == list("NMVN")


def test_typo_corrector():
    assert hmmc.load(SAVED / "typos.hmmc").correct("Tge car") == "The cat"


def test_character_model():
    assert hmmc.load(SAVED / "characters.hmmc").generate(4, prompt="ab") == "cabc"
