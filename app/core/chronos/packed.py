"""Keep the network in a file, in the layout that its loops read.

Packing the published weights takes a second and 300 MB. Mapping this file takes neither, as processes share its pages.
"""

import hashlib
import inspect
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.numpy import save_file

from app.core.chronos import layers, network
from app.core.chronos.network import Chronos
from app.core.compiled import quantized, rectified, simd
from app.core.data.arrays import Array

_TYPES = {"F32": np.float32, "I16": np.int16}


def file_beside(published: Path) -> Path:
    """Return the place of the packed copy. Its name changes with the code that lays it out."""
    source = "".join(map(inspect.getsource, (layers, network, quantized, rectified, simd)))
    return published.with_suffix(f".{hashlib.sha256(source.encode()).hexdigest()[:8]}.packed")


def mapped(file: Path) -> Chronos | None:
    """Return the network in a packed file, or None if that is missing or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        # Safetensors' own reader copies. The format is a header's length, that header in JSON, and the arrays.
        content = np.asarray(np.memmap(file, np.uint8, "c"))
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        header = json.loads(content[8:start].tobytes())
        checksum = header.pop("__metadata__")["checksum"]
        arrays = {
            name: content[start:][slice(*own["data_offsets"])].view(_TYPES[own["dtype"]]).reshape(own["shape"])
            for name, own in header.items()
        }
        if _checksum(arrays) == checksum:
            found: Chronos = _built(Chronos, "", arrays)
            return found
    return None


def keep(chronos: Chronos, file: Path) -> None:
    """Write the packed file in place of any older one, unless the folder cannot take it."""
    arrays, draft = dict(_arrays(chronos, "")), file.with_suffix(".draft")
    with suppress(OSError, SafetensorError), FileLock(file.with_name("pack.lock")):
        for older in file.parent.glob("*.packed"):
            older.unlink()
        try:
            save_file(arrays, draft, {"checksum": _checksum(arrays)})
            draft.chmod(0o644)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(arrays: dict[str, Array]) -> str:
    """Sum each array's words, which finds a damaged file in a tenth of the time of a hash."""
    sums = [(name, own.shape, int(own.ravel().view(np.uint32).sum(dtype=np.uint32))) for name, own in arrays.items()]
    return hashlib.sha256(repr(sorted(sums)).encode()).hexdigest()


def _arrays(part: Any, name: str) -> Iterator[tuple[str, Array]]:
    if isinstance(part, np.ndarray):
        yield name, np.ascontiguousarray(part)
    else:
        for key, inner in enumerate(part) if isinstance(part, list) else vars(part).items():
            yield from _arrays(inner, f"{name}{key}/")


def _built(kind: Any, name: str, arrays: dict[str, Array]) -> Any:
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{key: _built(inner, f"{name}{key}/", arrays) for key, inner in get_type_hints(kind).items()})
    if get_origin(kind) is list:
        names = takewhile(lambda own: any(key.startswith(own) for key in arrays), (f"{name}{k}/" for k in count()))
        return [_built(get_args(kind)[0], own, arrays) for own in names]
    return arrays[name]
