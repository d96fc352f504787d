"""From training rows and a conjugate prior to a posterior, and back to a model's arguments."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bayescov.data.intake import read_means
from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.sample import Sample
from bayescov.estimators.classifiers.conjugate import Hyperparameters, NormalWishartPosterior
from bayescov.estimators.classifiers.subspace import Subspace
from bayescov.estimators.classifiers.training import Training
from bayescov.estimators.classifiers.tuning import tune, tuning_unit
from bayescov.models.priors.base import WEAK_COUNT, Prior
from bayescov.models.priors.jeffreys import Jeffreys
from bayescov.models.priors.normal_wishart import NormalWishart
from bayescov.models.priors.scales import best_strength, read_scale
from bayescov.models.priors.wishart import Wishart
from bayescov.numerics import Array, linalg
from bayescov.tables.labels import Labels


@dataclass(frozen=True, eq=False)
class ConjugateFit:
    """A posterior in a subspace of the columns that vary. It keeps statistics, not rows."""

    columns: Labels
    varies: NDArray[np.bool_]
    varies_within: NDArray[np.bool_]  # of the columns that vary at all
    space: Subspace
    sample: Sample
    prior: Hyperparameters
    posterior: NormalWishartPosterior

    def project(self, rows: Array) -> tuple[Array, Array]:
        return self.space.project(rows if self.varies.all() else rows[:, self.varies])

    def moments(self) -> dict[int | str, Moments]:
        columns = Labels.of(self.columns.where(self.varies))
        # Rounding in the basis must not pass for spread in a column that has none.
        spread, space = np.outer(self.varies_within, self.varies_within), self.space
        parts = (
            Moments(
                part.n, space.lift_points(mean), space.lift_matrix(part.scatter) * spread, columns
            )
            for part, mean in zip(self.sample.moments, self.sample.means, strict=True)
        )
        return dict(zip(self.sample.layout.classes or (), parts, strict=True))

    def model_prior(self) -> Prior:
        prior = self.prior
        if not prior.count:
            return Jeffreys()
        diagonal = prior.strength * self.space.unit**2
        if (rest := prior.beyond_ridge(prior.mean.scatter(self.sample))).any():
            scale = linalg.invert(np.diag(diagonal) + self.space.lift_matrix(rest))
        else:
            scale = 1 / diagonal
        return NormalWishart(prior.b, scale, self.space.lift_points(prior.loc), prior.count)


def fit_conjugate(data: Training, layout: Layout, prior: Prior | None) -> ConjugateFit:
    data.refuse_all_constant()
    varies = data.spread > 0
    varies_within = data.within[varies] > 0
    data, p = data.without_constants(), int(varies.sum())
    loc, inverse_scale = _read_given(prior, layout, varies)
    if prior is None:
        space = Subspace.spanning(data, tuning_unit(data), loc)
    elif inverse_scale is not None and inverse_scale.ndim == 2:
        space = Subspace(data.grand_mean, data.spread)
    else:
        unit = data.spread if inverse_scale is None else np.sqrt(inverse_scale)
        space = Subspace.spanning(data, unit, loc)
    data = space.reduce(data)
    sample = data.summarise(layout)

    if prior is None:
        resolved = tune(sample, data, p)
    elif isinstance(prior, Wishart):
        centres = space.project(loc)[0] if len(loc) else sample.means
        count = getattr(prior, "count", None) or WEAK_COUNT
        resolved = Hyperparameters(prior.b, centres, count, strength=1)
        if inverse_scale is None:
            resolved = replace(resolved, strength=_strength_by_evidence(sample, p, prior.b))
        elif inverse_scale.ndim == 2:
            resolved = replace(resolved, strength=0, dense=inverse_scale / linalg.outer(space.unit))
    else:
        prior.resolve(sample.scatter)  # refuses an improper posterior
        resolved = Hyperparameters(1 - p, sample.means)
    posterior = NormalWishartPosterior.of(sample, resolved, p)
    return ConjugateFit(layout.columns, varies, varies_within, space, sample, resolved, posterior)


def _read_given(
    prior: Prior | None, layout: Layout, varies: NDArray[np.bool_]
) -> tuple[Array, Array | None]:
    """A prior's ``loc`` (no rows if it has none) and inverse ``scale``, on the varying columns."""
    loc = np.empty((0, len(varies)))
    if isinstance(prior, NormalWishart) and prior.loc is not None:
        loc = read_means(prior.loc, layout, "loc")
    if not isinstance(prior, Wishart) or prior.scale is None:
        return loc[:, varies], None
    scale = read_scale(prior.scale, layout.columns)
    # The prior's marginal on some columns has the same b and a block of the inverse scale.
    inverse = 1 / scale[varies] if scale.ndim == 1 else linalg.invert(scale)[np.ix_(varies, varies)]
    return loc[:, varies], inverse


def _strength_by_evidence(sample: Sample, p: int, b: float) -> float:
    data = sample.scatter
    spectra = np.pad(np.linalg.eigvalsh(data.matrices), [(0, 0), (p - data.p, 0)])
    return best_strength(spectra, data.dof, b)
