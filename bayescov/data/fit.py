"""The maximum likelihood estimate, with what a pivot needs to know of its sampling law."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayescov.data.parameters import Parameters, fixed_means
from bayescov.data.sample import Sample
from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import estimate_on_graph
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.pivots import Estimate


@dataclass(frozen=True, eq=False)
class Fit:
    """``share`` is the part of the rows that is effective: a number, or a (scalars, 1) array.

    Pivots treat the estimate as that of so many complete, independent rows.
    """

    sample: Sample
    estimate: Parameters
    share: Any = 1.0

    @classmethod
    def of(cls, sample: Sample, graph: Graph | None = None) -> Self:
        layout, regression = sample.layout, sample.regression
        covariances = sample.scatter.matrices / sample.pool_rows[:, None, None]
        matrices = [
            estimate_on_graph(graph, one) if graph else Matrices.estimate(one)
            for one in covariances
        ]
        means = fixed_means(layout, sample.known_mean, sample.means if sample.has_means else None)
        estimate = Parameters(layout, matrices, means, regression.slopes, regression.centres)
        return cls(sample, estimate)

    @classmethod
    def failed(cls, sample: Sample) -> Self:
        """Where the likelihood has no maximum: matrices of rank zero, which answer nothing."""
        fit = cls.of(sample)
        matrices = [Matrices(0, covariance=one.covariance) for one in fit.estimate.matrices]
        return replace(fit, estimate=replace(fit.estimate, matrices=matrices))

    def for_scalars(self, scalars: slice) -> Self:
        """With only these scalars' shares; as a number if they are all the same."""
        if not np.ndim(self.share):
            return self
        share = self.share[scalars]
        return replace(self, share=share if np.ptp(share) else float(share[0, 0]))

    def covariance_estimate(self, pool: int) -> Estimate:
        rows, dof = self.sample.pool_rows[pool], self.sample.scatter.dof[pool]
        effective = rows * self.share
        return Estimate(self.estimate.matrices[pool], effective, dof - (rows - effective))

    def leverage(self, pool: int) -> Array:
        """(X'X)⁻¹ for a pool's classes and then its terms, with zeros for known means."""
        gram, layout = self.sample.regression.grams[pool], self.sample.layout
        known = len(layout.pools[pool]) + len(layout.terms) - len(gram)
        leverage = np.zeros((known + len(gram),) * 2)
        if len(gram):
            leverage[known:, known:] = linalg.invert(gram)
        return leverage
