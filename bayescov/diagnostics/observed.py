"""The observed information of rows with empty cells, by Louis's identity.

It is the information of complete rows, less the variance of their score given what was seen.
Unless cells are missing completely at random, it ties the means to the precision.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from bayescov.data.gaps import Gaps
from bayescov.data.gaussians import Gaussians
from bayescov.data.sample import Sample
from bayescov.diagnostics.information import FreeEntries
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import information


@dataclass(frozen=True, eq=False)
class Observed:
    """About one group's free precision entries, followed by its classes' unknown means."""

    sample: Sample
    estimate: Gaussians
    graph: Graph | None
    group: int

    @cached_property
    def _entries(self) -> FreeEntries:
        sample, at = self.sample, self.estimate.matrices[self.group]
        assert sample.gaps is not None
        free = self.graph.free if self.graph else np.tril_indices(at.p)
        entries = sample.group_rows[self.group] * information(at.covariance, *free)
        crosses, blocks = [], []
        for k in sample.layout.groups[self.group]:
            lost, cross, means = _lost(sample.gaps[k], self.estimate.means[k], at.precision, *free)
            entries -= lost
            crosses.append(cross)
            blocks.append(sample.counts[k] * at.precision - means)
        if sample.known_mean is not None:
            return FreeEntries(at, free, entries)
        cross = np.vstack(crosses)
        return FreeEntries(at, free, np.block([[entries, cross.T], [cross, block_diag(*blocks)]]))

    def variance(self, gradient: Gradient, means: dict[int, Array]) -> Array:
        at, classes = self.estimate.matrices[self.group], self.sample.layout.groups[self.group]
        slopes = None
        if means and self.sample.known_mean is None:
            slopes = np.hstack([means.get(k, np.zeros((len(gradient), at.p))) for k in classes])
        try:
            return self._entries.variance(gradient, slopes)
        except np.linalg.LinAlgError:  # the estimate is singular, or not a maximum
            return np.full(len(gradient), np.nan)


def _lost(
    gaps: Gaps, mean: Array, precision: Array, rows: Indices, cols: Indices
) -> tuple[Array, Array, Array]:
    """Of the score: the entries' variance, minus their covariance with the mean, and its own."""
    p, counts = len(mean), np.diff(gaps.starts)
    entries, cross = np.zeros((len(rows), len(rows))), np.zeros((p, len(rows)))
    if not gaps.cells:
        return entries, cross, np.zeros((p, p))
    spread = np.zeros((len(counts), p, p))
    for which, cells, covariances in gaps.conditionals(precision):
        spread[which[:, None, None], cells[:, :, None], cells[:, None, :]] = covariances
    expected = np.split(gaps.residuals(mean, precision), gaps.starts[1:-1])
    totals = np.array([own.sum(axis=0) for own in expected])
    second = np.array([own.T @ own for own in expected]) + counts[:, None, None] * spread / 2
    half = np.where(rows == cols, 0.5, 1)
    for a in range(p):
        lacking = gaps.patterns[:, a]
        fourth = np.tensordot(spread[lacking, a], second[lacking], axes=(0, 0))
        third = spread[lacking, a].T @ totals[lacking]
        for this, other in ((rows, cols), (cols, rows)):
            own = np.flatnonzero(this == a)
            partners = other[own, None]
            entries[own] += fourth[rows, cols, partners] + fourth[cols, rows, partners]
            cross[:, own] += third[:, other[own]]
    means = precision @ np.tensordot(counts, spread, axes=1) @ precision
    return entries * linalg.outer(half), precision @ cross * half, means
