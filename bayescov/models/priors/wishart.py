"""The conjugate prior."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.optimize import brentq

from bayescov.data.labels import Labels
from bayescov.data.sample import Scatter
from bayescov.models.priors.base import Prior, require_above
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.laws import Target, WishartLaw

LEAST_STRENGTH = 1e-9  # of the largest eigenvalue, so that draws can be inverted to seven digits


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

    def resolve(self, data: Scatter) -> Self:
        if self.scale is not None:
            return replace(self, scale=read_scale(self.scale, data.layout.columns))
        spectra = np.linalg.eigvalsh(data.matrices / linalg.outer(np.sqrt(data.variances)))
        return replace(self, scale=1 / (best_strength(spectra, data.dof, self.b) * data.variances))

    @property
    def inverse_scale(self) -> Array:
        return invert_scale(self.scale)

    def _law(self, scatter: Array, dof: float) -> WishartLaw:
        return WishartLaw(self.inverse_scale + scatter, len(scatter) + self.b - 1 + dof)

    def posterior(self, scatter: Array, dof: float) -> Target:
        return Target(self._law(scatter, dof))

    def guess(self, data: Scatter) -> Array:
        return np.array([law.mean for law in map(self._law, data.matrices, data.dof)])

    def add_precision(self, data: Scatter) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        from bayescov.models.anchors import add_whitened_precision

        prior = pm.Wishart.dist(
            nu=pt.constant(data.p + self.b - 1, dtype="float64"),  # PyMC would truncate a float
            scale_chol=linalg.inverse_factor(self.inverse_scale),
        )
        return add_whitened_precision(prior, self.guess(data), data)

    def facts(self) -> dict[str, Any]:
        return {"family": "conjugate"}


def read_scale(scale: ArrayLike, columns: Labels) -> Array:
    """A user's scale as a positive diagonal or a positive definite matrix, in column order."""
    if np.isscalar(scale):
        scale = np.full(len(columns), scale)
    aligned = (columns.vector if np.ndim(scale) < 2 else columns.matrix)(scale, "scale")
    if not ((aligned > 0).all() if aligned.ndim == 1 else linalg.is_definite(aligned)):
        raise ValueError("scale must be positive definite.")
    return aligned


def invert_scale(scale: Array) -> Array:
    return np.diag(1 / scale) if scale.ndim == 1 else linalg.invert(scale)


def best_strength(spectra: Array, dof: Array, b: float) -> float:
    """The c at which W(I/c, p + b - 1) gives scatters with these eigenvalues most evidence."""
    prior_dof = spectra.shape[-1] + b - 1
    spectra = np.maximum(spectra, 0)

    def slope(log_c: float) -> float:
        shares = (1 / (1 + spectra * np.exp(-log_c))).sum(axis=-1)
        return float(prior_dof * spectra.size - (prior_dof + dof) @ shares)

    # The slope only falls, and is negative once c outweighs the data this much.
    top = max(spectra.max(), 1.0)
    low, high = np.log(LEAST_STRENGTH * top), np.log(top * (1 + prior_dof) * len(dof))
    return float(np.exp(low if slope(low) <= 0 else brentq(slope, low, high, xtol=1e-13)))
