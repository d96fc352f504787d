"""The slopes of one column on others."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayescov.data.layout import Layout
from bayescov.functionals.base import (
    LINEAR_REGIME,
    Coords,
    Directions,
    MatrixFunctional,
    Regime,
    call,
)
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, Indices, pivots
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.pivots import Estimate
from bayescov.tables.arguments import keep_copies
from bayescov.tables.labels import Labels


@dataclass(frozen=True, eq=False)
class regression(MatrixFunctional):
    """The slopes Σ_xx⁻¹Σ_xy of column ``y`` on the columns ``on``, along ``regressor``.

    These are factor betas or hedge ratios. By default ``on`` is all the other columns.
    """

    y: Hashable
    on: Hashable | list[Hashable] = None

    def __post_init__(self) -> None:
        keep_copies(self, "on")

    def positions(self, columns: Labels) -> Indices:
        """Of the regressors, followed by y."""
        y = columns.index(self.y)
        on = np.delete(np.arange(len(columns)), y)
        if self.on is not None:
            on = columns.positions(columns.keys(self.on), "on", complete=False)
        if not len(on) or y in on:
            raise ValueError("regression needs at least one column to regress on, other than y.")
        return np.append(on, y)

    def name(self, layout: Layout) -> str:
        return call("regression", layout.columns.names[self.positions(layout.columns)[-1]])

    def labels(self, columns: Labels) -> Coords:
        return {"regressor": [columns.names[i] for i in self.positions(columns)[:-1]]}

    def regime(self, layout: Layout) -> Regime:
        return LINEAR_REGIME["precision"]

    def directions(self, columns: Labels) -> Directions:
        return {"covariance": np.eye(len(columns))[self.positions(columns)]}

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        last = matrices.marginal(self.positions(columns)).precision[..., -1]
        return -last[..., :-1] / last[..., -1:]

    def _parts(self, matrix: Matrices, columns: Labels) -> tuple[Array, Array, float]:
        """Σ_xx⁻¹, the slopes, and the residual variance."""
        precision = matrix.marginal(self.positions(columns)).precision
        slopes = -precision[-1, :-1] / precision[-1, -1]
        inverse = precision[:-1, :-1] + np.outer(slopes, precision[-1, :-1])
        return inverse, slopes, 1 / precision[-1, -1]

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        """dβ = Σ_xx⁻¹ dΣ r, where r'x is the residual."""
        (inverse, slopes, _), positions = self._parts(matrix, columns), self.positions(columns)
        directions = np.zeros((len(slopes), 2, matrix.p))
        directions[:, 0, positions[:-1]] = inverse
        directions[:, 1, positions] = np.append(-slopes, 1)
        return Gradient("covariance", directions, np.tile((1 - np.eye(2)) / 2, (len(slopes), 1, 1)))

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        """The exact t intervals of least squares."""
        inverse, slopes, variance = self._parts(estimate.matrix, columns)
        dof = estimate.dof - len(slopes)
        errors = np.sqrt(variance * np.diag(inverse)[:, None] / dof)
        return slopes[:, None] + errors * pivots.student_t(dof, z)
