"""Functions of the spectrum."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from bayescov.data.layout import Layout
from bayescov.functionals.base import MatrixFunctional, Regime, call, check_side
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, pivots
from bayescov.numerics.matrices import Matrices, Side, SingularError
from bayescov.numerics.pivots import Estimate
from bayescov.tables.labels import Labels


def log_gaps(spectrum: Array) -> Array:
    """Log ratios across the p + 1 boundaries of a descending spectrum; infinite at both ends."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.concatenate([[np.inf], -np.diff(np.log(spectrum)), [np.inf]])


@dataclass(frozen=True)
class eigenvalue(MatrixFunctional):
    """The mth largest eigenvalue of Σ or Ω, from m = 1 to p."""

    m: int
    of: Side = "covariance"

    def __post_init__(self) -> None:
        check_side(self.of)
        if not isinstance(self.m, Integral) or self.m < 1:
            raise ValueError(
                f"m counts from 1, the largest eigenvalue, so it cannot be {self.m!r}."
            )

    def name(self, layout: Layout) -> str:
        if self.m > len(layout.columns):
            raise ValueError(
                f"m is {self.m}, but there are only {len(layout.columns)} eigenvalues."
            )
        return call("eigenvalue", self.m, of=self.of)

    def regime(self, layout: Layout) -> Regime:
        return Regime("p²", "p⁴")

    def position(self, matrix: Matrices) -> int:
        """Where it stands in the covariance's descending spectrum."""
        position = self.m - 1 if self.of == "covariance" else matrix.p - self.m
        if position >= matrix.rank:
            raise SingularError
        return position

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        return matrices.eigenvalue(self.m, self.of)

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        position = self.position(matrix)
        values, vectors = matrix.spectrum
        direction, sign = vectors.T[None, [position]], np.ones((1, 1, 1))
        if self.of == "precision":
            direction, sign = direction / values[position], -sign
        return Gradient(
            "covariance", direction, sign, log_gaps(values)[position : position + 2].min()
        )

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        i, power = self.position(estimate.matrix), 1 if self.of == "covariance" else -1
        value, _, excess = pivots.separated_eigenvalue(estimate, i, slice(i, i + 1))
        dof = 2 / (2 / estimate.dof + excess)
        return (value * dof / pivots.chi_squared(dof, -power * z)) ** power


@dataclass(frozen=True)
class explained_variance(MatrixFunctional):
    """The share of the total variance in the first k principal components."""

    k: int

    def name(self, layout: Layout) -> str:
        if not (isinstance(self.k, Integral) and 0 < self.k < len(layout.columns)):
            raise ValueError(f"k must be from 1 to {len(layout.columns) - 1}, not {self.k!r}.")
        return call("explained_variance", self.k)

    def regime(self, layout: Layout) -> Regime:
        return Regime("p²", "p⁴")

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        if self.k >= matrices.rank:
            raise SingularError
        spectrum = matrices.ascending("covariance")
        return spectrum[..., -self.k :].sum(axis=-1) / spectrum.sum(axis=-1)

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        share, (values, vectors) = self.evaluate(matrix, columns), matrix.spectrum
        core = np.diag((np.arange(matrix.p) < self.k) - share) / values.sum()
        return Gradient("covariance", vectors.T[None], core[None], log_gaps(values)[self.k])

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        self.evaluate(estimate.matrix, columns)
        return pivots.explained_share(estimate, self.k, z)
