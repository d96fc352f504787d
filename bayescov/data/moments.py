"""Sufficient statistics of one Gaussian sample."""

from dataclasses import dataclass
from functools import reduce
from numbers import Integral
from operator import add
from typing import Any, Self, overload

import numpy as np
import pandas as pd

from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.linalg import outer, to_correlation
from bayescov.numerics.threads import blocks, thread_map
from bayescov.tables.labels import Labels, column_names, in_memory

STEP_ROWS = 200  # in which the steps between values are looked for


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
    steps : (p,) array or None
        The steps to which the columns seem rounded, if `from_data` saw them.

    Examples
    --------
    >>> both = Moments.from_data([[1, 2], [3, 5]]) + Moments.from_data([[5, 2]])
    >>> both.n, both.mean
    (3, array([3., 3.]))
    """

    n: float
    mean: Array | None
    scatter: Array
    columns: Labels
    steps: Array | None = None

    @overload
    @classmethod
    def from_data(cls, table: ArrayLike, y: None = None) -> Moments: ...

    @overload
    @classmethod
    def from_data(cls, table: ArrayLike, y: object) -> Any: ...

    @classmethod
    def from_data(cls, table: ArrayLike, y: ArrayLike = None) -> Any:
        """Summarise a table in one pass, without holding it in memory.

        Parameters
        ----------
        table : data frame, array, Dask array or data frame, or iterator of batches
            A batch is a table, or a tuple of a table and its labels. Dask collections are
            computed on the current scheduler, such as a ``dask.distributed`` client.
        y : column name or labels, optional

        Returns
        -------
        Moments, or with labels a dict of each class's, which `lda_model` and `qda_model` take
        """
        from bayescov.data.batches import tally

        if not (found := tally(table, y)):
            raise ValueError("The table is empty: no row has a value.")
        if None in found:
            return found[None]
        return {
            name: found[name]
            for name in pd.factorize(pd.Series(list(found)), sort=True)[1].tolist()
        }

    @classmethod
    def from_rows(cls, rows: Array, columns: Labels) -> Self:
        """Summarise rows that have been read already, a block at a time."""

        def summarise(block: slice) -> Any:
            centred = np.empty(rows[block].shape)
            return cls(len(centred), centre(rows[block], centred), centred.T @ centred, columns)

        # Blocks of equal size, in pairs, and long enough to outweigh the cost of merging them.
        pairs = round(len(rows) / (2 * max(4096, 3 * len(columns))))
        parts = blocks(len(rows), len(columns), at_least=-(-len(rows) // max(2 * pairs, 1)))
        return reduce(add, thread_map(summarise, parts))

    @classmethod
    def from_covariance(cls, cov: ArrayLike, n: int, mean: ArrayLike = None) -> Self:
        """Use a sample covariance of ``n`` rows with divisor n - 1, as from ``DataFrame.cov()``.

        Without the sample ``mean``, models have no ``mu`` and n - 1 degrees of freedom.
        """
        if not isinstance(n, Integral) or n < 2:
            raise ValueError(f"n must be the number of rows, an integer of at least 2, not {n!r}.")
        if np.ndim(cov := in_memory(cov)) != 2:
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
        order = columns.order(self.columns, "the other Moments")
        mean = None if self.mean is None else self.mean[order]
        steps = None if self.steps is None else self.steps[order]
        return type(self)(self.n, mean, self.scatter[np.ix_(order, order)], columns, steps)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Moments):
            return NotImplemented
        other = other.aligned(self.columns)
        if self.mean is None or other.mean is None:
            raise ValueError("Adding Moments needs their means: pass mean= to from_covariance.")
        n, step = self.n + other.n, other.mean - self.mean
        scatter = outer(step * np.sqrt(self.n * other.n / n))
        scatter += self.scatter
        scatter += other.scatter
        steps = max(self, other, key=lambda one: one.n).steps
        return type(self)(n, self.mean + step * (other.n / n), scatter, self.columns, steps)

    def __repr__(self) -> str:
        return f"Moments(n={self.n}, p={len(self.columns)})"


def centre(rows: Array, out: Array) -> Array:
    """Write the rows less their mean to ``out``, which may be ``rows``, and return the mean."""
    origin = rows[0].copy()  # shifting by a row first leaves exact zeros in a constant column
    np.subtract(rows, origin, out=out)
    offset = np.ones(len(out)) @ out / len(out)
    out -= offset
    return origin + offset


def rounding_steps(rows: Array) -> Array:
    """A typical least distance between a column's values: the first that recurs, or the least."""
    values = np.sort(rows[:STEP_ROWS], axis=0)
    gaps = np.diff(values, axis=0, append=np.inf)
    gaps = np.sort(np.where(gaps > 1e-12 * np.fmax.reduce(abs(values)), gaps, np.inf), axis=0)
    recurs = np.zeros(gaps.shape, dtype=bool)
    recurs[:-2] = gaps[2:] < gaps[:-2] * (1 + 1e-6)
    return np.nan_to_num(np.take_along_axis(gaps, recurs.argmax(axis=0)[None], 0)[0], posinf=0)
