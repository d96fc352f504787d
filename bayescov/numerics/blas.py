"""Holding BLAS to one thread, from any number of Python threads at once.

OpenBLAS has one limit for the whole process. MKL, and OpenBLAS on OpenMP, have one for each thread.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

_lock = RLock()
_holders: list[Any] = []  # for each caller inside `serial_blas`, the first one's limiter


@cache
def _libraries(per_thread: bool) -> ThreadpoolController:
    blas = ThreadpoolController().select(user_api="blas")
    paths = [info["filepath"] for info in blas.info() if _is_per_thread(info) == per_thread]
    return blas.select(filepath=paths)


def _is_per_thread(info: dict[str, Any]) -> bool:
    return info["internal_api"] == "mkl" or info.get("threading_layer") == "openmp"


def allowed_threads() -> int:
    """As many as BLAS may use, by ``OMP_NUM_THREADS`` or threadpoolctl."""
    libraries = _libraries(False).lib_controllers + _libraries(True).lib_controllers
    return min((library.num_threads for library in libraries), default=os.cpu_count() or 1)


def limit_this_thread() -> Any:
    return _libraries(True).limit(limits=1)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that its rounding is the same on any number of cores.

    The first caller sets the process's limit, and the last to leave restores it.
    """
    with _lock:
        if not _holders:
            _holders.append(_libraries(False).limit(limits=1))
            _give_up_control()
        else:
            _holders.append(_holders[0])
    try:
        with limit_this_thread():
            yield
    finally:
        with _lock:
            limiter = _holders.pop()
            if not _holders:
                limiter.restore_original_limits()
                _give_up_control()


def _give_up_control() -> None:
    """Once a thread has set a limit, threadpoolctl ignores the others until it leaves a block."""
    with _libraries(False).limit():
        pass
