"""One pool's stacked rows, whose empty cells are filled in for a likelihood that weighs rows."""

from typing import TYPE_CHECKING

import numpy as np

from bayescov.data.design import Design
from bayescov.data.rows import Rows
from bayescov.numerics import Array, linalg
from bayescov.numerics.student import Distances

if TYPE_CHECKING:
    from bayescov.likelihoods.pattern import Pattern  # which loads numba


class Filling:
    """Call `distances` first: the other methods use its parameters. The rows have no lagged gap."""

    def __init__(self, design: Design, rows: Rows, pool: int, pattern: Pattern | None) -> None:
        own = design.members[pool]
        self.stacked, self.counts = design.stack(rows, pool), rows.counts[own]
        self.sizes = np.count_nonzero(~np.isnan(rows.values[own]), axis=1).astype(np.float64)
        self.holes = pattern.holes(rows) if pattern and pattern.cells else None
        if pattern and self.holes:
            self.cells = np.repeat(pattern.holed, np.diff(self.holes.starts)), self.holes.columns

    def distances(self, coefficients: Array, precision: Array) -> Distances:
        """Over the cells that each row has. The others are left at their conditional means."""
        factor = linalg.cholesky(precision)
        self.root = np.concatenate([-coefficients @ factor, factor])
        if self.holes:
            self._complete(np.zeros(len(self.cells[0])))
        white = self.stacked @ self.root
        return Distances(np.einsum("ij,ij->i", white, white), self.sizes, self.counts)

    def gram(self, weights: Array) -> Array:
        scaled = self.stacked * np.sqrt(self.counts * weights)[:, None]
        return scaled.T @ scaled

    def expected_gram(self, weights: Array) -> Array:
        """A weight times its row's conditional covariance does not depend on the weight."""
        if not self.holes:
            return self.gram(weights)
        zeros = np.zeros(len(self.cells[0]))
        spread = self._complete(zeros, expect=True) - self._complete(zeros)
        return self.gram(weights) + spread

    def draw_cells(self, rng: np.random.Generator, weights: Array, growth: float) -> None:
        """Given that each row's precision is multiplied by its weight, and by exp(growth)."""
        if self.holes:
            scales = np.sqrt(weights[self.cells[0]] * np.exp(growth))
            self._complete(rng.standard_normal(len(scales)) / scales)

    def _complete(self, noise: Array, expect: bool = False) -> Array:
        from bayescov.numerics.imputation import complete

        assert self.holes is not None
        grams = np.empty_like(self.holes.base)
        complete(self.holes, (self.root @ self.root.T)[None], noise, expect, grams)
        self.stacked[self.cells] = noise
        return grams[0]
