"""Refusing a request that cannot fit in memory.

Linux grants memory that it does not have, and kills the process once too much of it is touched. So
whatever takes its memory in several parts, or in a container, must do its own sum first.
"""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

ALWAYS_FITS = 2**28  # bytes
MEMINFO = Path("/proc/meminfo")
CONTAINER_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(n_bytes: float, request: str, *sizes: int) -> None:
    """`n_bytes` is a lower bound. The `sizes` fill the braces in `request`."""
    if n_bytes > ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{request.format(*(f'{size:,}' for size in sizes))} would take at least "
            f"{n_bytes / 1e9:,.1f} GB of memory, and this process can have {limit / 1e9:,.1f} GB"
        )


def memory_limit() -> int:
    if sys.platform != "linux":
        return sys.maxsize
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _machine_limit() if cap == resource.RLIM_INFINITY else min(cap, _machine_limit())


@cache
def _machine_limit() -> int:
    """Memory and swap, whether or not they are in use just now."""
    try:
        kilobytes = dict(line.split()[:2] for line in MEMINFO.read_text().splitlines())
        memory, swap = (1024 * int(kilobytes[name]) for name in ("MemTotal:", "SwapTotal:"))
    except (OSError, KeyError, ValueError):
        return sys.maxsize
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # it may hold "max"
            memory = min(memory, int(path.read_text()))
    return memory + swap
