"""The paper's non-conjugate prior."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayescov.data.record import Box
from bayescov.data.sample import Scatter
from bayescov.models.priors.base import Prior, require_above
from bayescov.models.priors.jeffreys import Jeffreys
from bayescov.models.priors.wishart import Wishart
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.laws import Target, WishartLaw
from bayescov.numerics.matrices import Matrices

SLACK = 100  # how far beyond the posterior's typical eigenvalues the default bound lies


@dataclass(frozen=True, eq=False, repr=False)
class TruncatedGaussian(Prior):
    """Density exp(-‖Ω‖² / 2σ²), in Frobenius norm, on 1/(2Λ) ≤ eigenvalues of Ω < 2Λ.

    With neither ``bound`` nor ``sigma`` it applies to standardised columns, and both are set so
    wide that the data decide. With either, it is taken literally, in the data's units.

    Parameters
    ----------
    bound : float, optional
        Λ, above 1/2. ``TruncatedGaussian(bound=Λ)`` is Gao and Zhou's (2.6).
    sigma : float, optional
        σ; 1 if only ``bound`` is given.
    units : (p,) array, optional
        What to divide the columns by before the prior applies.
    """

    bound: float | None = None
    sigma: float | None = None
    units: ArrayLike = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        require_above(0.5, bound=self.bound)
        require_above(0, sigma=self.sigma)

    def resolve(self, data: Scatter) -> Self:
        adaptive = self.bound is None and self.sigma is None
        default = np.sqrt(data.variances) if adaptive else np.ones(data.p)
        units = data.layout.columns.vector(default if self.units is None else self.units, "units")
        require_above(0, units=units.min())
        prior = replace(self, units=units, sigma=self._sigma)
        if adaptive:
            plain = Jeffreys() if linalg.is_definite(data.matrices) else Wishart().resolve(data)
            typical = plain.guess(data) * linalg.outer(units)
            prior = replace(prior, sigma=float(np.linalg.norm(typical, axis=(1, 2)).max()))
        if self.bound is None:
            modes = np.array([mode for mode, _ in map(prior._mode, data.matrices, data.dof)])
            crowding = 1 + (data.p / max(data.dof.min(), 1)) ** 2  # spreads the small eigenvalues
            prior = replace(prior, bound=float(SLACK * max(modes.max(), crowding / modes.min())))
        return prior

    @property
    def _sigma(self) -> float:
        return self.sigma or 1.0

    @property
    def box(self) -> Box:
        assert self.bound is not None
        return Box(1 / (2 * self.bound), 2 * self.bound, self.units.tolist(), "precision")

    def _mode(self, scatter: Array, dof: float) -> tuple[Array, Array]:
        """Eigenvalues (descending) and eigenvectors of the untruncated posterior's centre."""
        spectrum, vectors = np.linalg.eigh(scatter / linalg.outer(self.units))
        spectrum, total = np.maximum(spectrum, 0), dof + len(scatter) + 1
        root = np.hypot(spectrum, np.sqrt(8 * total) / self._sigma)
        return 2 * total / (spectrum + root), vectors

    def posterior(self, scatter: Array, dof: float) -> Target:
        """A Wishart that absorbs the prior's slope at the centre, times the rest of the prior."""
        mode, vectors = self._mode(scatter, dof)
        centre = linalg.symmetrize(vectors * mode @ vectors.T)
        slope = 2 * centre * linalg.outer(self.units / self._sigma)
        law = WishartLaw(scatter + slope, dof + len(scatter) + 1)
        return Target(law, (partial(self._log_weight, centre),))

    def _log_weight(self, centre: Array, draws: Matrices) -> Array:
        scaled = draws.precision * linalg.outer(self.units)
        offset = (scaled - centre) / self._sigma
        inside = linalg.has_spectrum_in(scaled, self.box.low, self.box.high)
        return np.where(inside, -np.einsum("...ij,...ij->...", offset, offset) / 2, -np.inf)

    def _centres(self, data: Scatter) -> tuple[Array, Array]:
        """Each group's centre, moved to about one posterior deviation inside the bounds."""
        modes, vectors = map(np.array, zip(*map(self._mode, data.matrices, data.dof), strict=True))
        low, high = self.box.low, self.box.high
        margin = np.exp(np.minimum(1 / np.sqrt(data.dof[:, None] + 1), np.log(high / low) / 4))
        return np.clip(modes, low * margin, high / margin), vectors

    def guess(self, data: Scatter) -> Array:
        values, vectors = self._centres(data)
        centres = linalg.symmetrize(vectors * values[:, None] @ vectors.mT)
        return centres / linalg.outer(self.units)

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.anchors import add_anchored
        from bayescov.models.distributions.confined import ConfinedGaussian
        from bayescov.models.transforms import SpectralBox

        box, drop = self.box, data.layout.by_group
        values, vectors = self._centres(data)
        transform = SpectralBox(box, drop(values), drop(vectors), drop(data.dof))
        prior = ConfinedGaussian.dist(self.units, self._sigma, box.low, box.high)
        return add_anchored("precision", prior, drop(self.guess(data)), transform, data.dims)

    def facts(self) -> dict[str, Any]:
        return {"family": "gaussian", "box": self.box}
