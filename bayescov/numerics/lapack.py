"""SciPy's LAPACK over a stack of matrices. Its Python wrappers hold the GIL; ctypes does not."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cython_lapack

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _signature(routine: str) -> bytes:
    """Its C declaration."""
    return _capsule_name(cython_lapack.__pyx_capi__[routine])


INTEGER = np.intc if _signature("dpotrf").endswith(b" int *)") else np.int64  # by SciPy's build


def for_each(routine: str, count: int, *arguments: str | int | NDArray[Any]) -> None:
    """Call a routine ``count`` times, with its arguments up to but without INFO.

    A C-ordered array of two or more dimensions gives each call its next slice, which LAPACK sees
    transposed. Everything else is shared by the calls.
    """
    status = np.zeros((count, 1), dtype=INTEGER)
    held = [*map(_as_array, arguments), status]
    starts = np.array([array.ctypes.data for array in held])
    strides = np.array([array.nbytes // count if array.ndim > 1 else 0 for array in held])
    function = _routine(routine, len(held))
    for addresses in (starts + np.arange(count)[:, None] * strides).tolist():
        function(*addresses)
    if status.any():
        raise np.linalg.LinAlgError(f"LAPACK's {routine} failed on a singular or invalid matrix.")


def _as_array(argument: str | int | NDArray[Any]) -> NDArray[Any]:
    array = np.array(argument.encode()) if isinstance(argument, str) else np.asarray(argument)
    if array.dtype.kind == "i":  # a size, or workspace; no integer result is read
        array = array.astype(INTEGER, copy=False)
    assert array.flags.c_contiguous
    return array


@cache
def _routine(name: str, arity: int) -> Callable[..., None]:
    address = _capsule_pointer(cython_lapack.__pyx_capi__[name], _signature(name))
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arity)(address)
