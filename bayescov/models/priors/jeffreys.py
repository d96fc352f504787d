"""The reference prior."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayescov.data.labels import listing
from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.models.means.conjugate import ConjugateMean
from bayescov.models.priors.base import Prior
from bayescov.numerics import Array
from bayescov.numerics.laws import Target, WishartLaw
from bayescov.numerics.matrices import Matrices


@dataclass(frozen=True, repr=False)
class Jeffreys(Prior):
    """Density det(Ω)^(-(p+1)/2), flat in the mean: the Wishart's improper limit.

    It leaves the data alone, but needs more rows than columns and has no prior draws.
    """

    def resolve(self, data: Scatter) -> Self:
        if data.singular.any():
            classes = None if data.layout.pooled else data.layout.classes
            where = f" in class {listing(classes.where(data.singular))}" if classes else ""
            cause = "too few rows" if data.dof.min() < data.p else "dependent columns"
            raise ValueError(
                f"The posterior under Jeffreys() is improper: the data have {cause}{where}. "
                "Use Shrinkage(), which adapts to them."
            )
        return self

    def posterior(self, scatter: Matrices, dof: float) -> Target:
        return Target(WishartLaw(scatter, dof))

    def guess(self, data: Scatter) -> Array:
        return data.dof[:, None, None] * np.array([one.precision for one in data.factorised])

    def mean_prior(self, sample: Sample, given: MeanPrior | None) -> MeanPrior:
        return given or ConjugateMean(sample.means, count=0)

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.anchors import add_whitened_precision
        from bayescov.models.distributions.improper import JeffreysPrecision

        return add_whitened_precision(JeffreysPrecision.dist(data.typical[0]), data)

    def facts(self) -> dict[str, Any]:
        return {"family": "jeffreys"}
