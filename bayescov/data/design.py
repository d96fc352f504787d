"""The mean as a regression, whose columns are the classes, the covariates and the lags.

Each pool of classes has a stacked table [indicators | regressors | values], and the weighted sums
of products of its columns, its Gram matrix, are sufficient statistics. A known mean is an offset,
and has no indicators.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.rows import Rows
from bayescov.data.sample import Regression, Sample
from bayescov.numerics import Array, Indices, linalg


@dataclass(frozen=True, eq=False)
class Design:
    """``given_centres`` are those of a trace, whose rows may have been replaced since."""

    layout: Layout
    rows: Rows
    known_mean: Array | None = None
    given_centres: Array | None = None

    @cached_property
    def members(self) -> list[Indices]:
        """The rows of each pool."""
        return [self.rows.members(classes) for classes in self.layout.pools]

    @cached_property
    def counts(self) -> Array:
        """Each class's effective number of rows."""
        return np.bincount(self.rows.classes, self.rows.counts)

    @property
    def width(self) -> int:
        """The number of design columns in a pool."""
        return len(self.layout.pools[0]) * (self.known_mean is None) + len(self.layout.terms)

    @cached_property
    def origins(self) -> Array:
        """The (classes, p) points from which the values are measured."""
        return self._averages(self.rows.values) if self.known_mean is None else self.known_mean

    @cached_property
    def centres(self) -> Array:
        """The (classes, terms) regressors at which a class has the mean ``mu``.

        They are the class's own averages, which makes ``mu`` independent of the slopes. A known
        mean applies where the covariates are zero, and the lags equal that mean.
        """
        layout = self.layout
        if self.given_centres is not None:
            return self.given_centres
        if self.known_mean is None:
            everyone = np.arange(len(self.rows))
            return self._averages(self.rows.regressors(everyone, self.filled_history(self.rows)))
        zeros = np.zeros((layout.n_classes, len(layout.covariates)))
        return np.hstack([zeros, np.tile(self.known_mean, layout.lags)])

    def _averages(self, values: Array) -> Array:
        averages = []
        for own in (self.rows.members([k]) for k in range(self.layout.n_classes)):
            # Shifting by a value first makes a constant column's offsets exactly zero.
            weights, origin = self.rows.counts[own], np.fmin.reduce(values[own])
            offsets = values[own] - origin
            averages.append(origin + weights @ np.nan_to_num(offsets) / (weights @ (offsets >= 0)))
        return np.array(averages)

    def filled_history(self, rows: Rows) -> Array:
        """The history of these or simulated rows, with each empty cell at its origin."""
        if not rows.has_gaps:
            return rows.history
        initial = np.repeat(np.arange(self.layout.n_classes), self.layout.lags)
        origins = self.origins[np.append(initial, rows.classes)]
        return np.where(np.isnan(rows.history), origins, rows.history)

    def stack(self, rows: Rows, pool: int) -> Array:
        """One pool's stacked table, for these or simulated rows."""
        own, history = self.members[pool], self.filled_history(rows)
        codes = self.rows.classes[own]
        classes = self.layout.pools[pool] if self.known_mean is None else []
        regressors = self.rows.regressors(own, history) - self.centres[codes]
        values = history[own + len(history) - len(rows)] - self.origins[codes]
        return np.hstack([np.equal.outer(codes, classes), regressors, values])

    def gram(self, rows: Rows, pool: int) -> Array:
        stacked = self.stack(rows, pool)
        if self.rows.weights is not None:
            stacked *= np.sqrt(self.rows.weights[self.members[pool], None])
        return stacked.T @ stacked

    def least_squares(self, grams: Sequence[Array]) -> Sample:
        """The statistics of rows whose stacked tables have these Gram matrices."""
        d = self.width
        solved = [cho_solve(cho_factor(gram[:d, :d]), gram[:d, d:]) for gram in grams]
        scatters = [
            linalg.symmetrize(gram[d:, d:] - gram[d:, :d] @ own)
            for gram, own in zip(grams, solved, strict=True)
        ]
        return self.summarise(solved, scatters, [gram[:d, :d] for gram in grams])

    def summarise(
        self, coefficients: Sequence[Array], scatters: Sequence[Array], grams: Sequence[Array]
    ) -> Sample:
        """From each pool's coefficients, residual scatter and Gram matrix of the design."""
        layout = self.layout
        means, slopes = layout.split(np.array(coefficients), self.origins)
        totals = layout.sum_in_pools(self.counts)
        moments = []
        for k, n in enumerate(self.counts):
            pool = layout.pool_of(k)  # only a pool's whole scatter matters, so classes share it out
            moments.append(Moments(n, means[k], scatters[pool] * n / totals[pool], layout.columns))
        regression = Regression(self.centres, slopes, np.array(grams))
        return Sample(layout, tuple(moments), self.known_mean, regression)
