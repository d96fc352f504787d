"""The truncated Gaussian on symmetric matrices."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import Continuous
from pytensor.gradient import disconnected_grad
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayescov.models.distributions.gaussian import covariance_of, half_log_det
from bayescov.numerics import Array
from bayescov.numerics.linalg import invert, outer


class TruncatedGaussianRV(RandomVariable):
    name = "truncated_gaussian"
    signature = "(p),(),(),()->(p,p)"
    dtype = "float64"
    _print_name = ("TruncatedGaussian", r"\operatorname{TruncatedGaussian}")

    @classmethod
    def rng_fn(
        cls,
        rng: np.random.Generator,
        units: Array,
        sigma: Array,
        low: Array,
        high: Array,
        size: Any,
    ) -> Array:
        from bayescov.numerics.log_gas import truncated_gaussian

        p, limits = units.shape[-1], ((low / sigma).item(), (high / sigma).item())
        draws = [truncated_gaussian(rng, p, *limits) for _ in np.ndindex(size or ())]
        return sigma.item() * np.reshape(draws, (*(size or ()), p, p)) / outer(units)


class TruncatedGaussianMatrix(Continuous):
    """Density exp(-‖UΩU‖² / 2σ²), up to a constant, where UΩU has eigenvalues in [low, high).

    U is diag(units). The parameters must be fixed, since the constant depends on them.
    """

    rv_op = TruncatedGaussianRV()

    @classmethod
    def dist(cls, units: Array, sigma: float, low: float, high: float, **kwargs: Any) -> Any:
        return super().dist([units, *np.array([sigma, low, high], dtype=float)], **kwargs)

    def logp(value, units: Any, sigma: Any, low: Any, high: Any) -> TensorVariable:
        scaled = value * units[..., :, None] * units[..., None, :]
        return _truncated(-(scaled**2).sum(axis=(-2, -1)) / (2 * sigma**2), scaled, low, high)


class InverseTruncatedGaussianRV(TruncatedGaussianRV):
    name = "inverse_truncated_gaussian"
    _print_name = ("InverseTruncatedGaussian", r"\operatorname{InverseTruncatedGaussian}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, units: Array, *others: Any) -> Array:
        return invert(super().rng_fn(rng, 1 / units, *others))


class InverseTruncatedGaussianMatrix(TruncatedGaussianMatrix):
    """The precision whose covariance is that; ``low * high`` must be 1."""

    rv_op = InverseTruncatedGaussianRV()

    def logp(value, units: Any, sigma: Any, low: Any, high: Any) -> TensorVariable:
        scaled = value * units[..., :, None] * units[..., None, :]
        factor = pt.linalg.cholesky(scaled)
        jacobian = -2 * (value.shape[-1] + 1) * half_log_det(factor)
        square = (covariance_of(factor) ** 2).sum(axis=(-2, -1))
        return _truncated(jacobian - square / (2 * sigma**2), scaled, low, high)


def _truncated(logp: TensorVariable, matrix: TensorVariable, low: Any, high: Any) -> TensorVariable:
    """The transform keeps samplers inside; this makes the density right for any argument."""
    fixed, identity = disconnected_grad(matrix), pt.eye(matrix.shape[-1])
    above = pt.linalg.cholesky(fixed - low[..., None, None] * identity)
    below = pt.linalg.cholesky(high[..., None, None] * identity - fixed)
    return pt.switch(pt.isnan((above + below).sum(axis=(-2, -1))), -np.inf, logp)
