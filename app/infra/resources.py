"""What the system grants this process."""

import os
import sys
from contextlib import suppress

import numpy as np

if sys.platform != "win32":
    import resource

MOST_FILES = 65_536
_OTHER_FILES = 256
"""Kept back from connections: for the database, uploads on disk and the children's pipes."""


def choose_polars_build() -> None:
    """Have polars load its faster build, unless the processor lacks AVX2. Left alone, it loads the other.

    Call it before polars is imported. Child processes inherit the choice.
    """
    if "X86_V3" not in np.show_config(mode="dicts")["SIMD Extensions"].get("not found", ()):
        os.environ.setdefault("POLARS_PREFER_PKG", "32")


def raise_file_limit() -> None:
    """Raise the soft limit on open files, which is often 1,024, towards the hard one."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_FILES)
        with suppress(ValueError, OSError):  # macOS has a lower limit of its own.
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def most_connections() -> int:
    """Return how many connections may be open without starving the rest of the process of files."""
    files = MOST_FILES if sys.platform == "win32" else resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    files = min(files, MOST_FILES) if files > 0 else MOST_FILES
    return max(files - _OTHER_FILES, files // 2)
