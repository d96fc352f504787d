"""Entries of Σ and Ω, as they are or scaled to correlations."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from bayescov.data.layout import Layout
from bayescov.functionals.base import (
    LINEAR_REGIME,
    Coords,
    Directions,
    MatrixFunctional,
    Regime,
    call,
    joined,
)
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, Indices, pivots
from bayescov.numerics.graph import blocks_of
from bayescov.numerics.linalg import diagonal
from bayescov.numerics.matrices import Matrices, Side, SingularError
from bayescov.numerics.pivots import Estimate
from bayescov.tables.arguments import keep_copies
from bayescov.tables.labels import Labels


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

    def directions(self, columns: Labels) -> Directions | None:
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

    of, is_pairwise = "covariance", True


class precision(Entry):
    """The entry ω_ij; without arguments, every entry with i ≤ j along the dimension ``entry``."""

    of = "precision"


class correlation(ScaledEntry):
    """σ_ij / √(σ_ii σ_jj); without arguments, every pair along the dimension ``pair``."""

    of, sign, is_pairwise = "covariance", 1, True


@dataclass(frozen=True)
class partial_correlation(ScaledEntry):
    """The correlation of i and j given all other columns, -ω_ij / √(ω_ii ω_jj).

    With ``given``, a column or a list, it is their correlation given only those. Without i and j,
    it is that of every pair of the other columns, along the dimension ``pair``.
    """

    given: Hashable | list[Hashable] = None

    of: ClassVar[Side] = "precision"
    sign = -1

    def __new__(cls, i: Hashable = None, j: Hashable = None, given: object = None) -> Any:
        return super().__new__(cls if given is None else ConditionalCorrelation)


class ConditionalCorrelation(partial_correlation):
    """A correlation in the covariance of the residuals on the ``given`` columns."""

    of, sign = "covariance", 1

    def __post_init__(self) -> None:
        super().__post_init__()
        keep_copies(self, "given")

    def _given(self, columns: Labels) -> Indices:
        return np.sort(columns.positions(columns.keys(self.given), "given", complete=False))

    def pairs(self, columns: Labels) -> Indices:
        pairs = super().pairs(columns)
        if not len(pairs := pairs[~np.isin(pairs, self._given(columns)).any(axis=1)]):
            raise ValueError("partial_correlation needs two columns that are not among the given.")
        return pairs

    def name(self, layout: Layout) -> str:
        names = layout.columns.names
        pair = [names[i] for i in self.pairs(layout.columns)[0]] if self.i is not None else []
        given = [names[i] for i in self._given(layout.columns)]
        return f"partial_correlation({f'{joined(*pair)} | {joined(*given)}'.strip()})"

    def _kept(self, columns: Labels) -> Indices:
        """The given columns, followed by those of the pairs."""
        return np.append(self._given(columns), np.unique(self.pairs(columns)))

    def directions(self, columns: Labels) -> Directions:
        return {"covariance": np.eye(len(columns))[self._kept(columns)]}

    def _regress(self, matrices: Matrices, columns: Labels) -> tuple[Array, Array]:
        """The slopes of the pairs' columns on the given ones, and the residuals' covariance."""
        given, both = self._given(columns), matrices.marginal(self._kept(columns)).covariance
        cross, rest = both[..., : len(given), len(given) :], both[..., len(given) :, len(given) :]
        slopes = matrices.marginal(given).precision @ cross if len(given) else cross
        residual = rest - cross.mT @ slopes
        if matrices.rank < matrices.p and (diagonal(residual) < 1e-10 * diagonal(rest)).any():
            raise SingularError
        return slopes, residual

    def block(self, matrices: Matrices, columns: Labels) -> tuple[Array, Indices, Indices]:
        places = np.unique(self.pairs(columns), return_inverse=True)[1]
        return self._regress(matrices, columns)[1], places[:, 0], places[:, 1]

    def gradient(self, matrix: Matrices, columns: Labels) -> Gradient:
        """That of a correlation, along the two residuals in place of the two columns."""
        residuals, used = np.eye(matrix.p), np.unique(self.pairs(columns))
        residuals[np.ix_(used, self._given(columns))] = -self._regress(matrix, columns)[0].T
        plain = super().gradient(matrix, columns)
        return replace(plain, directions=plain.project(residuals))

    def limits(self, estimate: Estimate, columns: Labels, z: Array) -> Array:
        dof = estimate.dof - len(self._given(columns))
        return pivots.correlation(self.evaluate(estimate.matrix, columns), dof, z)
