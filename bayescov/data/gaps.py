"""The rows of one class that have empty cells, grouped by which cells those are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.data.labels import Labels
from bayescov.data.moments import Moments
from bayescov.numerics import Array, Indices, Mask, linalg
from bayescov.numerics.graph import blocks_of


@dataclass(frozen=True, eq=False)
class Gaps:
    """``rows`` from ``starts[i]`` to ``starts[i + 1]`` lack the cells of ``patterns[i]``."""

    complete: Moments | None  # of the other rows
    rows: Array
    patterns: Mask
    starts: Indices
    columns: Labels

    @classmethod
    def of(cls, rows: Array, columns: Labels) -> Self:
        empty = np.isnan(rows)
        partial = empty.any(axis=1)
        patterns, which, counts = np.unique(
            empty[partial], axis=0, return_inverse=True, return_counts=True
        )
        complete = None if partial.all() else Moments.from_rows(rows[~partial], columns)
        ordered = rows[partial][np.argsort(which, kind="stable")]
        return cls(complete, ordered, patterns, np.append(0, counts.cumsum()), columns)

    @cached_property
    def empty(self) -> Mask:
        return np.isnan(self.rows)

    @cached_property
    def cells(self) -> int:
        return int(self.empty.sum())

    def residuals(
        self, mean: Array, precision: Array, rng: np.random.Generator | None = None
    ) -> Array:
        """The rows less the mean. Empty cells are drawn, or without ``rng`` expected."""
        from bayescov.numerics.imputation import fill

        residuals = np.where(self.empty, 0, self.rows - mean)
        noise = np.zeros(self.cells) if rng is None else rng.standard_normal(self.cells)
        fill(residuals, self.patterns, self.starts, np.ascontiguousarray(precision), noise)
        return residuals

    def conditionals(self, precision: Array) -> Iterator[tuple[Indices, Indices, Array]]:
        """By number of empty cells: the patterns, their columns, and those cells' covariances."""
        sizes = self.patterns.sum(axis=1)
        for size in np.unique(sizes):
            which = np.flatnonzero(sizes == size)
            cells = np.nonzero(self.patterns[which])[1].reshape(-1, size)
            yield which, cells, linalg.invert(blocks_of(precision, cells))

    def moments(
        self, mean: Array, precision: Array, rng: np.random.Generator | None = None
    ) -> Moments:
        """The class's statistics with empty cells drawn, or without ``rng`` their expectation."""
        if not self.cells:
            assert self.complete is not None
            return self.complete
        residuals = self.residuals(mean, precision, rng)
        offset = residuals.mean(axis=0)
        residuals -= offset
        scatter = residuals.T @ residuals
        for which, cells, covariances in self.conditionals(precision) if rng is None else ():
            weighted = np.diff(self.starts)[which, None, None] * covariances
            np.add.at(scatter, (cells[:, :, None], cells[:, None, :]), weighted)
        filled = Moments(len(residuals), mean + offset, scatter, self.columns)
        return filled if self.complete is None else filled + self.complete
