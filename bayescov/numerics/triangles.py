"""Cholesky factors in compiled code, where matrices are too small for LAPACK's calls to pay."""

from math import sqrt

from bayescov.numerics import Array
from bayescov.numerics.jit import FAST, compiled


@compiled(**FAST)
def eliminate(matrix: Array, columns: int) -> None:
    """In the lower triangle, factorise the first columns, and leave the rest's Schur complement."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(min(j, columns)):
                rest -= matrix[i, k] * matrix[j, k]
            if j < columns:
                rest = sqrt(max(rest, 1e-15 * matrix[i, i])) if i == j else rest / matrix[j, j]
            matrix[i, j] = rest


@compiled(**FAST)
def factorise(matrix: Array, factor: Array) -> None:
    """Write the lower Cholesky ``factor``, which may be the ``matrix`` itself."""
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            factor[i, j] = matrix[i, j] if j <= i else 0.0
    eliminate(factor, len(factor))


@compiled(**FAST)
def solve_transposed(factor: Array, vector: Array) -> None:
    """Multiply by L⁻ᵀ in place, for as much of the lower triangular L as the vector has."""
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = value = vector[i] / factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * value
