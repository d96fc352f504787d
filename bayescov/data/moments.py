"""Sufficient statistics of one Gaussian sample."""

from dataclasses import dataclass
from functools import reduce
from numbers import Integral
from operator import add
from typing import Any, Self

import numpy as np

from bayescov.data.labels import Labels, column_names
from bayescov.data.table import read_table
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.linalg import outer, to_correlation
from bayescov.numerics.threads import blocks, thread_map


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """All that a Gaussian model needs from a table. ``a + b`` pools the rows of two tables.

    Attributes
    ----------
    n : int
        The number of rows.
    mean : (p,) array or None
        The column means; None if they were not given.
    scatter : (p, p) array
        The sum of outer products of the centred rows.
    columns : Labels
        The column names.

    Examples
    --------
    >>> both = Moments.from_data([[1, 2], [3, 5]]) + Moments.from_data([[5, 2]])
    >>> both.n, both.mean
    (3, array([3., 3.]))
    """

    n: int
    mean: Array | None
    scatter: Array
    columns: Labels

    @classmethod
    def from_data(cls, table: ArrayLike) -> Self:
        """Summarise a data frame or an array of rows."""
        read = read_table(table)
        return cls.from_rows(read.values, read.columns)

    @classmethod
    def from_rows(cls, rows: Array, columns: Labels) -> Self:
        """Summarise rows that have been read already, a block at a time."""

        def summarise(block: slice) -> Any:
            # Shifting by a row first makes a constant column's scatter exactly zero.
            origin = rows[block.start]
            centred = np.subtract(rows[block], origin, order="C")
            offset = np.ones(len(centred)) @ centred / len(centred)
            centred -= offset
            return cls(len(centred), origin + offset, centred.T @ centred, columns)

        parts = blocks(len(rows), len(columns), at_least=max(4096, len(columns)))
        return reduce(add, thread_map(summarise, parts))

    @classmethod
    def from_covariance(cls, cov: ArrayLike, n: int, mean: ArrayLike = None) -> Self:
        """Use a sample covariance of ``n`` rows with divisor n - 1, as from ``DataFrame.cov()``.

        Without the sample ``mean``, models have no ``mu`` and n - 1 degrees of freedom.
        """
        if not isinstance(n, Integral) or n < 2:
            raise ValueError(f"n must be the number of rows, an integer of at least 2, not {n!r}.")
        if np.ndim(cov) != 2:
            raise ValueError(f"cov must be a square matrix, but has shape {np.shape(cov)}.")
        columns = Labels.of(column_names(cov) or range(len(cov)))
        matrix = columns.matrix(cov, "cov")
        if (np.diag(matrix) < 0).any() or np.linalg.eigvalsh(to_correlation(matrix))[0] < -1e-10:
            raise ValueError(
                "cov is not positive semi-definite. Rounded entries, or covariances computed "
                "pair by pair from incomplete rows, can cause that."
            )
        mean = None if mean is None else columns.vector(mean, "mean")
        return cls(int(n), mean, (n - 1) * matrix, columns)

    def aligned(self, columns: Labels) -> Self:
        """The same statistics with their columns in another order."""
        if columns == self.columns:
            return self
        order = np.argsort(columns.positions(self.columns, "the other Moments"))
        mean = None if self.mean is None else self.mean[order]
        return type(self)(self.n, mean, self.scatter[np.ix_(order, order)], columns)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Moments):
            return NotImplemented
        other = other.aligned(self.columns)
        if self.mean is None or other.mean is None:
            raise ValueError("Adding Moments needs their means: pass mean= to from_covariance.")
        n, step = self.n + other.n, other.mean - self.mean
        scatter = self.scatter + other.scatter + outer(step) * (self.n * other.n / n)
        return type(self)(n, self.mean + step * (other.n / n), scatter, self.columns)

    def __repr__(self) -> str:
        return f"Moments(n={self.n}, p={len(self.columns)})"
