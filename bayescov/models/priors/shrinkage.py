"""The prior that learns how spread out the eigenvalues are."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.models.means.conjugate import UniformMean
from bayescov.models.priors.base import Prior
from bayescov.models.priors.scales import LEAST_STRENGTH
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Target
from bayescov.numerics.shrinkage import Point, ShrinkageSampler
from bayescov.tables.arguments import keep_copies, require_above


@dataclass(frozen=True, eq=False, repr=False)
class Shrinkage(Prior):
    """Σ = DΓΛΓ'D, where the data say how far apart the eigenvalues in Λ lie.

    This is a Bayesian form of Ledoit and Wolf's nonlinear shrinkage, and works at any p/n.

    - Γ is uniform on the rotations.
    - Each log λ_i is drawn from one skewed law with scale τ, the trace's ``spread``. Its density is
      proportional to exp(-x²/2τ²) below zero, and to (1 + x²/18τ²)^(-3/2) from zero to 12. That
      upper tail, of a t with 2 degrees of freedom, lets a few factors stand out.
    - With probability 0.002 (1 - p/m), or 10⁻⁶ if that is more, a log λ_i is an outlier from
      N(0, 4²) instead. Here m is the least degrees of freedom of any matrix: small outliers can be
      seen only with more rows than columns.
    - τ is half-normal with sd 2.
    - The diagonal D holds the columns' scales. Each log d_j, the trace's ``log_scale``, is log sd_j
      plus a N(0, 2²) of its own and one that all share.

    If columns are exactly dependent, the prior is multiplied by exp(-tr(diag(floor) Ω)/2), which
    leaves their combination a billionth of a column's variance rather than none. The prior is so
    wide that, with under 5 degrees of freedom, variances have no reliable posterior mean.

    Parameters
    ----------
    sd : (p,) array, optional
        The prior medians of the scales; by default the data's standard deviations.
    """

    sd: ArrayLike = field(default=None, kw_only=True)
    outlier_prob: Any = field(default=None, init=False)
    floor: ArrayLike = field(default=None, init=False)

    def __post_init__(self) -> None:
        keep_copies(self, "sd")

    def check(self, sample: Sample) -> None:
        if sample.has_dependent_rows:
            raise ValueError(
                "Shrinkage() would conclude that whatever the rows miss has no variance. "
                + describe_dependent_rows(sample)
            )

    def resolve(self, data: Scatter) -> Self:
        given = np.sqrt(data.variances) if self.sd is None else self.sd
        prior = replace(self, sd=data.layout.columns.vector(given, "sd"))
        require_above(0, sd=prior.sd.min())
        spare = 1 - data.p / max(data.dof.min(), 1)
        object.__setattr__(prior, "outlier_prob", float(max(0.002 * spare, 1e-6)))
        # Too few rows make a scatter singular too, but leave the likelihood's integral finite.
        # With empty cells, dependent columns may not show in the scatter.
        if data.is_expected or any(
            linalg.rank(matrix) < min(dof, data.p) or not linalg.diagonal(matrix).all()
            for matrix, dof in zip(data.matrices, data.dof, strict=True)
        ):
            floor = LEAST_STRENGTH * max(data.dof.max(), 1) * data.variances
            object.__setattr__(prior, "floor", floor)
        return prior

    def _floored(self, scatter: Array) -> Array:
        return scatter if self.floor is None else scatter + np.diag(self.floor)

    def posterior(self, scatter: Matrices, dof: float) -> Target:
        return Target(
            ShrinkageSampler(self._floored(scatter.covariance), dof, self.sd, self.outlier_prob)
        )

    def _points(self, data: Scatter) -> list[Point]:
        standardised = self._floored(data.matrices) / linalg.outer(self.sd)
        return list(map(Point.estimate, standardised, data.dof, strict=True))

    def guess(self, data: Scatter) -> Array:
        return np.array([point.precision for point in self._points(data)]) / linalg.outer(self.sd)

    def mean_prior(self, sample: Sample, given: MeanPrior | None) -> MeanPrior:
        # A conjugate prior at the sample mean would count as one more row, and one of zeros: with
        # more columns than rows, that drives the unseen eigenvalues to zero.
        return given or UniformMean.around(sample)

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.distributions.shrinkage import add_shrinkage

        floor = np.zeros(data.p) if self.floor is None else self.floor
        return add_shrinkage(self.sd, self.outlier_prob, floor, self._points(data), data)

    def record_fields(self) -> dict[str, Any]:
        return {"family": "shrinkage"}


def describe_dependent_rows(sample: Sample) -> str:
    data = sample.scatter
    lost = int((data.dof - data.independent_dof).sum())
    rows = int(sample.counts.sum())
    return (
        f"Of the {rows} rows, {lost} are combinations of the others, as when rows repeat, or a "
        "mean, trend or confounds were removed from them. Drop the repeats, leave out mean=, or "
        f"pass Moments.from_covariance(cov, n={rows - lost})."
    )
