"""PyMC's customary prior."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayescov.data.arguments import require_above
from bayescov.data.scatter import Scatter
from bayescov.models.priors.base import Prior
from bayescov.numerics import ArrayLike


@dataclass(frozen=True, eq=False, repr=False)
class LKJ(Prior):
    """Correlations with density det(R)^(eta - 1), and independent exponential deviations.

    Parameters
    ----------
    eta : float
        1 is uniform over correlation matrices; more favours weak correlations.
    sd : (p,) array, optional
        The prior means of the standard deviations; by default the data's own.
    """

    eta: float = 2
    sd: ArrayLike = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        require_above(0, eta=self.eta)

    def resolve(self, data: Scatter) -> Self:
        sd = data.layout.columns.vector(
            np.sqrt(data.variances) if self.sd is None else self.sd, "sd"
        )
        require_above(0, sd=sd.min())
        return replace(self, sd=sd)

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.anchors import add_whitened_precision
        from bayescov.models.distributions.lkj import LKJPrecision

        return add_whitened_precision(LKJPrecision.dist(self.eta, self.sd), data)
