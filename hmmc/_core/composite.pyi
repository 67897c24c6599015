from collections.abc import Iterable
from typing import Any

from hmmc._core.source import Source

class Joint(Source):
    def __init__(self, parts: Iterable[Source]) -> None: ...
    @property
    def parts(self) -> tuple[Source, ...]: ...

class Mixture(Joint):
    def __init__(self, parts: Iterable[Source], weights: Any) -> None: ...
