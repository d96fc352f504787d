"""The Bernstein-von Mises normal approximation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescov.data.gaussians import Gaussians
from bayescov.data.sample import Sample
from bayescov.diagnostics.information import Information, information_at
from bayescov.functionals.base import Functional
from bayescov.functionals.gradient import Linearization
from bayescov.numerics import Array
from bayescov.numerics.graph import Graph

EXACT_TIE = 1e-8  # in log ratio of eigenvalues
TIE_LIMIT = 9.21  # the 99% point of χ² with 2 degrees of freedom


@dataclass(frozen=True, eq=False)
class Normal:
    """For each scalar of a functional: the approximation, and what bears on its validity."""

    center: Array
    sd: Array
    rows: Array  # the fewest rows behind any matrix that it depends on
    gap: Array  # the log ratio to the nearest eigenvalue; infinite if none matters
    tied: Array  # whether that gap is zero, or too small to tell from zero


@dataclass(frozen=True, eq=False)
class Approximation:
    """The normal approximations that one sample gives, with variances at the truth if known."""

    sample: Sample
    graph: Graph | None = None
    truth: Gaussians | None = None

    @cached_property
    def estimate(self) -> Gaussians:
        return Gaussians.estimate(self.sample, self.graph)

    @cached_property
    def point(self) -> Gaussians:
        """Where variances are taken."""
        if self.truth is None:
            return self.estimate
        known = not np.isnan(self.truth.means).any()
        return self.truth if known else replace(self.truth, means=self.estimate.means)

    @cached_property
    def information(self) -> list[Information]:
        return [information_at(matrix, self.graph) for matrix in self.point.matrices]

    def normal(self, functional: Functional) -> Normal:
        center = functional.value(self.estimate)
        parts = [self._spread(part) for part in functional.linearize(self.point)]
        variance, rows, gap = np.concatenate(parts, axis=1)
        # Two equal eigenvalues give n gap² / 4 a χ² law with 2 degrees of freedom.
        tied = gap < EXACT_TIE if self.truth else rows * gap**2 / 4 < TIE_LIMIT
        sd = np.where(
            np.isnan(center) | (gap < EXACT_TIE), np.nan, np.sqrt(np.maximum(variance, 0))
        )
        return Normal(center, sd, rows, gap, tied)

    def _spread(self, part: Linearization) -> Array:
        """Variance, rows and gap of each scalar. Independent groups and means add variance."""
        sample, variance, gap = self.sample, np.zeros(part.size), np.inf
        for group, gradient in part.matrices.items():
            matrix = self.point.matrices[group]
            if gradient is None or matrix.rank < (1 if gradient.of == "covariance" else matrix.p):
                variance += np.nan
                continue
            variance += self.information[group].variance(gradient) / sample.group_rows[group]
            gap = min(gap, gradient.gap)
        for k, slope in part.means.items() if sample.known_mean is None else ():
            covariance = self.point.matrices[sample.layout.group_of(k)].covariance
            variance += (slope @ covariance * slope).sum(axis=-1) / sample.counts[k]
        rows = sample.group_rows[list(part.matrices)].min()
        return np.array(np.broadcast_arrays(variance, rows, gap))
