from typing import Any

from hmmc._core.source import Source

class Mixture(Source):
    def __init__(self, components: Source, weights: Any) -> None: ...
    @property
    def components(self) -> Source: ...
