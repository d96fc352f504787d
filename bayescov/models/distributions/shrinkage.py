"""The shrinkage prior as three PyMC variables, and coordinates in which NUTS can sample them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import Continuous
from pymc.distributions.transforms import Transform, log
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable
from scipy.special import multigammaln

from bayescov.data.scatter import Scatter
from bayescov.models.distributions.gaussian import FactorNormal
from bayescov.models.initial_points import add_with_initial_point
from bayescov.models.transforms import Affine
from bayescov.numerics import Array, linalg
from bayescov.numerics.shrinkage import Point
from bayescov.numerics.shrinkage_steps import (
    CEILING,
    OUTLIER_SD,
    SCALE_SD,
    SPREAD_SD,
    UPPER_STRETCH,
)

FRAME_DOF = 100  # keeps the matrix behind Γ near orthogonal, which spares NUTS a funnel
PINNED_RANGE = 4  # of the log eigenvalues, beyond which the rows hold Γ near its start


def add_shrinkage(
    sd: Array, outlier_prob: float, floor: Array, points: Sequence[Point], data: Scatter
) -> Any:
    """Add ``spread``, ``log_scale`` and ``precision``, which start at each pool's point."""
    p, dims, dof = data.p, data.layout.pool_dims, data.layout.by_pool(data.dof)
    start = Point._make(data.layout.by_pool(np.array(part)) for part in zip(*points, strict=True))
    spread_prior = pm.HalfNormal.dist(SPREAD_SD)
    spread = add_with_initial_point("spread", spread_prior, np.array(start.spread), log, dims)

    centre = np.log(sd) + start.log_scales
    root = np.linalg.cholesky(np.eye(p) - 1 / (p + 1)) / SCALE_SD
    tightness = np.sqrt(2 * dof + 1)[..., None, None] * np.eye(p)
    scale_prior, whitened = (
        FactorNormal.dist(np.log(sd), root),
        Affine(centre, pt.constant(tightness)),
    )
    log_scale = add_with_initial_point(
        "log_scale", scale_prior, centre, whitened, (*dims, "feature")
    )

    prior = ShrinkagePrecision.dist(log_scale, spread, outlier_prob, floor)
    typical = data.layout.by_pool(data.typical)
    return add_with_initial_point(
        "precision", prior, typical, Spectral(start, centre, dof), data.dims
    )


def _upper_area(upper: Any) -> Any:
    """The integral of (1 + (x / upper)² / 2)^(-3/2) from zero to the ceiling."""
    return CEILING / (1 + (CEILING / upper) ** 2 / 2) ** 0.5


class ShrinkagePrecisionRV(RandomVariable):
    name = "shrinkage_precision"
    signature = "(p),(),(),(p)->(p,p)"
    dtype = "float64"
    _print_name = ("Shrinkage", r"\operatorname{Shrinkage}")

    @classmethod
    def rng_fn(
        cls,
        rng: np.random.Generator,
        log_scale: Array,
        spread: Array,
        outlier_prob: Array,
        floor: Array,
        size: Any,
    ) -> Array:
        batch = size or np.broadcast_shapes(log_scale.shape[:-1], spread.shape)
        shape, spread = (*batch, log_scale.shape[-1]), spread[..., None]
        upper = UPPER_STRETCH * spread
        area = rng.uniform(-np.sqrt(np.pi / 2) * spread, _upper_area(upper), shape)
        above = area / np.sqrt(1 - (area / upper) ** 2 / 2)  # inverts `_upper_area`
        log_values = np.where(area > 0, above, -abs(rng.normal(0, spread, shape)))
        outliers = rng.random(shape) < outlier_prob[..., None]
        log_values = np.where(outliers, rng.normal(0, OUTLIER_SD, shape), log_values)
        vectors = np.linalg.qr(rng.standard_normal((*shape, shape[-1]))).Q
        half = vectors * np.exp(-log_scale[..., None] - log_values[..., None, :] / 2)
        return linalg.symmetrize(half @ half.mT)


class ShrinkagePrecision(Continuous):
    """Ω = (DΓΛΓ'D)⁻¹ given D and the spread. Prior draws and the constant leave out the floor."""

    rv_op = ShrinkagePrecisionRV()

    @classmethod
    def dist(
        cls, log_scale: Any, spread: Any, outlier_prob: float, floor: Array, **kwargs: Any
    ) -> TensorVariable:
        return super().dist([log_scale, spread, np.float64(outlier_prob), floor], **kwargs)

    def logp(value, log_scale: Any, spread: Any, outlier_prob: Any, floor: Any) -> TensorVariable:
        p = value.type.shape[-1] or floor.type.shape[-1]
        x = -pt.log(pt.linalg.eigvalsh(value * linalg.outer(pt.exp(log_scale))))
        spread, upper = spread[..., None], UPPER_STRETCH * spread[..., None]
        above = pt.where(x < CEILING, -1.5 * pt.log1p((x / upper) ** 2 / 2), -1e4)
        bulk = pt.where(x < 0, -((x / spread) ** 2) / 2, above)
        bulk -= pt.log(np.sqrt(np.pi / 2) * spread + _upper_area(upper))
        outlier = pm.logp(pm.Normal.dist(0, OUTLIER_SD), x)
        share = outlier_prob[..., None]
        each = pt.logaddexp(pt.log1p(-share) + bulk, pt.log(share) + outlier)
        penalty = (pt.diagonal(value, axis1=-2, axis2=-1) * floor).sum(axis=-1) / 2
        return each.sum(axis=-1) - _log_volume(x, log_scale, p) - penalty


def _log_volume(log_values: TensorVariable, log_scale: TensorVariable, p: int) -> TensorVariable:
    """log dΩ / (dx dΓ), for unordered x = log λ and uniform Γ (Muirhead 1982, Theorem 3.2.17)."""
    values = pt.exp(-log_values)
    gaps = abs(values[..., :, None] - values[..., None, :]) + pt.eye(p)
    constant = p**2 / 2 * np.log(np.pi) - multigammaln(p / 2, p) - np.log(np.arange(1, p + 1)).sum()
    stretches = (log_values + (p + 1) * log_scale).sum(axis=-1)
    return constant + pt.log(gaps).sum(axis=(-2, -1)) / 2 - stretches


class Spectral(Transform):
    """Onto Ω, from p + 1 rows: the log eigenvalues, then a matrix Z that Gram-Schmidt makes Γ'.

    The density of Ω is infinite where eigenvalues tie, but that of Γ and Λ is smooth. Z has more
    entries than Γ needs, so `log_jac_det` also gives ZZ' a Wishart density, which leaves Γ alone.
    As the scales leave their start, Γ and Λ follow so that Ω changes little: the same shear as in
    the Gibbs sampler. Where Γ is free to roam, that shear would only bend the posterior, so Λ
    follows just the scales' common factor.
    """

    name = "spectral"
    ndim_supp = 2
    target_accept = 0.99  # an angle's width varies with the gap between its two eigenvalues

    def __init__(self, start: Point, log_scale: Array, dof: Array) -> None:
        self.vectors, self.log_scale, self.p = start.vectors, log_scale, log_scale.shape[-1]
        self.step = np.sqrt(2 / (dof + 2))[..., None]
        self.origin = start.log_values / self._stretch(np.array(start.spread))
        self.frame_step = 1 / np.sqrt((dof + FRAME_DOF)[..., None, None] * self.p)
        pinned = np.ptp(start.log_values, axis=-1) > PINNED_RANGE
        self.followed = np.where(pinned[..., None, None], np.eye(self.p), 1 / self.p)

    def _growth(self, log_scale: TensorVariable) -> TensorVariable:
        """A row of the factors by which the columns of Γ' are stretched."""
        return pt.exp((log_scale - self.log_scale)[..., None, :] @ self.followed)

    def _stretch(self, spread: Any) -> Any:
        """The log eigenvalues follow the spread where it is below what the rows can resolve."""
        return (1 + (2 * self.step / spread[..., None]) ** 2) ** -0.5

    def _parts(self, value: TensorVariable, prior: TensorVariable) -> tuple[Any, ...]:
        """Γ', log λ and log D; then the log density of Z, with the Jacobians of the rest."""
        log_scale, spread, *_ = prior.owner.op.dist_params(prior.owner)
        frame, stretch = np.eye(self.p) + self.frame_step * value[..., 1:, :], self._stretch(spread)
        own_lengths = _gram_schmidt(frame)[1]
        vectors, lengths = _gram_schmidt(frame @ self.vectors * self._growth(log_scale))
        shear = lengths - own_lengths
        log_values = (self.origin + self.step * value[..., 0, :] - 2 * shear) * stretch
        wishart = FRAME_DOF * own_lengths - (FRAME_DOF + self.p) * (frame**2).sum(axis=-1) / 2
        jacobians = pt.log(stretch) + shear * np.arange(1 - self.p, self.p, 2)
        return vectors, log_values, log_scale, (wishart + jacobians).sum(axis=-1)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        vectors, log_values, log_scale, _ = self._parts(value, inputs[0])
        half = vectors * pt.exp(-log_values[..., None] / 2 - log_scale[..., None, :])
        return half.mT @ half

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        log_scale, spread, *_ = inputs[0].owner.op.dist_params(inputs[0].owner)
        values, vectors = pt.linalg.eigh(value * linalg.outer(pt.exp(log_scale)))
        shrink = 1 / self._growth(log_scale)
        frame, lengths = _gram_schmidt(vectors[..., ::-1].mT * shrink @ self.vectors.mT)
        frame *= pt.where(pt.diagonal(frame, axis1=-2, axis2=-1) < 0, -1, 1)[..., None]
        first = -pt.log(values[..., ::-1]) / self._stretch(spread) - 2 * lengths - self.origin
        rest = (frame - np.eye(self.p)) / self.frame_step
        return pt.concatenate([(first / self.step)[..., None, :], rest], axis=-2)

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        _, log_values, log_scale, rest = self._parts(value, inputs[0])
        return _log_volume(log_values, log_scale, self.p) + rest


def _gram_schmidt(rows: TensorVariable) -> tuple[TensorVariable, TensorVariable]:
    """Orthonormal rows, and the log of what each was divided by."""
    factor = pt.linalg.cholesky(rows @ rows.mT)
    orthonormal = pt.linalg.solve_triangular(factor, rows, lower=True, b_ndim=2)
    return orthonormal, pt.log(pt.diagonal(factor, axis1=-2, axis2=-1))
