"""Gradients in factored form, so that thousands of them need no p × p matrix each."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayescov.data.layout import Layout
from bayescov.numerics import Array, Mask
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

    @classmethod
    def undefined(cls, size: int) -> Self:
        """Stands in where the estimate is singular. It depends on every entry of Σ."""
        return cls("precision", np.zeros((size, 0), dtype=np.intp), np.zeros((size, 0, 0)))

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

    def in_precision(self, at: Matrices) -> Gradient:
        """The same gradients with respect to Ω, with their directions written out."""
        if self.of == "precision":
            return replace(self, directions=self.project(np.eye(at.p)))
        return replace(-self, of="precision", directions=self.project(at.covariance))

    def whitened(self, at: Matrices, basis: Array) -> Array:
        """The (m, p, p) gradients with respect to E, where Ω changes by ``basis`` E ``basis``'."""
        slope = self.in_precision(at)
        directions = slope.directions @ basis
        dense = directions.mT @ slope.core @ directions
        return dense + slope.log_det * basis.T @ at.covariance @ basis if slope.log_det else dense

    @property
    def _is_global(self) -> bool:
        """Whether the scalars depend on all of Σ, as anything that needs its inverse does."""
        return self.of == "precision" or bool(self.log_det)

    def involved(self, p: int) -> Mask:
        """(m, p): the columns that each scalar depends on."""
        if self._is_global:
            return np.ones((len(self), p), dtype=bool)
        return ((self.project(np.eye(p)) != 0) & self.core.any(axis=-1)[..., None]).any(axis=1)

    def touches(self, pairs: Mask) -> Mask:
        """Whether each scalar depends on any of the entries of Σ that a (p, p) mask marks."""
        if self._is_global:
            return np.full(len(self), pairs.any())
        reach = replace(self, directions=abs(self.directions)).gram(pairs.astype(float))
        return (abs(self.core) * reach > 0).any(axis=(1, 2))

    @property
    def rank(self) -> int:
        return self.core.shape[-1]

    def __len__(self) -> int:
        return len(self.core)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, directions=self.directions[part], core=self.core[part])

    def trace(self, at: Matrices) -> Array:
        """tr(ΦM): each scalar's change with the log of a factor on M."""
        return np.einsum("mii->m", self.product(at)) + self.log_det * at.p

    def size(self, at: Matrices) -> Array:
        """Each scalar's order of magnitude, found without squaring it."""
        roots = np.sqrt(abs(self.product(at)))
        return (roots * roots.mT).max(axis=(1, 2), initial=abs(self.log_det))

    def __truediv__(self, units: Array) -> Self:
        """For scalars in other units. Those with a log-determinant are never extreme."""
        return replace(self, core=self.core / units[:, None, None])

    def __neg__(self) -> Self:
        return replace(self, core=-self.core, log_det=-self.log_det)


@dataclass(frozen=True, eq=False)
class CoefficientGradient:
    """The gradients ``rows' columns`` of m scalars with respect to one pool's coefficients.

    Those are a (classes + terms, p) matrix: the means, then the slopes. ``rows`` has the shape
    (m, r, classes + terms), and ``columns`` (m, r, p).
    """

    rows: Array
    columns: Array
    gap = np.inf

    @classmethod
    def of_means(cls, layout: Layout, terms: list[tuple[int, Array, Array]]) -> dict[int, Self]:
        """By pool, for a sum of terms (k, offsets, vectors).

        Each is the (m, p) vectors times class k's mean, at regressors that far from their centres.
        """
        found: dict[int, list[tuple[Array, Array]]] = defaultdict(list)
        for k, offsets, vectors in terms:
            row = np.append(np.equal(layout.pools[pool := layout.pool_of(k)], k), offsets)
            found[pool].append((np.tile(row, (len(vectors), 1)), vectors))
        return {
            pool: cls(*(np.stack(side, axis=1) for side in zip(*own, strict=True)))
            for pool, own in found.items()
        }

    def gram(self, covariance: Array) -> Array:
        return np.tensordot(self.columns, covariance, axes=1) @ self.columns.mT

    def variance(self, leverage: Array, covariance: Array) -> Array:
        """Under least squares, whose coefficients have the covariance ``leverage`` ⊗ Σ."""
        across = np.tensordot(self.rows, leverage, axes=1) @ self.rows.mT
        return (across * self.gram(covariance)).sum(axis=(1, 2))

    def involved(self, p: int) -> Mask:
        return (self.columns != 0).any(axis=1)

    def touches(self, pairs: Mask) -> Mask:
        """A mean depends on no pair, and is affected only if its own column is marked."""
        return (self.involved(len(pairs)) & np.diag(pairs)).any(axis=1)

    @property
    def rank(self) -> int:
        return self.rows.shape[1]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, rows=self.rows[part], columns=self.columns[part])

    def __truediv__(self, units: Array) -> Self:
        return replace(self, columns=self.columns / units[:, None, None])


@dataclass(frozen=True, eq=False)
class Linearization:
    """The gradients of ``size`` scalars, by pool.

    A gradient of None does not exist, because its pool's estimate is singular.
    """

    size: int
    matrices: dict[int, Gradient | None]
    coefficients: dict[int, CoefficientGradient] = field(default_factory=dict)
