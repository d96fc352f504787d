"""Data and resolved priors: all that determines a posterior, with no PyMC in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.data.intake import read_means
from bayescov.data.parameters import Parameters, fixed_means
from bayescov.data.sample import Sample
from bayescov.likelihoods.base import Likelihood
from bayescov.models.means.base import KnownMean, MeanPrior
from bayescov.models.means.normal import NormalMean
from bayescov.models.means.slopes import draw_slopes
from bayescov.models.priors.base import Prior
from bayescov.models.priors.default import default_prior
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.samplers import State, Target
from bayescov.tables.labels import listing
from bayescov.traces.groups import data_checksum
from bayescov.traces.record import Record


@dataclass(frozen=True, eq=False)
class Problem:
    likelihood: Likelihood
    prior: Prior
    mean: MeanPrior
    label: str
    far_mode: Array | None

    @classmethod
    def pose(cls, likelihood: Likelihood, prior: Prior | None, mean: ArrayLike) -> Self:
        """Check the data and resolve the priors, as the user gave them, against it."""
        if prior is not None and not isinstance(prior, Prior):
            raise TypeError(f"prior must be a prior such as bayescov.Shrinkage(), not {prior!r}.")
        if mean is not None and likelihood.layout.is_latent:
            raise ValueError("Under Copula() the cut points stand for the mean. Leave out mean=.")
        refuse_degenerate(likelihood.sample)
        given: MeanPrior | None = None
        if isinstance(mean, NormalMean):
            if not likelihood.has_means:
                raise ValueError("NormalMean needs the sample mean: pass it to from_covariance.")
            given = mean.resolve(likelihood.sample)
        elif mean is not None:
            likelihood = likelihood.with_mean(read_means(mean, likelihood.layout, "mean"))
            given = KnownMean(likelihood.known_mean)
        sample = likelihood.sample
        prior = prior or default_prior(sample, mean is not None)
        prior.check(sample)
        resolved = prior.resolve(sample.scatter)
        means = resolved.mean_prior(sample, given) if sample.has_means else KnownMean(None)
        return cls(likelihood, resolved, means, repr(prior), means.far_mode(sample, resolved.guess))

    @property
    def sample(self) -> Sample:
        return self.likelihood.sample

    @cached_property
    def record(self) -> Record:
        prior = self.prior.hyperparameters() | {"name": type(self.prior).__name__}
        mean = vars(self.mean) | {"name": type(self.mean).__name__}
        fields = self.prior.record_fields() | self.likelihood.record_fields
        fields["checksum"] = data_checksum(self.likelihood)
        return Record.of(self.sample, self.label, prior=prior, mean=mean, **fields)

    def targets(self, means: Array | None = None) -> list[Target] | None:
        """Each pool's posterior for the precision, alone or given the means.

        None if only NUTS can sample it.
        """
        if self.far_mode is not None:
            return None
        sample, targets = self.sample, []
        data = self.mean.scatter(sample) if means is None else sample.scatter_about(means)
        for pool, own in enumerate(zip(data.factorised, data.dof, strict=True)):
            if (target := self.prior.for_pool(pool).posterior(*own)) is None:
                return None
            weights = self.mean.log_weights(sample, pool) if means is None else ()
            targets.append(replace(target, log_weights=target.log_weights + weights))
        return targets

    def draw_mean(self, rng: np.random.Generator, states: Sequence[State]) -> Parameters:
        """Each pool's precision draws, with the means and slopes drawn given them."""
        sample, layout = self.sample, self.sample.layout
        matrices = [state.matrices for state in states]
        if self.mean.free:
            classes = enumerate(zip(sample.counts, sample.means, strict=True))
            drawn = [
                self.mean.draw(rng, k, *own, matrices[layout.pool_of(k)]) for k, own in classes
            ]
            means = np.stack(drawn, axis=1)
        else:
            means = np.tile(fixed_means(layout, sample.known_mean), (matrices[0].shape[0], 1, 1))
        slopes = draw_slopes(rng, sample, matrices)
        return Parameters.from_states(layout, states, means, slopes, sample.regression.centres)


def refuse_degenerate(sample: Sample) -> None:
    """Refuse too few rows, and constant columns."""
    rows, least = round(sample.counts.sum(), 2), len(sample.moments) + 1
    if rows < least:
        raise ValueError(
            f"A covariance needs at least {least} rows here, but there is only {rows:g}."
        )
    if sample.constant.any():
        names = listing(sample.layout.columns.where(sample.constant))
        raise ValueError(f"Column {names} is constant, so it has no variance to model. Drop it.")
