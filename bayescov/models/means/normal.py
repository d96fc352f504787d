"""A prior on the means that is independent of the precision."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayescov.data.intake import read_means
from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import Guess, MeanPrior
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import LogWeight
from bayescov.tables.arguments import keep_copies
from bayescov.tables.labels import listing


@dataclass(frozen=True, eq=False)
class NormalMean(MeanPrior):
    """Each mean ~ N(loc, sigma²), independent of the precision, in the data's units.

    The defaults are the prior of Gao and Zhou's Theorems 4.2 and 4.4, and suit standardised data.

    Parameters
    ----------
    loc, sigma : float, (p,) or (classes, p) array
    """

    loc: ArrayLike = 0
    sigma: ArrayLike = 1
    is_conjugate = False

    def __post_init__(self) -> None:
        keep_copies(self, "loc", "sigma")

    def resolve(self, sample: Sample) -> Self:
        loc = read_means(self.loc, sample.layout, "loc")
        sigma = read_means(self.sigma, sample.layout, "sigma")
        if (sigma <= 0).any():
            raise ValueError("sigma must be positive.")
        spread = np.sqrt(sigma**2 + sample.variances / sample.counts[:, None])
        if far := sample.layout.columns.where((abs(sample.means - loc) > 6 * spread).any(axis=0)):
            warnings.warn(
                f"The mean of column {listing(far)} is far outside NormalMean's prior, which then "
                "distorts the covariance. Standardise the columns, or set loc and sigma.",
                stacklevel=4,
            )
        return replace(self, loc=loc, sigma=sigma)

    def scatter(self, sample: Sample) -> Scatter:
        return sample.scatter

    def _conditional(
        self, k: int, n: float, average: Array, precision: Array
    ) -> tuple[Array, Array]:
        """Given n rows' average, class k's mean is N(average + F⁻ᵀu, (FF')⁻¹). Returns F and u."""
        weight = self.sigma[k] ** -2.0
        factor = np.linalg.cholesky(n * precision + np.diag(weight))
        return factor, linalg.solve_lower(factor, (weight * (self.loc[k] - average))[:, None])

    def _log_weight(self, sample: Sample, k: int, draws: Matrices) -> Array:
        """log N(sample mean; loc, Σ/n + diag σ²), up to a constant."""
        factor, pull = self._conditional(k, sample.counts[k], sample.means[k], draws.precision)
        offset = sample.counts[k] * (self.loc[k] - sample.means[k])
        push = linalg.solve_lower(factor, draws.precision @ offset[:, None])
        return -(draws.log_det + linalg.log_det(factor) + (pull * push).sum(axis=(-2, -1))) / 2

    def log_weights(self, sample: Sample, pool: int) -> tuple[LogWeight, ...]:
        return tuple(partial(self._log_weight, sample, k) for k in sample.layout.pools[pool])

    def draw(
        self, rng: np.random.Generator, k: int, n: float, average: Array, given: Matrices
    ) -> Array:
        factor, pull = self._conditional(k, n, average, given.precision)
        offset = linalg.solve_lower(factor, pull + rng.standard_normal(pull.shape), transpose=True)
        return average + offset[..., 0]

    def far_mode(self, sample: Sample, guess: Guess) -> Array | None:
        # A conflict can be explained in two ways: an unlikely mean, or a wide covariance.
        (near, near_score), (far, far_score) = (
            self._climb(sample, guess, start) for start in (sample.means, self.loc)
        )
        noise = np.sqrt(sample.variances / sample.counts[:, None])
        if (abs(far - sample.means) < 3 * noise).all() or (abs(far - near) < noise).all():
            return far if (abs(far - sample.means) > 10 * noise).any() else None
        if abs(far_score - near_score) < 15:
            warnings.warn(
                "NormalMean conflicts with the data so that the posterior has two modes, and "
                "samplers will find only one. Set loc and sigma to suit the data.",
                stacklevel=5,
            )
        return far if far_score > near_score else None

    def _climb(self, sample: Sample, guess: Guess, means: Array) -> tuple[Array, float]:
        """Alternate between the best precision and the best means; return these and their score."""
        score = -np.inf
        for _ in range(200):
            data = sample.scatter_about(means)
            precision = guess(data)
            fit = data.dof @ np.linalg.slogdet(precision)[1] - (precision * data.matrices).sum()
            last, score = score, (fit - (((means - self.loc) / self.sigma) ** 2).sum()) / 2
            if abs(score - last) < 1e-3:
                break
            steps = [
                self._conditional(
                    k, sample.counts[k], sample.means[k], precision[sample.layout.pool_of(k)]
                )
                for k in range(len(means))
            ]
            offsets = [linalg.solve_lower(*step, transpose=True)[:, 0] for step in steps]
            means = sample.means + offsets
        return means, score

    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        import pymc as pm

        from bayescov.models.initial_points import add_whitened_mean

        prior = pm.Normal.dist(*map(sample.layout.by_class, (self.loc, self.sigma)))
        precision = sample.counts[:, None, None] * guess + linalg.diagonal_matrix(self.sigma**-2.0)
        pull = np.linalg.solve(precision, ((self.loc - sample.means) / self.sigma**2)[..., None])
        return add_whitened_mean(prior, sample.means + pull[..., 0], precision, sample.layout)
