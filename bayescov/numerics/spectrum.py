"""Single eigenvalues of stacks of symmetric matrices."""

import numpy as np
from scipy.linalg.lapack import dgejsv

from bayescov.numerics import Array, lapack


def nth_smallest(matrices: Array, position: int) -> Array:
    """The eigenvalue at a 0-based position in ascending order, accurate relative to the largest."""
    p = matrices.shape[-1]
    scratch = np.array(matrices, order="C").reshape(-1, p, p)
    found, unused = np.empty((len(scratch), p)), np.zeros(1)
    selection = (unused, unused, position + 1, position + 1, unused)
    work = (np.empty(16 * p), 16 * p, np.empty(5 * p, dtype=int), np.empty(p, dtype=int))
    arguments = ("N", "I", "L", p, scratch, p, *selection, 0, found, unused, 1, *work)
    lapack.for_each("dsyevx", len(scratch), *arguments)
    return found[:, 0].reshape(matrices.shape[:-2])


def graded_spectrum(factor: Array, vectors: bool = False) -> tuple[Array, Array]:
    """Ascending eigenvalues of one ``factor @ factor.T``, each accurate to its own size.

    Jacobi's method is slower than the usual one, but is not upset by the rows' units.
    """
    values, _, right, scaling, _, _ = dgejsv(factor.T, joba=0, jobu=3, jobv=3 - 3 * vectors)
    return (values[::-1] * scaling[0] / scaling[1]) ** 2, right[:, ::-1]
