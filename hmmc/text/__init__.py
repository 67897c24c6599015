"""Tagging, typo correction and character models."""

from hmmc.text._characters import CharacterModel
from hmmc.text._evaluation import Evaluation
from hmmc.text._json_files import read_json_model, write_json_model
from hmmc.text._json_model import JsonModel, Trellis
from hmmc.text._tagged_files import read_tagged
from hmmc.text._tagger import Tagger
from hmmc.text._typos import TypoCorrector

__all__ = [
    "CharacterModel",
    "Evaluation",
    "JsonModel",
    "Tagger",
    "Trellis",
    "TypoCorrector",
    "read_json_model",
    "read_tagged",
    "write_json_model",
]
