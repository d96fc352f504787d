"""Refusing at once what would not fit in memory."""

import proclimits
import psutil

HEADROOM = 1.2
ALWAYS_FITS = 2**26  # bytes


def require_memory(floats: int, remedy: str) -> None:
    needed = 8 * floats
    if needed > ALWAYS_FITS and HEADROOM * needed > (free := _free_bytes()):
        raise ValueError(
            f"These draws need {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of memory is free. "
            + remedy
        )


def _free_bytes() -> int:
    """The least that the machine, the process's own limit and its container allow."""
    process, free = psutil.Process(), [psutil.virtual_memory().available]
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - process.memory_info().vms)
    if container := proclimits.get_memory_budget():
        free.append(container.available)
    return min(free)
