"""Scales on which a functional has no limits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices

PROBES = 48


@dataclass(frozen=True, eq=False)
class Link:
    """A scale without limits for each scalar: logit if it has two, log if it is positive."""

    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array) -> Link:
        """From (many, scalars) values at widely different parameters."""
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        bounded = (least >= -1) & (most <= 1)
        return cls(np.select([least >= 0, bounded], [0, -1], -np.inf), np.where(bounded, 1, np.inf))

    def free(self, values: Array) -> Array:
        between = logit((values - self.low) / (self.high - self.low))
        return np.select([self.high == 1, self.low == 0], [between, np.log(values)], values)

    def restore(self, free: Array) -> Array:
        between = self.low + (self.high - self.low) * expit(free)
        return np.select([self.high == 1, self.low == 0], [between, np.exp(free)], free)


def probes(layout: Layout) -> Parameters:
    """Parameters of every size, with weak and strong correlations, to find a functional's range."""
    rng, p = np.random.default_rng(0), len(layout.columns)
    shape = (PROBES, len(layout.pools))
    loadings = rng.standard_normal((*shape, p, 2)) * 10 ** rng.uniform(-2, 2, (*shape, 1, 2))
    units = 10 ** (rng.uniform(-2, 2, (*shape, p)) + rng.uniform(-4, 4, (*shape, 1)))
    covariances = (loadings @ loadings.mT + np.eye(p)) * linalg.outer(units)
    matrices = [Matrices(covariance=one) for one in covariances.swapaxes(0, 1)]
    means = rng.standard_normal((PROBES, layout.n_classes, p))
    slopes = 10 * rng.standard_normal((*shape, len(layout.terms), p))
    return Parameters(
        layout, matrices, means, slopes, np.zeros((layout.n_classes, len(layout.terms)))
    )
