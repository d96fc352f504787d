"""Data and resolved priors: all that determines a posterior, with no PyMC in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescov.data.completion import maximise_likelihood
from bayescov.data.gaussians import fixed_means
from bayescov.data.intake import read_means
from bayescov.data.labels import listing
from bayescov.data.record import Record
from bayescov.data.sample import Sample
from bayescov.models.means.base import KnownMean, MeanPrior
from bayescov.models.means.normal import NormalMean
from bayescov.models.priors.base import Prior
from bayescov.models.priors.default import default_prior
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.laws import Target
from bayescov.numerics.matrices import Matrices


@dataclass(frozen=True, eq=False)
class Problem:
    sample: Sample
    prior: Prior
    mean: MeanPrior
    label: str
    far_mode: Array | None

    @classmethod
    def pose(cls, sample: Sample, prior: Prior | None, mean: ArrayLike) -> Self:
        """Check the data and resolve the priors, as the user gave them, against it."""
        if prior is not None and not isinstance(prior, Prior):
            raise TypeError(f"prior must be a prior such as bayescov.Shrinkage(), not {prior!r}.")
        refuse_degenerate(sample)
        given: MeanPrior | None = None
        if isinstance(mean, NormalMean):
            if not sample.has_means:
                raise ValueError("NormalMean needs the sample mean: pass it to from_covariance.")
            given = mean.resolve(sample)
        elif mean is not None:
            known = read_means(mean, sample.layout, "mean")
            sample = replace(sample, known_mean=known if sample.has_means else None)
            sample = maximise_likelihood(sample)
            given = KnownMean(sample.known_mean)
        prior = prior or default_prior(sample, mean is not None)
        prior.check(sample)
        resolved = prior.resolve(sample.scatter)
        means = resolved.mean_prior(sample, given) if sample.has_means else KnownMean(None)
        return cls(sample, resolved, means, repr(prior), means.far_mode(sample, resolved.guess))

    @property
    def record(self) -> Record:
        prior = self.prior.hyperparameters() | {"name": type(self.prior).__name__}
        mean = vars(self.mean) | {"name": type(self.mean).__name__}
        return Record.of(self.sample, self.label, prior=prior, mean=mean, **self.prior.facts())

    def targets(self, means: Array | None = None) -> list[Target] | None:
        """Each group's posterior for the precision, alone or given the means.

        None if only NUTS can sample it.
        """
        if self.far_mode is not None:
            return None
        sample, targets = self.sample, []
        data = self.mean.scatter(sample) if means is None else sample.scatter_about(means)
        for group, own in enumerate(zip(data.factorised, data.dof, strict=True)):
            if (target := self.prior.for_group(group).posterior(*own)) is None:
                return None
            weights = self.mean.log_weights(sample, group) if means is None else ()
            targets.append(replace(target, log_weights=target.log_weights + weights))
        return targets

    def draw_means(self, rng: np.random.Generator, matrices: Sequence[Matrices]) -> Array:
        """(draws, classes, p) means, given each group's precision draws."""
        sample, layout = self.sample, self.sample.layout
        if not self.mean.free:
            return np.tile(fixed_means(layout, sample.known_mean), (matrices[0].shape[0], 1, 1))
        given = (matrices[layout.group_of(k)] for k in range(layout.n_classes))
        return np.stack([self.mean.draw(rng, sample, *own) for own in enumerate(given)], axis=1)


def refuse_degenerate(sample: Sample) -> None:
    """Refuse too few rows, and constant columns."""
    rows, least = int(sample.counts.sum()), len(sample.moments) + 1
    if rows < least:
        raise ValueError(
            f"A covariance needs at least {least} rows here, but there is only {rows}."
        )
    if sample.constant.any():
        names = listing(sample.layout.columns.where(sample.constant))
        raise ValueError(f"Column {names} is constant, so it has no variance to model. Drop it.")
