"""Entries of Σ and Ω, as they are or scaled to correlations."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from bayescov.data.labels import Labels
from bayescov.data.layout import Layout
from bayescov.functionals.base import (
    LINEAR_REGIME,
    Coords,
    MatrixFunctional,
    Reads,
    Regime,
    call,
    joined,
)
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, Indices, pivots
from bayescov.numerics.graph import blocks_of
from bayescov.numerics.linalg import diagonal
from bayescov.numerics.matrices import Matrices, Side
from bayescov.numerics.pivots import Estimate


@lru_cache(maxsize=4)
def _all_pairs(p: int, offset: int) -> Indices:
    return np.column_stack(np.triu_indices(p, offset))


@dataclass(frozen=True)
class Pairwise(MatrixFunctional):
    """A function of the 2 × 2 block of one pair of columns, or of every pair."""

    i: Hashable = None
    j: Hashable = None

    of: ClassVar[Side]
    with_diagonal: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if (self.i is None) != (self.j is None):
            raise TypeError(f"{type(self).__name__} takes two columns, or none for all pairs.")

    def pairs(self, columns: Labels) -> Indices:
        if self.i is None:
            pairs = _all_pairs(len(columns), int(not self.with_diagonal))
        else:
            pairs = np.array([[columns.index(self.i), columns.index(self.j)]])
        if not self.with_diagonal and (not len(pairs) or pairs[0, 0] == pairs[0, 1]):
            raise ValueError(f"{type(self).__name__} needs two different columns.")
        return pairs

    def name(self, layout: Layout) -> str:
        keys = () if self.i is None else (self.i, self.j)
        return call(type(self).__name__, *map(layout.columns.name, keys))

    def labels(self, columns: Labels) -> Coords:
        if self.i is not None:
            return {}
        names = [joined(name) for name in columns]
        labels: list[int | str] = [
            f"{names[i]}, {names[j]}" for i, j in self.pairs(columns).tolist()
        ]
        return {"entry" if self.with_diagonal else "pair": labels}

    def width(self, columns: Labels) -> int:
        return len(self.pairs(columns))

    def regime(self, layout: Layout) -> Regime:
        return LINEAR_REGIME[self.of]

    def block(self, matrices: Matrices, columns: Labels) -> tuple[Array, Indices, Indices]:
        """The least of the matrix that holds the pairs, and their rows and columns in it."""
        pairs = self.pairs(columns)
        if self.i is None:
            return matrices.get(self.of), pairs[:, 0], pairs[:, 1]
        return matrices.form(self.of, columns.picks([self.i, self.j])), np.array([0]), np.array([1])

    def squares(self, matrix: Matrices, columns: Labels) -> Array:
        """Each pair's own 2 × 2 block."""
        block, rows, cols = self.block(matrix, columns)
        return blocks_of(block, np.column_stack([rows, cols]))

    def reads(self, columns: Labels) -> Reads | None:
        return None if self.i is None else {self.of: columns.picks([self.i, self.j])}


class Entry(Pairwise):
    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        block, rows, cols = self.block(matrices, columns)
        return block[..., rows, cols]

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        pairs = self.pairs(columns)
        return Gradient(self.of, pairs, np.tile([[0, 0.5], [0.5, 0]], (len(pairs), 1, 1)))

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        return pivots.bilinear(estimate, self.of, self.squares(estimate.matrix, columns), z)


class ScaledEntry(Pairwise):
    with_diagonal = False
    sign: ClassVar[int]

    def evaluate(self, matrices: Matrices, columns: Labels) -> Array:
        block, rows, cols = self.block(matrices, columns)
        scale = np.sqrt(diagonal(block))
        with np.errstate(invalid="ignore"):  # a column can be constant within a class
            scaled = block[..., rows, cols] / (scale[..., rows] * scale[..., cols])
        return self.sign * scaled + 0.0  # or a structural zero would print as -0

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        pairs, value = self.pairs(columns), self.evaluate(matrix, columns)
        scale = np.sqrt(diagonal(self.squares(matrix, columns)))
        core = self.sign * (1 - np.eye(2)) - value[:, None, None] * np.eye(2)
        with np.errstate(invalid="ignore", divide="ignore"):
            return Gradient(self.of, pairs, core / (2 * scale[:, :, None] * scale[:, None, :]))

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        dof = estimate.dof_of(self.of) + (self.of == "precision")
        return pivots.correlation(self.evaluate(estimate.matrix, columns), dof, z)


class covariance(Entry):
    """The entry σ_ij; without arguments, every entry with i ≤ j along the dimension ``entry``."""

    of = "covariance"


class precision(Entry):
    """The entry ω_ij; without arguments, every entry with i ≤ j along the dimension ``entry``."""

    of = "precision"


class correlation(ScaledEntry):
    """σ_ij / √(σ_ii σ_jj); without arguments, every pair along the dimension ``pair``."""

    of, sign = "covariance", 1


class partial_correlation(ScaledEntry):
    """The correlation of i and j given all other columns, -ω_ij / √(ω_ii ω_jj).

    Without arguments, every pair along the dimension ``pair``.
    """

    of, sign = "precision", -1
