"""Hold each newly observed value against what was predicted before it was known."""

from collections.abc import Iterator

from app.alerts.signs import Look
from app.alerts.transitions import Sign, Turn
from app.models.loaded import LoadedVersion


class NewValues:
    def __init__(self, loaded: LoadedVersion) -> None:
        self._loaded = loaded

    def signs(self, look: Look, turn: Turn) -> Iterator[Sign]:
        raise NotImplementedError
