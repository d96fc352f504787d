"""Coordinates in which a classifier needs no matrix larger than its training data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from bayescov.estimators.classifiers.training import Training
from bayescov.numerics import Array
from bayescov.numerics.linalg import outer


@dataclass(frozen=True, eq=False)
class Subspace:
    """Rows as (x - origin) / unit, along an orthonormal ``basis`` if there is one.

    Outside the span of the data the scatter is zero, so a posterior there is its prior. If that is
    spherical, all that matters about the rest of a new row is its length.
    """

    origin: Array
    unit: Array
    basis: Array | None = None

    @classmethod
    def spanning(cls, data: Training, unit: Array, extra: Array) -> Self:
        """The span of the rows and of ``extra`` points, or everything if that is no smaller."""
        if len(data.codes) + len(data.means) + len(extra) >= len(unit):
            return cls(data.grand_mean, unit)
        spanned = (
            np.vstack([data.residuals, data.means - data.grand_mean, extra - data.grand_mean])
            / unit
        )
        basis, _ = linalg.qr(spanned.T, mode="economic", overwrite_a=True, check_finite=False)
        return cls(data.grand_mean, unit, basis)

    def project(self, rows: Array) -> tuple[Array, Array]:
        """The rows' coordinates, and their squared distances from the subspace."""
        scaled = rows - self.origin
        scaled /= self.unit
        if self.basis is None:
            return scaled, np.zeros(len(rows))
        inside = scaled @ self.basis
        return inside, np.maximum(np.vecdot(scaled, scaled) - np.vecdot(inside, inside), 0)

    def reduce(self, data: Training) -> Training:
        """The same rows in these coordinates. It overwrites ``data``, to spare a large copy."""
        residuals = np.divide(data.residuals, self.unit, out=data.residuals)
        if self.basis is not None:
            residuals = residuals @ self.basis
        return Training(data.codes, data.counts, self.project(data.means)[0], residuals)

    def lift_points(self, points: Array) -> Array:
        return self.origin + self.unit * (points if self.basis is None else points @ self.basis.T)

    def lift_matrix(self, matrix: Array) -> Array:
        """A scatter matrix in the data's own units: p × p."""
        full = matrix if self.basis is None else self.basis @ matrix @ self.basis.T
        return full * outer(self.unit)
