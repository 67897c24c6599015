from collections.abc import Iterable

from hmmc._core.source import Source

class Joint(Source):
    def __init__(self, parts: Iterable[Source]) -> None: ...
    @property
    def parts(self) -> tuple[Source, ...]: ...
