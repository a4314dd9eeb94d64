"""Which weights of Chronos-2 are used, and where this process finds them. A version refers to them by their hash."""

import hashlib
import logging
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.core.chronos.network import Chronos

REPOSITORY, REVISION, PUBLISHED_NAME = (
    "amazon/chronos-2",
    "29ec3766d36d6f73f0696f85560a422f50e8498c",
    "model.safetensors",
)
SHA256 = "ddcda3c7508bf2528087723e98a20707cc04b7f370ae275a9fd88078ddba4f42"

_folder: Path | None = None
_networks: dict[Path, "Chronos"] = {}
_damaged: set[tuple[Path, int]] = set()
_loading = Lock()


def use_folder(folder: Path | None) -> None:
    """Set the folder that this process reads weights from. With none, it has no weights."""
    global _folder
    _folder = folder


def file_in(folder: Path, sha256: str = SHA256) -> Path:
    """Return the place of the weights with this hash."""
    return folder / f"chronos-2-{sha256[:12]}.safetensors"


def has_hash(file: Path, sha256: str = SHA256) -> bool:
    """Return whether the file exists and has this SHA-256."""
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == sha256


def load(sha256: str = SHA256) -> "Chronos | None":
    """Return the network with these weights, or None while they are missing or damaged. A process reads them once."""
    if _folder is None:
        return None
    file = file_in(_folder, sha256)
    with _loading:
        if file not in _networks and file.is_file() and (seen := (file, file.stat().st_mtime_ns)) not in _damaged:
            try:
                _networks[file] = _read(file, sha256)
            except OSError as error:
                _damaged.add(seen)
                logging.getLogger(__name__).warning("%s is not used: %s. Run `softgauge weights fetch`.", file, error)
        return _networks.get(file)


def _read(file: Path, sha256: str) -> "Chronos":
    """Map the packed copy of the weights. The first process to need it makes it."""
    from app.core.chronos import network, packed  # The command that fetches weights needs no numerics.

    if found := packed.mapped(copy := packed.file_beside(file)):
        return found
    if not has_hash(file, sha256):
        raise OSError("its hash is wrong")
    packed.keep(found := network.Chronos.read(file), copy)
    return packed.mapped(copy) or found
