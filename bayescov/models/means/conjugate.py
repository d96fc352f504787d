"""The conjugate prior on the means."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices

FLAT_REACH = 100  # of a uniform prior, in standard deviations of one row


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

    def as_rows(self, sample: Sample) -> tuple[Array, float]:
        return self.loc, self.count

    def centres(self, sample: Sample) -> Array:
        """The posterior means, which do not depend on the precision."""
        return self._centre(self.loc, sample.counts[:, None], sample.means)

    def _centre(self, loc: Array, n: Any, average: Array) -> Array:
        return average + self.count / (n + self.count) * (loc - average)

    def draw(
        self, rng: np.random.Generator, k: int, n: float, average: Array, given: Matrices
    ) -> Array:
        noise = rng.standard_normal((*given.shape[:-1], 1)) / np.sqrt(n + self.count)
        spread = linalg.solve_lower(given.factor, noise, transpose=True)
        return self._centre(self.loc[k], n, average) + spread[..., 0]

    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        from bayescov.models.initial_points import add_whitened_mean

        prior = self._distribution(sample.layout.by_class(self.loc), factor)
        precision = (sample.counts + self.count)[:, None, None] * guess
        return add_whitened_mean(prior, self.centres(sample), precision, sample.layout)

    def _distribution(self, loc: Array, factor: Any) -> Any:
        from bayescov.models.distributions.gaussian import FactorNormal
        from bayescov.models.distributions.improper import FlatMean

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
        return cls(sample.means, 0, FLAT_REACH * np.sqrt(sample.variances))

    def _distribution(self, loc: Array, factor: Any) -> Any:
        import pymc as pm

        return pm.Uniform.dist(loc - self.reach, loc + self.reach)
