"""Quadratic and bilinear forms."""

from dataclasses import dataclass

import numpy as np

from bayescov.data.layout import Layout
from bayescov.functionals.base import (
    LINEAR_REGIME,
    Directions,
    MatrixFunctional,
    Regime,
    call,
    check_side,
    fingerprint,
)
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, ArrayLike, pivots
from bayescov.numerics.matrices import Matrices, Side
from bayescov.numerics.pivots import Estimate
from bayescov.tables.arguments import keep_copies
from bayescov.tables.labels import Labels


@dataclass(frozen=True, eq=False)
class quadratic_form(MatrixFunctional):
    """v'Σv, or u'Σv if ``u`` is given; with ``of="precision"``, the same in Ω.

    A Series or dict is aligned by name, and columns that it leaves out get weight zero.
    """

    v: ArrayLike
    u: ArrayLike = None
    of: Side = "covariance"

    def __post_init__(self) -> None:
        check_side(self.of)
        keep_copies(self, "v", "u")

    def name(self, layout: Layout) -> str:
        return call("quadratic_form" if self.u is None else "bilinear_form", of=self.of)

    def regime(self, layout: Layout) -> Regime:
        return LINEAR_REGIME[self.of]

    def vectors(self, columns: Labels) -> Array:
        given = {"v": self.v} | ({} if self.u is None else {"u": self.u})
        return np.array([columns.vector(vector, what, fill=0) for what, vector in given.items()])

    def hashes(self, columns: Labels) -> dict[str, str]:
        return {"weights": fingerprint(self.vectors(columns))}

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        return matrices.form(self.of, self.vectors(columns))[..., 0, -1]

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        core = np.eye(1) if self.u is None else (1 - np.eye(2)) / 2
        return Gradient(self.of, self.vectors(columns)[None], core[None])

    def directions(self, columns: Labels) -> Directions:
        return {self.of: self.vectors(columns)}

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        block = estimate.matrix.form(self.of, self.vectors(columns)[[0, -1]])
        return pivots.bilinear(estimate, self.of, block[None], z)
