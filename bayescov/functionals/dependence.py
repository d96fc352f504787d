"""How much some columns say about others."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from bayescov.data.layout import Layout
from bayescov.functionals.base import Directions, MatrixFunctional, call, joined
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, Indices, linalg, pivots
from bayescov.numerics.matrices import Matrices, SingularError
from bayescov.numerics.pivots import Estimate
from bayescov.tables.arguments import keep_copies
from bayescov.tables.labels import Labels


@dataclass(frozen=True)
class r_squared(MatrixFunctional):
    """The share of column i's variance that all the others explain, 1 - 1/(σ_ii ω_ii)."""

    i: Hashable

    def name(self, layout: Layout) -> str:
        if len(layout.columns) < 2:
            raise ValueError("r_squared needs at least two columns.")
        return call("r_squared", layout.columns.name(self.i))

    def directions(self, columns: Labels) -> Directions:
        return dict.fromkeys(("covariance", "precision"), columns.picks([self.i]))

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        variance, precision = (matrices.form(*read) for read in self.directions(columns).items())
        return np.maximum(1 - 1 / (variance * precision), 0)

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        i = columns.index(self.i)
        variance, row = matrix.covariance[i, i], matrix.precision[i]
        core = np.diag([1 / variance, -1 / row[i]]) / (variance * row[i])
        return Gradient("covariance", np.vstack([columns.picks([self.i]), row])[None], core[None])

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        observed = -np.log1p(-self.evaluate(estimate.matrix, columns).item()) / 2
        return -np.expm1(
            -2 * pivots.multiple_information(observed, len(columns) - 1, estimate.dof, z)
        )


@dataclass(frozen=True, eq=False)
class mutual_information(MatrixFunctional):
    """The mutual information, in nats, between two columns or two lists of columns."""

    a: Hashable | list[Hashable]
    b: Hashable | list[Hashable]

    def __post_init__(self) -> None:
        keep_copies(self, "a", "b")

    def sides(self, columns: Labels) -> tuple[Indices, Indices]:
        a, b = (
            columns.positions(columns.keys(side), "mutual_information", False)
            for side in (self.a, self.b)
        )
        if not (len(a) and len(b)) or set(a) & set(b):
            raise ValueError("mutual_information needs two sets of columns that do not overlap.")
        return a, b

    def name(self, layout: Layout) -> str:
        sides = ([layout.columns.names[i] for i in side] for side in self.sides(layout.columns))
        return f"mutual_information({'; '.join(joined(*side) for side in sides)})"

    def directions(self, columns: Labels) -> Directions:
        return {"covariance": columns.picks([*columns.keys(self.a), *columns.keys(self.b)])}

    def _blocks(self, matrices: Matrices, columns: Labels) -> tuple[Array, Array, Array]:
        """The covariances of a, of b, and of both."""
        split = len(self.sides(columns)[0])
        both = matrices.form("covariance", self.directions(columns)["covariance"])
        if matrices.rank < matrices.p and not linalg.is_definite(both):
            raise SingularError
        return both[..., :split, :split], both[..., split:, split:], both

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        a, b, both = (
            linalg.log_det(np.linalg.cholesky(one)) for one in self._blocks(matrices, columns)
        )
        return np.maximum(a + b - both, 0) / 2

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        a, b, both = map(linalg.invert, self._blocks(matrix, columns))
        core = (block_diag(a, b) - both) / 2
        return Gradient("covariance", np.concatenate(self.sides(columns))[None], core[None])

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        a, b, both = self._blocks(estimate.matrix, columns)
        left, right = (linalg.invert_lower(np.linalg.cholesky(side)) for side in (a, b))
        canonical = np.linalg.svdvals(left @ both[: len(a), len(a) :] @ right.T)
        parts = -np.log1p(-(canonical**2)) / 2
        return pivots.mutual_information(parts, (len(a), len(b)), estimate.dof, z)
