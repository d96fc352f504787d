"""Compiling with numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit``, releasing the GIL, and cached on disk if any folder can be written to."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, cache=True, nogil=True, **options)
        except RuntimeError:  # numba found no such folder
            return numba.njit(function, nogil=True, **options)

    return decorate
