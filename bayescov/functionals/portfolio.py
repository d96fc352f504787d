"""The minimum-variance portfolio."""

from dataclasses import dataclass

import numpy as np

from bayescov.data.layout import Layout
from bayescov.functionals.base import LINEAR_REGIME, Coords, MatrixFunctional, Regime
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, pivots
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.pivots import Estimate
from bayescov.tables.labels import Labels


@dataclass(frozen=True)
class min_variance_weights(MatrixFunctional):
    """The weights that sum to one and give the least variance, Ω1 / 1'Ω1, along ``feature``."""

    def name(self, layout: Layout) -> str:
        return "min_variance_weights"

    def labels(self, columns: Labels) -> Coords:
        return {"feature": list(columns)}

    def regime(self, layout: Layout) -> Regime:
        return LINEAR_REGIME["precision"]

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        totals = matrices.precision.sum(axis=-1)
        return totals / totals.sum(axis=-1, keepdims=True)

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        offsets = np.eye(matrix.p) - self.evaluate(matrix, columns)[:, None]
        core = (1 - np.eye(2)) / (2 * matrix.precision.sum())
        directions = np.stack([offsets, np.ones_like(offsets)], axis=1)
        return Gradient("precision", directions, np.tile(core, (matrix.p, 1, 1)))

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        """The weights are regression coefficients, so they have exact t intervals."""
        precision, dof = estimate.matrix.precision, estimate.dof_of("precision")
        weights = self.evaluate(estimate.matrix, columns)
        spread = np.maximum(np.diag(precision) / precision.sum() - weights**2, 0)
        return weights[:, None] + np.sqrt(spread[:, None] / dof) * pivots.student_t(dof, z)
