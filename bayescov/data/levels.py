"""A table's cells as ordered levels, which are all that a copula reads of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from bayescov.numerics import Array, Indices, Mask

MOST_LEVELS = 32  # a normal column that is rounded to so many keeps 99.7% of its variance
EMPTY = MOST_LEVELS  # the level of an empty cell
FEW_LEVELS = 7  # with more, rounding weakens a correlation by under 4%


@dataclass(frozen=True, eq=False)
class Levels:
    """Level l of a column lies between its cut points l - 1 and l.

    Attributes
    ----------
    codes : (n, p) integers
        Each cell's level.
    tops : (p, MOST_LEVELS - 1) array
        The greatest value below each cut point; infinite where a column has no more.
    """

    codes: Indices
    tops: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        codes = np.full(values.shape, EMPTY, dtype=np.uint8)
        tops = np.full((values.shape[1], MOST_LEVELS - 1), np.inf)
        for j, column in enumerate(values.T):
            seen = ~np.isnan(column)
            own = _tops(column[seen])
            tops[j, : len(own)], codes[seen, j] = own, np.searchsorted(own, column[seen])
        return cls(codes, tops)  # type: ignore[arg-type]

    @cached_property
    def is_cut(self) -> Mask:
        """Which places of ``tops`` are cut points. In this order they are laid end to end."""
        return np.isfinite(self.tops)

    def counts(self, rows: Indices | slice = slice(None)) -> Array:
        """(p, MOST_LEVELS): how many of these rows have each level."""
        columns = self.codes[rows].T
        return np.array([np.bincount(own, minlength=EMPTY + 1)[:EMPTY] for own in columns], float)

    @cached_property
    def bounds(self) -> Array:
        """(p, MOST_LEVELS + 1): where a standard normal must be cut to give the levels' shares."""
        below = np.pad(self.counts().cumsum(axis=1), [(0, 0), (1, 0)])
        return ndtri(below / below[:, -1:])

    @cached_property
    def scores(self) -> Array:
        """(p, MOST_LEVELS + 1): that normal's mean in each level, and zero in `EMPTY`."""
        counts, density = self.counts(), np.exp(-(self.bounds**2) / 2) / np.sqrt(2 * np.pi)
        means = -np.diff(density) * counts.sum(axis=1, keepdims=True) / np.maximum(counts, 1)
        return np.pad(means, [(0, 0), (0, 1)])

    def look_up(self, table: Array, rows: Indices | slice = slice(None)) -> Array:
        """For each cell of some rows, the entry of a (p, levels) table."""
        return table[np.arange(len(table)), self.codes[rows]]

    @property
    def normal_scores(self) -> Array:
        return np.where(self.codes == EMPTY, np.nan, self.look_up(self.scores))


def has_few_levels(values: Array) -> Mask:
    """Which columns repeat a handful of values, in a few hundred evenly spaced rows."""
    ordered = np.sort(values[:: 1 + len(values) // 256], axis=0)
    levels = 1 + (ordered[1:] > ordered[:-1]).sum(axis=0)
    return (levels > 1) & (levels <= np.minimum(FEW_LEVELS, (ordered == ordered).sum(axis=0) / 4))


def _tops(values: Array) -> Array:
    """Each distinct value is a level, unless there are too many.

    Those are grouped by rank, at the spacing that loses least of a normal column (Panter and Dite
    1951): cut points at the quantiles of N(0, 3).
    """
    distinct, counts = np.unique_counts(values)
    order = np.argsort(distinct)
    distinct, counts = distinct[order], counts[order]
    if len(distinct) <= MOST_LEVELS:
        return distinct[:-1]
    cuts = ndtri(counts.cumsum()[:-1] / len(values))
    wanted = np.sqrt(3) * ndtri(np.arange(1, MOST_LEVELS) / MOST_LEVELS)
    return distinct[np.unique(np.searchsorted((cuts[:-1] + cuts[1:]) / 2, wanted))]
