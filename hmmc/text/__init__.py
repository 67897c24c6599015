"""Tagging, typo correction and character models."""

from hmmc.text._evaluation import Evaluation
from hmmc.text._tagged_files import read_tagged
from hmmc.text._tagger import Tagger
from hmmc.text._typos import TypoCorrector

__all__ = ["Evaluation", "Tagger", "TypoCorrector", "read_tagged"]
