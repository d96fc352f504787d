"""The reference prior."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.models.means.conjugate import ConjugateMean
from bayescov.models.priors.base import Prior
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Target, WishartSampler
from bayescov.tables.labels import listing

LATENT_ROWS = 8  # effective rows a column, under the copula


@dataclass(frozen=True, repr=False)
class Jeffreys(Prior):
    """Density det(Ω)^(-(p+1)/2), flat in the mean: the Wishart's improper limit.

    It leaves the data alone, but needs more rows than columns and has no prior draws.
    """

    def check(self, sample: Sample) -> None:
        if sample.layout.is_latent:
            # Its infinite mass at singular matrices is out of reach only if the rows say much.
            rows = sample.scatter.dof.min() * sample.least_share
            if rows < LATENT_ROWS * len(sample.layout.columns):
                _refuse("so few ordinal rows do not rule out dependent latent columns")
        if not (missing := sample.missingness):
            return
        names = sample.layout.columns.names
        unseen = np.argwhere(np.triu(missing.unseen_pairs.any(axis=0)))
        if pairs := [(names[i], names[j]) for i, j in unseen]:
            _refuse(f"the columns {listing(pairs)} are never observed together")
        if not missing.has_estimate:
            _refuse("the cells that are not empty are too few, or their columns are dependent")

    def resolve(self, data: Scatter) -> Self:
        if (improper := data.singular | (data.dof <= data.p - 1)).any():
            classes = None if data.layout.pooled else data.layout.classes
            where = f" in class {listing(classes.where(improper))}" if classes else ""
            cause = "too few rows" if data.dof.min() < data.p else "dependent columns"
            _refuse(f"the data have {cause}{where}")
        return self

    def posterior(self, scatter: Matrices, dof: float) -> Target:
        return Target(WishartSampler(scatter, dof))

    def guess(self, data: Scatter) -> Array:
        return data.dof[:, None, None] * np.array([one.precision for one in data.factorised])

    def mean_prior(self, sample: Sample, given: MeanPrior | None) -> MeanPrior:
        return given or ConjugateMean(sample.means, count=0)

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.distributions.improper import JeffreysPrecision
        from bayescov.models.initial_points import add_whitened_precision

        return add_whitened_precision(JeffreysPrecision.dist(data.typical[0]), data)

    def record_fields(self) -> dict[str, Any]:
        return {"family": "jeffreys"}


def _refuse(cause: str) -> NoReturn:
    raise ValueError(
        f"The posterior under Jeffreys() is improper: {cause}. "
        "Use Shrinkage(), which adapts to them."
    )
