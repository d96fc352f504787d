"""The conjugate prior on the means."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices


@dataclass(frozen=True, eq=False)
class ConjugateMean(MeanPrior):
    """μ | Ω ~ N(loc, (count Ω)⁻¹); a count of zero is flat."""

    loc: Array
    count: float

    def scatter(self, sample: Sample) -> Scatter:
        if not self.count:
            return sample.scatter
        n = sample.counts
        return sample.scatter_about(self.loc, n * self.count / (n + self.count))

    def log_evidence(self, sample: Sample) -> float | None:
        p = self.loc.shape[-1]
        return -p * np.log1p(sample.counts / self.count).sum() / 2 if self.count else None

    def centres(self, sample: Sample) -> Array:
        """The posterior means, which do not depend on the precision."""
        share = self.count / (sample.counts + self.count)
        return sample.means + share[:, None] * (self.loc - sample.means)

    def draw(self, rng: np.random.Generator, sample: Sample, k: int, given: Matrices) -> Array:
        noise = rng.standard_normal((*given.shape[:-1], 1)) / np.sqrt(sample.counts[k] + self.count)
        spread = linalg.solve_lower(given.factor, noise, transpose=True)
        return self.centres(sample)[k] + spread[..., 0]

    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        from bayescov.models.anchors import add_whitened_mean

        prior = self._distribution(sample.layout.by_class(self.loc), factor)
        precision = (sample.counts + self.count)[:, None, None] * guess
        return add_whitened_mean(prior, self.centres(sample), precision, sample.layout)

    def _distribution(self, loc: Array, factor: Any) -> Any:
        from bayescov.models.distributions.improper import FlatMean
        from bayescov.models.distributions.normal import FactorNormal

        if self.count:
            return FactorNormal.dist(loc, self.count**0.5 * factor)
        return FlatMean.dist(loc)


@dataclass(frozen=True, eq=False)
class UniformMean(ConjugateMean):
    """Flat within ``reach`` of ``loc``, so that it has prior draws.

    Direct samplers take it as flat everywhere, which is the conjugate prior with a count of zero.
    The limits are 100 √n standard errors away, so only a class of two or three rows reaches them.
    """

    reach: Array

    @classmethod
    def around(cls, sample: Sample) -> Self:
        return cls(sample.means, 0, 100 * np.sqrt(sample.variances))

    def _distribution(self, loc: Array, factor: Any) -> Any:
        import pymc as pm

        return pm.Uniform.dist(loc - self.reach, loc + self.reach)
