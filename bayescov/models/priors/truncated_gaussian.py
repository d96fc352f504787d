"""The paper's non-conjugate prior."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from bayescov.data.scatter import Scatter
from bayescov.models.priors.base import Prior
from bayescov.models.priors.jeffreys import Jeffreys
from bayescov.models.priors.wishart import Wishart
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.matrices import Matrices, Side
from bayescov.numerics.samplers import Target, WishartSampler
from bayescov.tables.arguments import keep_copies, require_above
from bayescov.traces.record import Box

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
    on : "precision" or "covariance"
        Which matrix has that density; ``"covariance"`` is the paper's section 5.4.
    units : (p,) array, optional
        What to divide the columns by before the prior applies.
    """

    bound: float | None = None
    sigma: float | None = None
    on: Side = "precision"
    units: ArrayLike = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        require_above(0.5, bound=self.bound)
        require_above(0, sigma=self.sigma)
        keep_copies(self, "units")
        if self.on not in ("precision", "covariance"):
            raise ValueError(f"on must be 'precision' or 'covariance', not {self.on!r}.")

    def resolve(self, data: Scatter) -> Self:
        adaptive = self.bound is None and self.sigma is None
        default = np.sqrt(data.variances) if adaptive else np.ones(data.p)
        units = data.layout.columns.vector(default if self.units is None else self.units, "units")
        require_above(0, units=units.min())
        prior = replace(self, units=units, sigma=self._sigma)
        if self.bound is not None:
            return prior
        plain = Wishart().resolve(data) if data.singular.any() else Jeffreys()
        spectra = np.linalg.eigvalsh(plain.guess(data) * linalg.outer(units))
        if adaptive:
            own = spectra if self.on == "precision" else 1 / spectra
            prior = replace(prior, sigma=float(np.linalg.norm(own, axis=-1).max()))
        modes = np.array(
            [mode for mode, _ in map(prior._mode, data.matrices, data.dof, strict=True)]
        )
        modes = np.append(modes[modes < np.inf], spectra)
        crowding = 1 + (data.p / max(data.dof.min(), 1)) ** 2  # spreads the small eigenvalues
        return replace(prior, bound=float(SLACK * max(modes.max(), crowding / modes.min())))

    @property
    def _sigma(self) -> float:
        return self.sigma or 1.0

    @property
    def box(self) -> Box:
        assert self.bound is not None
        return Box(1 / (2 * self.bound), 2 * self.bound, self.units.tolist())

    def _wishart_dof(self, dof: float, p: int) -> float:
        """Of the precision's posterior, if the prior were flat."""
        return dof + (p + 1) * (1 if self.on == "precision" else -1)

    def _mode(self, scatter: Array, dof: float) -> tuple[Array, Array]:
        """Descending eigenvalues, and eigenvectors, of the untruncated posterior's centre Ω."""
        spectrum, vectors = np.linalg.eigh(scatter / linalg.outer(self.units))
        spectrum = np.where(spectrum > 1e-15 * spectrum[-1], spectrum, 0)
        total, sigma = max(self._wishart_dof(dof, len(scatter)), dof / 2, 1), self._sigma
        if self.on == "precision":  # the root of ω (s + 2ω/σ²) = total
            return 2 * total / (spectrum + np.hypot(spectrum, np.sqrt(8 * total) / sigma)), vectors
        unit = sigma * np.sqrt(total / 6)  # and of total / ω + 2 / (ω³σ²) = s
        with np.errstate(divide="ignore"):
            return 0.5 / (unit * np.sinh(np.arcsinh(1.5 * spectrum / (total * unit)) / 3)), vectors

    def posterior(self, scatter: Matrices, dof: float) -> Target | None:
        """A Wishart that absorbs the prior's slope at the centre, times the rest of the prior."""
        mode, vectors = self._mode(scatter.covariance, dof)
        total = self._wishart_dof(dof, scatter.p)
        if total < max(scatter.p, dof / 2) or np.isinf(mode[0]):
            return None
        slope = (mode if self.on == "precision" else -(mode**-3)) / self._sigma**2
        slope = linalg.symmetrize(vectors * slope @ vectors.T)
        sampler = WishartSampler(
            Matrices(covariance=scatter.covariance + 2 * slope * linalg.outer(self.units)), total
        )
        return Target(sampler, (partial(self._log_weight, slope),))

    def _log_weight(self, slope: Array, draws: Matrices) -> Array:
        units = linalg.outer(self.units)
        precision = draws.precision * units
        own = precision if self.on == "precision" else draws.covariance / units
        log = np.tensordot(precision, slope) - np.einsum("...ij,...ij->...", own, own) / (
            2 * self._sigma**2
        )
        return np.where(
            linalg.has_spectrum_in(precision, self.box.low, self.box.high), log, -np.inf
        )

    def _centres(self, data: Scatter) -> tuple[Array, Array]:
        """Each pool's centre, moved to about one posterior deviation inside the bounds."""
        modes, vectors = map(
            np.array, zip(*map(self._mode, data.matrices, data.dof, strict=True), strict=True)
        )
        low, high = self.box.low, self.box.high
        margin = np.exp(np.minimum(1 / np.sqrt(data.dof[:, None] + 1), np.log(high / low) / 4))
        return np.clip(modes, low * margin, high / margin), vectors

    def guess(self, data: Scatter) -> Array:
        values, vectors = self._centres(data)
        centres = linalg.symmetrize(vectors * values[:, None] @ vectors.mT)
        return centres / linalg.outer(self.units)

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.distributions.truncated_gaussian import (
            InverseTruncatedGaussianMatrix,
            TruncatedGaussianMatrix,
        )
        from bayescov.models.initial_points import add_with_initial_point
        from bayescov.models.transforms import SpectralBox

        box, drop = self.box, data.layout.by_pool
        values, vectors = self._centres(data)
        transform = SpectralBox(box, drop(values), drop(vectors), drop(data.dof))
        sampler = (
            TruncatedGaussianMatrix if self.on == "precision" else InverseTruncatedGaussianMatrix
        )
        prior = sampler.dist(self.units, self._sigma, box.low, box.high)
        return add_with_initial_point("precision", prior, drop(data.typical), transform, data.dims)

    def record_fields(self) -> dict[str, Any]:
        return {"family": "gaussian", "box": self.box}
