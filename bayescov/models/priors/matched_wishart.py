"""The default for tables too wide for `Shrinkage`."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy  # loads scipy.optimize only if it is used
from scipy.special import multigammaln

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.models.means.conjugate import UniformMean
from bayescov.models.priors.scales import LEAST_STRENGTH
from bayescov.models.priors.wishart import Wishart
from bayescov.numerics import Array, linalg

GREATEST_SHARE = 0.1  # of the rows that the prior may be worth; more would narrow the intervals
GREATEST_SHIFT, SHIFTED_QUANTILE = 0.5, 0.9  # in standard errors, for nine correlations in ten


@dataclass(frozen=True, eq=False, repr=False)
class MatchedWishart(Wishart):
    """A Wishart under which each variance's posterior mean is its unbiased estimate.

    The inverse scale is k = b - 2 times each pool's own variances, so the prior is worth k rows
    of uncorrelated columns. k maximises the marginal likelihood, within limits that keep the
    coverage of variances and correlations. A point estimate is better without them, and sets
    ``for_intervals=False``. ``scale`` has a row for each pool.
    """

    for_intervals: bool = True

    def resolve(self, data: Scatter) -> Self:
        own = linalg.diagonal(data.matrices) / data.dof[:, None]
        variances = np.maximum(own, LEAST_STRENGTH * data.variances)
        scatters = data.matrices / linalg.outer(np.sqrt(variances))
        spectra = np.linalg.eigvalsh(scatters).clip(0)

        def minus_log_evidence(log_k: float) -> float:
            k, p = np.exp(log_k), data.p
            before, after = (p + k + 1) / 2, (p + k + 1 + data.dof) / 2
            gain = multigammaln(after, p) - multigammaln(before, p) + before * p * log_k
            return float(after @ np.log(k + spectra).sum(axis=-1) - gain.sum())

        least, most = LEAST_STRENGTH * spectra.max(), spectra.max() / LEAST_STRENGTH**0.5
        if self.for_intervals:
            most = min(map(_greatest_weight, scatters, data.dof, strict=True))
        bounds = np.log([least, max(most, least)])
        k = np.exp(scipy.optimize.minimize_scalar(minus_log_evidence, bounds=bounds).x)
        return replace(self, b=float(2 + k), scale=1 / (k * variances))

    def for_pool(self, pool: int) -> Wishart:
        return Wishart(self.b, self.scale[pool])

    def guess(self, data: Scatter) -> Array:
        inverse_scales = linalg.diagonal_matrix(1 / self.scale) + data.matrices
        return (data.p + self.b - 1 + data.dof[:, None, None]) * linalg.invert(inverse_scales)

    def mean_prior(self, sample: Sample, given: MeanPrior | None) -> MeanPrior:
        return given or UniformMean.around(sample)

    def _scale_factor(self, data: Scatter) -> Array:
        return data.layout.by_pool(linalg.diagonal_matrix(self.scale**0.5))

    def hyperparameters(self) -> dict[str, Any]:
        return {"b": self.b, "scale": self.scale[0] if len(self.scale) == 1 else self.scale}

    def record_fields(self) -> dict[str, Any]:
        return {"family": "matched"}

    def __repr__(self) -> str:
        return "Wishart matched to the variances"


def _greatest_weight(scatter: Array, dof: float) -> float:
    """k rows move a correlation r by kr/m, and its standard error is (1 - r²)/√m."""
    correlations = scatter[np.tri(len(scatter), k=-1, dtype=bool)] / dof
    r = np.quantile(abs(correlations), SHIFTED_QUANTILE)
    return min(GREATEST_SHARE * dof, GREATEST_SHIFT * np.sqrt(dof) * (1 - r**2) / max(r, 1e-9))
