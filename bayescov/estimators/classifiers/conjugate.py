"""The normal-Wishart posterior of Gaussian classes, and what it says about new rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack
from scipy.special import gammaln

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.conjugate import ConjugateMean
from bayescov.models.priors.wishart import wishart_update
from bayescov.numerics import Array, Indices, linalg


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    """Ω ~ W(Ψ₀⁻¹, p + b - 1) and μ | Ω ~ N(loc, (count Ω)⁻¹), in a `Subspace`.

    Ψ₀ is ``strength`` times the identity, plus ``pooling`` times the pooled scatter, plus any
    ``dense`` matrix. Jeffreys' prior is the limit b = 1 - p, with none of these and no count.
    """

    b: float
    loc: Array
    count: float = 0
    strength: float = 0
    pooling: float = 0
    dense: Array | float = 0

    @property
    def mean(self) -> ConjugateMean:
        return ConjugateMean(self.loc, self.count)

    def beyond_ridge(self, data: Scatter) -> Array:
        """Ψ₀ less its multiple of the identity."""
        return self.pooling * data.matrices.sum(axis=0) + self.dense


@dataclass(frozen=True, eq=False)
class NormalWishartPosterior:
    """Ω ~ W(Ψ⁻¹, dof) for each pool, and μ | Ω ~ N(centre, (count Ω)⁻¹) for each class.

    Attributes
    ----------
    whiteners : (pools, r, r) array
        Lower-triangular W with W'W = Ψ⁻¹ inside a subspace of r dimensions.
    outside : float
        Ψ⁻¹ along each of the other p - r dimensions.
    """

    p: int
    whiteners: Array
    outside: float
    dof: Array
    centres: Array
    counts: Array
    pool_of: Indices

    @classmethod
    def of(cls, sample: Sample, prior: Hyperparameters, p: int) -> Self:
        data = prior.mean.scatter(sample)
        inverse_scale = prior.strength * np.eye(data.p) + prior.beyond_ridge(data)
        matrices, dof = wishart_update(inverse_scale, prior.b, p, data.matrices, data.dof)
        counts = sample.counts + prior.count
        centres = prior.mean.centres(sample)
        # LAPACK directly, because tuning calls this a hundred times.
        whiteners = [
            lapack.dtrtri(factor, lower=True)[0] for factor in np.linalg.cholesky(matrices)
        ]
        outside = 1 / prior.strength if p > data.p else 1.0
        pool_of = np.array([sample.layout.pool_of(k) for k in range(len(counts))])
        return cls(p, np.array(whiteners), outside, dof, centres, counts, pool_of)

    @property
    def log_dets(self) -> Array:
        """Each pool's log det Ψ."""
        others = self.p - self.whiteners.shape[-1]
        return -linalg.log_det(self.whiteners) - others * np.log(self.outside)

    def log_predictive(self, inside: Array, outside: Array) -> Array:
        """The (rows, classes) log densities of projected rows: multivariate t's."""
        distances = np.empty((len(self.centres), len(inside)))
        for pool, whitener in enumerate(self.whiteners):
            rows = inside @ whitener.T
            for k in np.flatnonzero(self.pool_of == pool):
                offsets = rows - whitener @ self.centres[k]
                distances[k] = np.vecdot(offsets, offsets) + self.outside * outside
        dof, inflation = self.dof[self.pool_of], 1 + 1 / self.counts
        height = log_normaliser(dof, inflation, self.p) - self.log_dets[self.pool_of] / 2
        return height - (dof + 1) / 2 * np.log1p(distances.T / inflation)


def log_normaliser(dof: Array, inflation: Array, p: int) -> Array:
    """The log predictive density at its centre, but for det(Ψ)^(-1/2)."""
    return gammaln((dof + 1) / 2) - gammaln((dof + 1 - p) / 2) - p / 2 * np.log(np.pi * inflation)
