"""Gradients in factored form, so that thousands of them need no p × p matrix each."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices, Side


@dataclass(frozen=True, eq=False)
class Gradient:
    """The symmetric gradients ``U' core U + log_det M⁻¹`` of m scalars with respect to M.

    Attributes
    ----------
    of : "covariance" or "precision"
        Which matrix M is.
    directions : (m, r, p) floats or (m, r) integers
        The rows of each U, or the columns that those rows pick out.
    core : (m, r, r) array
    gap : float
        For a spectral functional, the log ratio between the eigenvalues that must stay apart.
    log_det : float
        How much of log det M the scalars hold.
    """

    of: Side
    directions: NDArray[Any]
    core: Array
    gap: float = np.inf
    log_det: float = 0.0

    @classmethod
    def dense(cls, of: Side, matrices: Array) -> Self:
        """From (m, p, p) symmetric gradients."""
        return cls(of, np.broadcast_to(np.arange(matrices.shape[-1]), matrices.shape[:2]), matrices)

    def project(self, matrix: Array) -> Array:
        """``U @ matrix`` for each scalar."""
        if self.directions.ndim == 2:
            return matrix[self.directions]
        return np.tensordot(self.directions, matrix, axes=1)

    def gram(self, matrix: Array) -> Array:
        """``U @ matrix @ U'`` for each scalar."""
        if self.directions.ndim == 2:
            return matrix[self.directions[:, :, None], self.directions[:, None, :]]
        return self.project(matrix) @ self.directions.mT

    def product(self, at: Matrices) -> Array:
        """``core U M U'``, whose traces are those of the gradient times M."""
        if self.directions.ndim == 3 or len(self) > 1:
            return self.core @ self.gram(at.get(self.of))
        picked = np.equal.outer(self.directions[0], np.arange(at.p)).astype(float)
        return self.core @ at.form(self.of, picked)  # spares a wide matrix its inverse

    def in_precision(self, at: Matrices) -> "Gradient":
        """The same gradients with respect to Ω, with their directions written out."""
        if self.of == "precision":
            return replace(self, directions=self.project(np.eye(at.p)))
        return replace(-self, of="precision", directions=self.project(at.covariance))

    @property
    def rank(self) -> int:
        return self.core.shape[-1]

    def __len__(self) -> int:
        return len(self.core)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, directions=self.directions[part], core=self.core[part])

    def __neg__(self) -> Self:
        return replace(self, core=-self.core, log_det=-self.log_det)


@dataclass(frozen=True, eq=False)
class Linearization:
    """The gradients of ``size`` scalars, by group for matrices and by class for (size, p) means.

    A gradient of None does not exist, because its group's estimate is singular.
    """

    size: int
    matrices: dict[int, Gradient | None]
    means: dict[int, Array] = field(default_factory=dict)
