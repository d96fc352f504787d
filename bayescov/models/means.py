"""Priors on the means. Each integrates out, so one precision sampler serves them all."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from bayescov.data.intake import read_means
from bayescov.data.labels import listing
from bayescov.data.sample import Sample, Scatter
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.laws import LogWeight
from bayescov.numerics.matrices import Matrices

type Guess = Callable[[Scatter], Array]


class MeanPrior(ABC):
    """A prior on the (classes, p) means."""

    free: ClassVar[bool] = True  # whether the posterior has a `mu`

    @abstractmethod
    def scatter(self, sample: Sample) -> Scatter:
        """The likelihood of the precision with the means integrated out, up to `log_weights`."""

    def log_weights(self, sample: Sample, group: int) -> tuple[LogWeight, ...]:
        return ()

    def log_evidence(self, sample: Sample) -> float | None:
        """The constant that `scatter` leaves out of the likelihood, if it is one."""
        return None

    def far_mode(self, sample: Sample, guess: Guess) -> Array | None:
        """Where the means lie, if the posterior has a mode that `scatter` knows nothing of."""
        return None

    def draw(self, rng: np.random.Generator, sample: Sample, k: int, given: Matrices) -> Array:
        """Posterior draws of class k's mean, one for each given precision."""
        raise NotImplementedError

    @abstractmethod
    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        """The means in the current PyMC model, given the precision's Cholesky ``factor``."""


@dataclass(frozen=True, eq=False)
class KnownMean(MeanPrior):
    """Fixed means; ``loc`` is None where the data give no sample mean to set against them."""

    loc: Array | None
    free = False

    def log_evidence(self, sample: Sample) -> float:
        return 0.0

    def scatter(self, sample: Sample) -> Scatter:
        return sample.scatter

    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        return None if self.loc is None else sample.layout.by_class(self.loc)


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

    def _centres(self, sample: Sample) -> Array:
        share = self.count / (sample.counts + self.count)
        return sample.means + share[:, None] * (self.loc - sample.means)

    def draw(self, rng: np.random.Generator, sample: Sample, k: int, given: Matrices) -> Array:
        noise = rng.standard_normal((*given.shape[:-1], 1)) / np.sqrt(sample.counts[k] + self.count)
        spread = linalg.solve_lower(given.factor, noise, transpose=True)
        return self._centres(sample)[k] + spread[..., 0]

    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        from bayescov.models.anchors import add_whitened_mean
        from bayescov.models.distributions.improper import FlatMean
        from bayescov.models.distributions.normal import FactorNormal

        loc = sample.layout.by_class(self.loc)
        prior = (
            FactorNormal.dist(loc, self.count**0.5 * factor) if self.count else FlatMean.dist(loc)
        )
        precision = (sample.counts + self.count)[:, None, None] * guess
        return add_whitened_mean(prior, self._centres(sample), precision, sample.layout)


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

    def _conditional(self, sample: Sample, k: int, precision: Array) -> tuple[Array, Array]:
        """The factor F of class k's posterior precision, and F' times the pull off its mean."""
        weight = self.sigma[k] ** -2.0
        factor = np.linalg.cholesky(sample.counts[k] * precision + np.diag(weight))
        pull = weight * (self.loc[k] - sample.means[k])
        return factor, linalg.solve_lower(factor, pull[:, None])

    def _log_weight(self, sample: Sample, k: int, draws: Matrices) -> Array:
        """log N(sample mean; loc, Σ/n + diag σ²), up to a constant."""
        factor, pull = self._conditional(sample, k, draws.precision)
        offset = sample.counts[k] * (self.loc[k] - sample.means[k])
        push = linalg.solve_lower(factor, draws.precision @ offset[:, None])
        return -(draws.log_det + linalg.log_det(factor) + (pull * push).sum(axis=(-2, -1))) / 2

    def log_weights(self, sample: Sample, group: int) -> tuple[LogWeight, ...]:
        return tuple(partial(self._log_weight, sample, k) for k in sample.layout.groups[group])

    def draw(self, rng: np.random.Generator, sample: Sample, k: int, given: Matrices) -> Array:
        factor, pull = self._conditional(sample, k, given.precision)
        offset = linalg.solve_lower(factor, pull + rng.standard_normal(pull.shape), transpose=True)
        return sample.means[k] + offset[..., 0]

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
                self._conditional(sample, k, precision[sample.layout.group_of(k)])
                for k in range(len(means))
            ]
            offsets = [linalg.solve_lower(*step, transpose=True)[:, 0] for step in steps]
            means = sample.means + offsets
        return means, score

    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        import pymc as pm

        from bayescov.models.anchors import add_whitened_mean

        prior = pm.Normal.dist(*map(sample.layout.by_class, (self.loc, self.sigma)))
        precision = sample.counts[:, None, None] * guess + linalg.diagonal_matrix(self.sigma**-2.0)
        pull = np.linalg.solve(precision, ((self.loc - sample.means) / self.sigma**2)[..., None])
        return add_whitened_mean(prior, sample.means + pull[..., 0], precision, sample.layout)
