"""Single eigenvalues of stacks of symmetric matrices."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.linalg import cython_lapack, lapack

from bayescov.numerics import Array

BISECTION_FROM = 24  # columns; below that, NumPy's whole spectrum costs less than a Python loop


def nth_smallest(matrices: Array, position: int) -> Array:
    """The eigenvalue at a 0-based position in ascending order, accurate relative to the largest."""
    p = matrices.shape[-1]
    if p < BISECTION_FROM:
        return np.linalg.eigvalsh(matrices)[..., position]
    stack = matrices.reshape(-1, p, p)
    scratch, found, work = np.empty((p, p)), np.empty(p), np.empty(40 * p)
    integers, unused = np.zeros(6 * p, dtype=np.int64), np.zeros(1)
    size, index, one, length, info = (np.array([v]) for v in (p, position + 1, 1, len(work), 0))
    arrays = [size, scratch, size, unused, unused, index, index, unused, np.array([0]), found]
    arrays += [unused, one, work, length, integers, integers[5 * p :], info]
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    values = np.empty(len(stack))
    for row, matrix in enumerate(stack):
        scratch[:] = matrix
        _dsyevx()(b"N", b"I", b"L", *pointers)
        if info[0]:
            raise np.linalg.LinAlgError("An eigenvalue did not converge.")
        values[row] = found[0]
    return values.reshape(matrices.shape[:-2])


def graded_spectrum(factor: Array, vectors: bool = False) -> tuple[Array, Array]:
    """Ascending eigenvalues of one ``factor @ factor.T``, each accurate to its own size.

    Jacobi's method is slower than the usual one, but is not upset by the rows' units.
    """
    values, _, right, scaling, _, _ = lapack.dgejsv(factor.T, joba=0, jobu=3, jobv=3 - 3 * vectors)
    return (values[::-1] * scaling[0] / scaling[1]) ** 2, right[:, ::-1]


@cache
def _dsyevx() -> Callable[..., None]:
    """SciPy's LAPACK routine through ctypes, which unlike its Python wrapper frees the GIL."""
    capsule = cython_lapack.__pyx_capi__["dsyevx"]
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None)(address)
