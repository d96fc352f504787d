"""The conjugate prior."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayescov.data.scatter import Scatter
from bayescov.models.priors.base import Prior
from bayescov.models.priors.scales import best_strength, invert_scale, read_scale
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Target, WishartSampler, wishart_log_normalizer
from bayescov.tables.arguments import keep_copies, require_above


@dataclass(frozen=True, eq=False, repr=False)
class Wishart(Prior):
    """Ω ~ W(scale, p + b - 1), with density det(Ω)^((b-2)/2) exp(-tr(scale⁻¹ Ω)/2).

    Parameters
    ----------
    b : float
        Any positive number. Each variance has an inverse gamma prior with shape b/2.
    scale : float, (p,) or (p, p) array, optional
        A multiple of the identity, a diagonal or a matrix, in the data's units; ``scale=1`` is
        Gao and Zhou's (2.5). By default its inverse is c times the columns' variances, with c
        chosen by marginal likelihood.
    """

    b: float = 3
    scale: ArrayLike = None

    def __post_init__(self) -> None:
        require_above(0, b=self.b)
        keep_copies(self, "scale")

    def resolve(self, data: Scatter) -> Self:
        if self.scale is not None:
            return replace(self, scale=read_scale(self.scale, data.layout.columns))
        strength = best_strength(np.linalg.eigvalsh(data.standardised), data.dof, self.b)
        return replace(self, scale=1 / (strength * data.variances))

    @property
    def inverse_scale(self) -> Array:
        return invert_scale(self.scale)

    def _sampler(self, scatter: Array, dof: float) -> WishartSampler:
        inverse_scale, dof = wishart_update(self.inverse_scale, self.b, len(scatter), scatter, dof)
        return WishartSampler(Matrices(covariance=inverse_scale), dof)

    def posterior(self, scatter: Matrices, dof: float) -> Target:
        return Target(self._sampler(scatter.covariance, dof))

    def log_evidence(self, scatter: Array, dof: float) -> float:
        posterior = wishart_log_normalizer(self.inverse_scale + scatter, self.b + dof)
        return float(posterior - wishart_log_normalizer(self.inverse_scale, self.b))

    def guess(self, data: Scatter) -> Array:
        return np.array(
            [sampler.mean for sampler in map(self._sampler, data.matrices, data.dof, strict=True)]
        )

    def _scale_factor(self, data: Scatter) -> Array:
        return np.diag(self.scale**0.5) if self.scale.ndim == 1 else linalg.cholesky(self.scale)

    def add_precision(self, data: Scatter) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        from bayescov.models.initial_points import add_whitened_precision

        prior = pm.Wishart.dist(
            nu=pt.constant(data.p + self.b - 1, dtype="float64"),  # PyMC would truncate a float
            scale_chol=self._scale_factor(data),
        )
        return add_whitened_precision(prior, data)

    def record_fields(self) -> dict[str, Any]:
        return {"family": "conjugate"}


def wishart_update(
    inverse_scale: Array, b: float, p: int, scatter: Array, dof: Any
) -> tuple[Array, Any]:
    """The inverse scale and degrees of freedom of the posterior under W(scale, p + b - 1)."""
    return inverse_scale + scatter, p + b - 1 + dof
