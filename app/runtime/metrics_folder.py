"""The folder through whose files the API processes of one `serve` add up their metrics."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_OWNER = "owner.lock"


def remove_abandoned(home: Path) -> None:
    """Remove the folders of the services that were killed. The system has freed the lock that each held."""
    with FileLock(home / "metrics.lock"):
        for folder in home.glob("metrics-*/"):
            with suppress(OSError):  # Such as the lock's Timeout.
                with FileLock(folder / _OWNER, timeout=0):
                    pass
                shutil.rmtree(folder)


@contextmanager
def metrics_folder(home: Path) -> Iterator[Path]:
    """Give a new folder, which is this process's until the block ends."""
    with FileLock(home / "metrics.lock"):
        folder = Path(tempfile.mkdtemp(prefix="metrics-", dir=home))
        (owner := FileLock(folder / _OWNER)).acquire()
    try:
        yield folder
    finally:
        owner.release()
        shutil.rmtree(folder, ignore_errors=True)
