"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """Return the number of cores that it may run on, or fewer if a container or a systemd unit has a CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([cores, *map(math.ceil, _quotas(root))]))


def _quotas(root: Path) -> Iterator[float]:
    """Yield the quota, in cores, of each Linux control group that this process is in or under."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)  # Versions 1 and 2.
            # A container sees its own group at the top, whatever the path says.
            for group in (own := Path(path.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):
                    folder = root / "sys/fs/cgroup" / controllers / group
                    quota, period = map(int, " ".join((folder / file).read_text() for file in files).split())
                    if quota > 0:
                        yield quota / period


CORES = usable_cores()
