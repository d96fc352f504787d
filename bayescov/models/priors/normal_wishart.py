"""The conjugate prior on means and precision together."""

from dataclasses import dataclass, replace
from typing import Self

from bayescov.data.intake import read_means
from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.models.means.conjugate import ConjugateMean
from bayescov.models.priors.base import WEAK_COUNT
from bayescov.models.priors.wishart import Wishart
from bayescov.numerics import ArrayLike
from bayescov.tables.arguments import keep_copies, require_above


@dataclass(frozen=True, eq=False, repr=False)
class NormalWishart(Wishart):
    """Ω ~ W(scale, p + b - 1), and each mean μ | Ω ~ N(loc, (count Ω)⁻¹).

    Parameters
    ----------
    b, scale
        As for `Wishart`.
    loc : float, (p,) or (classes, p) array, optional
        The prior mean. By default each class's own sample mean, which leaves the means alone.
    count : float, optional
        How many rows the prior mean is worth; 0.01 by default.
    """

    loc: ArrayLike = None
    count: float | None = None

    def __post_init__(self) -> None:
        require_above(0, b=self.b, count=self.count)
        keep_copies(self, "scale", "loc")

    def resolve(self, data: Scatter) -> Self:
        loc = None if self.loc is None else read_means(self.loc, data.layout, "loc")
        return replace(super().resolve(data), loc=loc)

    def mean_prior(self, sample: Sample, given: MeanPrior | None) -> MeanPrior:
        if given is not None:
            raise ValueError(
                "NormalWishart sets the prior on the means itself. "
                "Leave out mean=, or use prior=Wishart() with it."
            )
        return ConjugateMean(
            sample.means if self.loc is None else self.loc, self.count or WEAK_COUNT
        )
