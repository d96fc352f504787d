"""Linear algebra that gives the same digits whatever the units of the columns."""

from math import prod

import numpy as np
from scipy.linalg.lapack import dtrtrs

from bayescov.numerics import Array, Mask, lapack

RANK_TOLERANCE = 1e-11  # on the correlation scale, relative to the largest eigenvalue
LAPACK_FROM = 64  # columns; from here NumPy's copies cost more than a Python call a matrix


def diagonal(matrix: Array) -> Array:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def diagonal_matrix(values: Array) -> Array:
    return values[..., None] * np.eye(values.shape[-1])


def outer(vector: Array) -> Array:
    return vector[..., :, None] * vector[..., None, :]


def symmetrize(matrix: Array) -> Array:
    return (matrix + matrix.mT) / 2


def to_correlation(matrix: Array) -> Array:
    """Scale to a unit diagonal; rows and columns of zeros stay zero."""
    scale = np.sqrt(diagonal(matrix))
    return matrix / outer(np.where(scale > 0, scale, 1.0))


def unit_of(size: Array) -> Array:
    """One, or for a size whose powers would overflow or vanish, the nearest power of two."""
    exponent = np.frexp(size)[1]
    return np.ldexp(1.0, np.where(abs(exponent) > 64, exponent - 1, 0))


def extremes(rows: Array) -> Array:
    """The (2, p) least and greatest value of each column; NaN if it has one."""
    p = rows.shape[1]
    if rows.flags.c_contiguous and len(rows) > (run := 1024 // p) > 1:
        # NumPy reduces long rows ten times faster than short ones.
        whole = len(rows) - len(rows) % run
        long = rows[:whole].reshape(-1, run * p)
        rows = np.vstack([np.reshape([long.min(axis=0), long.max(axis=0)], (-1, p)), rows[whole:]])
    return np.array([rows.min(axis=0), rows.max(axis=0)])


def rank(matrix: Array) -> int:
    """The lowest rank in a stack of positive semi-definite matrices."""
    p, correlation = matrix.shape[-1], to_correlation(matrix)
    if _all_definite(correlation, RANK_TOLERANCE * p):
        return p
    spectrum = np.linalg.eigvalsh(correlation)
    return int((spectrum > RANK_TOLERANCE * spectrum[..., -1:]).sum(axis=-1).min())


def is_definite(matrix: Array) -> bool:
    return bool((diagonal(matrix) > 0).all()) and rank(matrix) == matrix.shape[-1]


def cholesky(matrices: Array) -> Array:
    if (p := matrices.shape[-1]) < LAPACK_FROM:
        return np.linalg.cholesky(matrices)
    factor = np.multiply(matrices, np.tri(p, dtype=bool), order="C", dtype=float)
    lapack.for_each("dpotrf", prod(factor.shape[:-2]), "U", p, factor, p)
    return factor


def solve_lower(factor: Array, right: Array, transpose: bool = False) -> Array:
    """``factor⁻¹ @ right``, or ``factor⁻ᵀ @ right``, for lower-triangular factors."""
    batch = np.broadcast_shapes(factor.shape[:-2], right.shape[:-2])
    (p, k), count = right.shape[-2:], prod(batch)
    if not (count and k) or _is_many_small(count, p):
        solution = np.array(np.broadcast_to(right, (*batch, p, k)), dtype=float)
        # Reversed, an upper-triangular system is a lower-triangular one.
        lower = factor.mT[..., ::-1, ::-1] if transpose else factor
        rows = solution[..., ::-1, :] if transpose else solution
        for i in range(p):
            rows[..., i, :] -= np.einsum("...j,...jk->...k", lower[..., i, :i], rows[..., :i, :])
            rows[..., i, :] /= lower[..., i, i, None]
        return solution
    if count == 1 and p < LAPACK_FROM:  # a Gibbs step, where SciPy's wrapper starts sooner
        single = dtrtrs(factor.reshape(p, p), right.reshape(p, k), lower=1, trans=int(transpose))
        return single[0].reshape(*batch, p, k)
    factors = np.ascontiguousarray(np.broadcast_to(factor, (*batch, p, p)), dtype=float)
    solution = np.array(np.broadcast_to(right.mT, (*batch, k, p)), dtype=float, order="C")
    flags = ("U", "N" if transpose else "T", "N")
    lapack.for_each("dtrtrs", count, *flags, p, k, factors, p, solution, p)
    return solution.mT


def invert_lower(factor: Array) -> Array:
    p, count = factor.shape[-1], prod(factor.shape[:-2])
    if _is_many_small(count, p) or (count == 1 and p < LAPACK_FROM):
        return solve_lower(factor, np.eye(p))
    inverse = np.array(factor, dtype=float, order="C")
    lapack.for_each("dtrtri", count, "U", "N", p, inverse, p)
    return inverse


def _is_many_small(count: int, p: int) -> bool:
    """Whether a loop over rows beats a loop over matrices."""
    return count > 8 * p and p < 24


def inverse_factor(matrix: Array) -> Array:
    """The lower Cholesky factor of ``matrix⁻¹``, without forming the inverse."""
    return np.ascontiguousarray(invert_lower(cholesky(matrix[..., ::-1, ::-1])).mT[..., ::-1, ::-1])


def invert(matrix: Array) -> Array:
    """The inverse of positive definite matrices, exactly symmetric."""
    root = invert_lower(cholesky(matrix))
    return root.mT @ root


def log_det(factor: Array) -> Array:
    """The log-determinant of ``factor @ factor.mT``, for triangular factors."""
    return 2 * np.log(diagonal(factor)).sum(axis=-1)


def has_spectrum_in(matrices: Array, low: float, high: float) -> Mask:
    """Whether each matrix has all its eigenvalues in [low, high)."""
    if _all_definite(matrices, low) and _all_definite(-matrices, -high):
        return np.ones(matrices.shape[:-2], dtype=bool)
    spectrum = np.linalg.eigvalsh(matrices)
    return (spectrum[..., 0] >= low) & (spectrum[..., -1] < high)


def _all_definite(matrices: Array, above: float) -> bool:
    """Whether all eigenvalues exceed a value; a factorisation costs a fraction of finding them."""
    shifted = matrices.copy()
    np.einsum("...ii->...i", shifted)[:] -= above
    try:
        cholesky(shifted)
    except np.linalg.LinAlgError:
        return False
    return True
