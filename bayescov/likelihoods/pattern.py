"""One pool's pattern of empty cells, laid out for the compiled steps in `numerics.imputation`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescov.data.design import Design
from bayescov.data.rows import Rows
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.imputation import Holes

TIER_RATIO = 1.3  # of the longest history in a tier to the shortest


@dataclass(frozen=True, eq=False)
class Pattern:
    """
    Attributes
    ----------
    order : (p,) integers
        The value columns, as the steps see them.
    tiers : (rows,) integers
        The last tier that each of the pool's rows reaches.
    holed : integers
        The rows that have holes, block after block.
    layout : Holes
        Without the values, which `holes` adds.
    """

    design: Design
    pool: int
    order: Indices
    tiers: Indices
    holed: Indices
    layout: Holes

    @classmethod
    def of(cls, design: Design, pool: int, variances: Array, tiered: bool) -> Self:
        """``variances`` are those of the prior on empty cells in a series' initial rows."""
        rows, own, lags = design.rows, design.members[pool], design.layout.lags
        empty, p, d = np.isnan(rows.history), len(variances), design.width
        first = len(empty) - len(rows)
        order, ends = np.arange(p), np.array([p])
        if tiered and not lags:  # a lagged cell cannot be integrated out of later rows
            order, ends = _tiers(rows.counts[own] @ ~empty[own])
        empty = empty[:, order]
        reach = p - empty[first + own, ::-1].argmin(axis=1)
        tiers = np.searchsorted(ends, reach)
        if len(ends) > 1:
            empty[own] &= np.arange(p) < ends[tiers, None]

        # The rows of the history that make up each stacked row's last columns.
        sources = np.column_stack([rows.previous[own], first + own])
        holed = np.flatnonzero(empty.any(axis=1)[sources].any(axis=1))
        if not lags:  # rows with the same holes can share a factorisation
            holed = holed[np.lexsort([*np.packbits(empty[own[holed]], axis=1).T, tiers[holed]])]
        sources = sources[holed]
        oldest_first = np.column_stack([sources[:, :-1][:, ::-1], sources[:, -1]]).ravel()
        met = oldest_first[np.sort(np.unique(oldest_first, return_index=True)[1])]
        numbers = np.zeros(empty.shape, dtype=np.intp)
        numbers[met] = (empty[met].cumsum() - 1).reshape(-1, p)
        is_hole = empty[sources].reshape(len(holed), (lags + 1) * p)
        columns = np.nonzero(is_hole)[1] + d - lags * p
        starts = np.append(0, is_hole.sum(axis=1).cumsum())
        cells = numbers[sources].reshape(is_hole.shape)[is_hole]
        blocks = _blocks(starts, cells, tiers[holed])
        if not lags:
            same = (is_hole[1:] == is_hole[:-1]).all(axis=1) & (np.diff(tiers[holed]) == 0)
            blocks[1:, 6] = same
        cells -= np.repeat(blocks[:, 2], starts[blocks[:, 1]] - starts[blocks[:, 0]])
        cell_precisions = ((met < first)[:, None] / variances[order])[empty[met]]
        weights, unset = rows.counts[own[holed]], np.empty(0)
        layout = Holes(
            unset, weights, starts, columns, cells, blocks, cell_precisions, unset, d + ends
        )
        return cls(design, pool, order, tiers, holed, layout)

    @property
    def cells(self) -> int:
        return len(self.layout.cell_precisions)

    @property
    def stacked_order(self) -> Indices:
        return np.append(np.arange(self.design.width), self.design.width + self.order)

    @property
    def column_counts(self) -> Array:
        """The rows that reach each value column's tier, in `order`."""
        ends, weights = self.layout.ends, self.design.rows.counts[self.design.members[self.pool]]
        reaching = np.bincount(self.tiers, weights, len(ends))[::-1].cumsum()[::-1]
        return np.repeat(reaching, np.diff(ends, prepend=self.design.width))

    @property
    def work(self) -> float:
        """About how many multiplications a step takes, counting overheads."""
        _, _, _, size, band, _, repeats = self.layout.blocks.T.astype(float)
        ends, holes = self.layout.ends.astype(float), np.diff(self.layout.starts)
        factorising = (size * (band + 4) ** 2 * (1 - repeats)).sum() / 2
        filling = holes @ (2 * ends[-1] + 3 * holes + 60)
        return float(factorising + filling + (ends**3).sum() / 6 + ends[-1] ** 2 * (ends[-1] + 40))

    def holes(self, rows: Rows) -> Holes:
        """With the values of these or simulated rows."""
        stacked = self.design.stack(rows, self.pool)[:, self.stacked_order]
        scaled = stacked * np.sqrt(rows.counts[self.design.members[self.pool], None])
        parts = (scaled[self.tiers == tier] for tier in range(len(self.layout.ends)))
        base = np.array([part.T @ part for part in parts])
        return self.layout._replace(rows=stacked[self.holed].ravel(), base=base)

    def forms(self, coefficients: Array, precision: Array) -> Array:
        """Each tier's quadratic form: that of the columns up to its end, without the later ones."""
        d, ends = self.design.width, self.layout.ends
        residual = np.vstack([-coefficients[:, self.order], np.eye(len(precision))])
        lines = linalg.cholesky(precision[self.order[::-1]][:, self.order[::-1]])[::-1, ::-1]
        lines = residual @ lines
        return np.array([lines[:, : end - d] @ lines[:, : end - d].T for end in ends])


def _tiers(counts: Array) -> tuple[Indices, Indices]:
    """An order of the columns with these numbers of values, and where each tier ends in it."""
    tiers = np.floor(np.log(counts.max() / counts) / np.log(TIER_RATIO))
    return np.argsort(tiers, kind="stable"), np.unique(tiers, return_counts=True)[1].cumsum()


def _blocks(starts: Indices, cells: Indices, tiers: Indices) -> Indices:
    """The rows of `Holes.blocks`. A block ends where the next row shares no cell with it."""
    if not len(cells):
        return np.zeros((0, 7), dtype=np.intp)
    least, most = (ufunc.reduceat(cells, starts[:-1]) for ufunc in (np.minimum, np.maximum))
    firsts = np.flatnonzero(np.append(True, least[1:] > most[:-1]))
    ends = np.append(firsts[1:], len(least))
    sizes, bands = most[ends - 1] + 1 - least[firsts], np.maximum.reduceat(most - least, firsts)
    return np.column_stack([firsts, ends, least[firsts], sizes, bands, tiers[firsts], 0 * firsts])
