"""The Bernstein-von Mises normal approximation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescov.data.gaussians import Gaussians
from bayescov.data.sample import Sample
from bayescov.diagnostics.information import Information, information_at
from bayescov.diagnostics.observed import Observed
from bayescov.diagnostics.tails import Tails
from bayescov.functionals.base import Functional, values_of
from bayescov.functionals.gradient import Linearization
from bayescov.numerics import Array, Mask
from bayescov.numerics.graph import Graph

EXACT_TIE = 1e-8  # in log ratio of eigenvalues
TIE_LIMIT = 9.21  # the 99% point of χ² with 2 degrees of freedom


@dataclass(frozen=True, eq=False)
class Normal:
    """For each scalar: the approximation, and what bears on its validity."""

    center: Array
    sd: Array
    rows: Array  # the fewest rows behind any matrix that it depends on
    gap: Array  # the log ratio to the nearest eigenvalue; infinite if none matters
    tied: Mask  # whether that gap is zero, or too small to tell from zero
    tail_inflation: Array  # the factors by which heavy tails and empty cells raise the variance
    missing_inflation: Array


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

    @cached_property
    def tails(self) -> list[Tails] | None:
        if self.sample.rows is None or self.sample.gaps or self.truth:
            return None
        return [Tails.of(self.sample, self.estimate, g) for g in range(len(self.point.matrices))]

    @cached_property
    def observed(self) -> list[Observed]:
        groups = range(len(self.estimate.matrices))
        return [Observed(self.sample, self.estimate, self.graph, group) for group in groups]

    def at_truth(self, truth: Gaussians) -> "Approximation":
        moved = replace(self, truth=truth)
        vars(moved).update(estimate=self.estimate, observed=self.observed)
        return moved

    def normal(self, functionals: Sequence[Functional]) -> Normal:
        center = values_of(functionals, self.estimate)
        parts = [self._spread(part) for one in functionals for part in one.linearize(self.point)]
        variance, inflated, rows, gap = np.concatenate(parts, axis=1)
        # Two equal eigenvalues give n gap² / 4 a χ² law with 2 degrees of freedom.
        tied = gap < EXACT_TIE if self.truth else rows * gap**2 / 4 < TIE_LIMIT
        sd = np.sqrt(np.where(np.isnan(center) | (gap < EXACT_TIE), np.nan, variance.clip(0)))
        tail_inflation = np.divide(inflated, variance, out=np.ones(len(sd)), where=sd > 0)
        lost = self._missing_inflation(functionals) if self.sample.gaps else np.ones(len(sd))
        return Normal(center, sd * np.sqrt(lost), rows, gap, tied, tail_inflation, lost)

    def _missing_inflation(self, functionals: Sequence[Functional]) -> Array:
        """The variance by the observed information over that of complete rows, at the estimate."""
        parts = [part for one in functionals for part in one.linearize(self.estimate)]
        here = replace(self, truth=None) if self.truth else self
        complete, observed = np.concatenate([here._spread(part)[0] for part in parts]), []
        for part in parts:
            observed.append(np.zeros(part.size))
            for group, gradient in part.matrices.items():
                own = (
                    np.nan
                    if gradient is None
                    else self.observed[group].variance(gradient, part.means)
                )
                observed[-1] += own
        return np.divide(
            np.concatenate(observed), complete, np.ones(len(complete)), where=complete > 0
        )

    def _spread(self, part: Linearization) -> Array:
        """Each scalar's variance, without and with heavy tails; then its rows and gap.

        Independent groups and means add their variances.
        """
        sample, variances, gap = self.sample, np.zeros((2, part.size)), np.inf
        for group, gradient in part.matrices.items():
            matrix = self.point.matrices[group]
            if gradient is None or matrix.rank < (1 if gradient.of == "covariance" else matrix.p):
                variances += np.nan
                continue
            unit = self.information[group].variance(gradient)
            factor = (
                self.tails[group].inflation(gradient, unit, bool(self.graph)) if self.tails else 1
            )
            variances += np.array([unit, unit * factor]) / sample.group_rows[group]
            gap = min(gap, gradient.gap)
        for k, slope in part.means.items() if sample.known_mean is None else ():
            covariance = self.point.matrices[sample.layout.group_of(k)].covariance
            variances += (slope @ covariance * slope).sum(axis=-1) / sample.counts[k]
        rows = sample.group_rows[list(part.matrices)].min()
        return np.array(np.broadcast_arrays(*variances, rows, gap))
