"""NLTK's tagger interface, without importing NLTK until one of its reports is asked for."""

import sys
from collections.abc import Iterable
from typing import Any


class NltkTagger:
    """Makes a class with ``tag`` and ``tag_sents`` a ``nltk.tag.api.TaggerI``."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        _register()

    # isinstance reads this first, so it holds even if NLTK was imported after this module.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        _register()
        return type(self)

    def confusion(self, gold: Iterable[Any]) -> Any:
        """NLTK's ``ConfusionMatrix`` on tagged sentences."""
        return self._adapter().confusion(gold)

    def precision(self, gold: Iterable[Any]) -> dict[str, float]:
        """Each tag's precision on tagged sentences, by NLTK."""
        return self._adapter().precision(gold)

    def recall(self, gold: Iterable[Any]) -> dict[str, float]:
        """Each tag's recall on tagged sentences, by NLTK."""
        return self._adapter().recall(gold)

    def f_measure(self, gold: Iterable[Any], alpha: float = 0.5) -> dict[str, float]:
        """Each tag's F-measure on tagged sentences, by NLTK."""
        return self._adapter().f_measure(gold, alpha)

    def evaluate_per_tag(self, gold: Iterable[Any], *args: Any, **kwargs: Any) -> str:
        """NLTK's table of each tag's precision, recall and F-measure on tagged sentences."""
        return self._adapter().evaluate_per_tag(gold, *args, **kwargs)

    def _adapter(self: Any) -> Any:
        try:
            from nltk.tag.api import TaggerI
        except ImportError as error:
            raise ImportError("this report needs NLTK: run `pip install nltk`") from error
        return type("Adapter", (TaggerI,), {"tag": self.tag, "tag_sents": self.tag_sents})()


def _register() -> None:
    if interface := getattr(sys.modules.get("nltk.tag.api"), "TaggerI", None):
        interface.register(NltkTagger)
