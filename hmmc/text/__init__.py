"""Tagging, typo correction and character models."""

from hmmc.text._evaluation import Evaluation
from hmmc.text._tagger import Tagger

__all__ = ["Evaluation", "Tagger"]
