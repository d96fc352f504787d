"""Linear algebra that gives the same digits whatever the units of the columns."""

import numpy as np
from scipy import linalg

from bayescov.numerics import Array, Mask

RANK_TOLERANCE = 1e-11  # on the correlation scale, relative to the largest eigenvalue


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


def rank(matrix: Array) -> int:
    """The lowest rank in a stack of positive semi-definite matrices."""
    spectrum = np.linalg.eigvalsh(to_correlation(matrix))
    return int((spectrum > RANK_TOLERANCE * spectrum[..., -1:]).sum(axis=-1).min())


def is_definite(matrix: Array) -> bool:
    return bool((diagonal(matrix) > 0).all()) and rank(matrix) == matrix.shape[-1]


def solve_lower(factor: Array, right: Array, transpose: bool = False) -> Array:
    """``factor⁻¹ @ right``, or ``factor⁻ᵀ @ right``, for lower-triangular factors."""
    # A unit diagonal keeps SciPy's condition estimate from reacting to mere units.
    scale = diagonal(factor)[..., None]
    unit = factor / scale
    if transpose:
        return linalg.solve(unit.mT, right, assume_a="upper triangular", check_finite=False) / scale
    return linalg.solve(unit, right / scale, assume_a="lower triangular", check_finite=False)


def invert_lower(factor: Array) -> Array:
    scale = diagonal(factor)[..., None]
    return linalg.inv(factor / scale, assume_a="lower triangular", check_finite=False) / scale.mT


def inverse_factor(matrix: Array) -> Array:
    """The lower Cholesky factor of ``matrix⁻¹``, without forming the inverse."""
    reversed_factor = np.linalg.cholesky(matrix[..., ::-1, ::-1])
    return np.ascontiguousarray(invert_lower(reversed_factor).mT[..., ::-1, ::-1])


def invert(matrix: Array) -> Array:
    """The inverse of positive definite matrices, exactly symmetric."""
    root = invert_lower(np.linalg.cholesky(matrix))
    return root.mT @ root


def log_det(factor: Array) -> Array:
    """The log-determinant of ``factor @ factor.mT``, for triangular factors."""
    return 2 * np.log(diagonal(factor)).sum(axis=-1)


def has_spectrum_in(matrices: Array, low: float, high: float) -> Mask:
    """Whether each matrix has all its eigenvalues in [low, high)."""
    identity = np.eye(matrices.shape[-1])
    try:
        # Two factorisations cost a fraction of the eigenvalues, and usually settle the whole stack.
        np.linalg.cholesky(matrices - low * identity)
        np.linalg.cholesky(high * identity - matrices)
    except np.linalg.LinAlgError:
        spectrum = np.linalg.eigvalsh(matrices)
        return (spectrum[..., 0] >= low) & (spectrum[..., -1] < high)
    return np.ones(matrices.shape[:-2], dtype=bool)
