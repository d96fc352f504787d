"""Compiling with numba."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

FAST = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}
# A function that is not inlined exists twice in the process that compiles it, with different
# rounding, and a seed would then give other draws on the first run than on later ones.
inlined = register_jitable(forceinline=True, **FAST)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit``, releasing the GIL, and cached on disk if any folder can be written to."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, cache=True, nogil=True, **options)
        except RuntimeError:  # numba found no such folder
            return numba.njit(function, nogil=True, **options)

    return decorate
