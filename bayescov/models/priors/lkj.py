"""PyMC's customary prior."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayescov.data.scatter import Scatter
from bayescov.models.priors.base import Prior
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Target, WishartSampler
from bayescov.tables.arguments import keep_copies, require_above

MODE_STEPS = 4  # the proposal need only be near: Metropolis corrects it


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
        keep_copies(self, "sd")

    def resolve(self, data: Scatter) -> Self:
        sd = data.layout.columns.vector(
            np.sqrt(data.variances) if self.sd is None else self.sd, "sd"
        )
        require_above(0, sd=sd.min())
        return replace(self, sd=sd)

    def posterior(self, scatter: Matrices, dof: float) -> Target | None:
        """A Wishart with the posterior's mode and mean curvature, times what that leaves out.

        The posterior is W(S⁻¹, rest), times sd^(-power) exp(-sd / its prior mean) for each column.
        """
        p, power = scatter.p, scatter.p + 2 * self.eta - 2
        rest = dof - power - 1
        if rest < p or power < 0 or not scatter.is_definite:
            return None
        total = rest + 2 * power * p / (p + 1)
        inverse_scale = total * self._mode(scatter.covariance, rest, power)
        slope, excess = scatter.covariance - inverse_scale, total - rest
        sampler = WishartSampler(Matrices(covariance=inverse_scale), total)
        return Target(sampler, (partial(self._log_weight, slope, excess, power),), bounded=False)

    def _mode(self, scatter: Array, rest: float, power: float) -> Array:
        """The Σ with rest Σ + ΣDΣ = S, where the diagonal D depends on Σ's own."""
        mode = scatter / (rest + power)
        for _ in range(MODE_STEPS):
            variances = linalg.diagonal(mode)
            units = linalg.outer(np.sqrt((power + np.sqrt(variances) / self.sd) / variances))
            values, vectors = np.linalg.eigh(scatter * units)
            roots = 2 * values / (rest + np.sqrt(rest**2 + 4 * values))
            mode = linalg.symmetrize(vectors * roots @ vectors.T) / units
        return mode

    def _log_weight(self, slope: Array, excess: float, power: float, draws: Matrices) -> Array:
        sd = np.sqrt(linalg.diagonal(draws.covariance))
        wishart = excess * draws.log_det - np.tensordot(draws.precision, slope)
        return wishart / 2 - (power * np.log(sd) + sd / self.sd).sum(axis=-1)

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.distributions.lkj import LKJPrecision
        from bayescov.models.initial_points import add_whitened_precision

        return add_whitened_precision(LKJPrecision.dist(self.eta, self.sd), data)
