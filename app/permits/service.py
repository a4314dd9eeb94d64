"""Work out the outlooks on the permits of models in memory."""

from app.models.loaded import LoadedVersion
from app.permits.schemas import PermitOutlook


def outlooks(loaded: LoadedVersion, now: int, level: float = 0.9) -> dict[str, PermitOutlook]:
    """Return the outlook on each of a model's permits, by name. Call it outside `loaded.attached()`."""
    if not loaded.settings.permits:
        return {}
    raise NotImplementedError
