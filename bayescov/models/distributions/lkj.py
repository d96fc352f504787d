"""The precision of a covariance with LKJ correlations and exponential standard deviations."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import Continuous
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayescov.models.distributions.gaussian import covariance_of, half_log_det
from bayescov.numerics import Array, linalg
from bayescov.numerics.samplers import bartlett


class LKJPrecisionRV(RandomVariable):
    name = "lkj_precision"
    signature = "(),(p)->(p,p)"
    dtype = "float64"
    _print_name = ("LKJPrecision", r"\operatorname{LKJPrecision}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, eta: Array, sd: Array, size: Any) -> Array:
        p, count = sd.shape[-1], int(np.prod(size or ()))
        # The correlations of a W(I, p + 2η - 1) matrix are LKJ(η).
        root = bartlett(rng, p + 2 * eta.item() - 1, p, count)
        root *= (rng.exponential(sd.ravel(), (count, p)) / np.linalg.norm(root, axis=-1))[..., None]
        inverse = linalg.invert_lower(root)
        return (inverse.mT @ inverse).reshape(*(size or ()), p, p)


class LKJPrecision(Continuous):
    rv_op = LKJPrecisionRV()

    @classmethod
    def dist(cls, eta: float, sd: Array, **kwargs: Any) -> TensorVariable:
        return super().dist([np.array(eta, dtype=float), sd], **kwargs)

    def logp(value, eta: Any, sd: Any) -> TensorVariable:
        p, factor = value.type.shape[-1] or sd.type.shape[-1], pt.linalg.cholesky(value)
        log_det = -2 * half_log_det(factor)
        log_sd = pt.log(pt.diagonal(covariance_of(factor), axis1=-2, axis2=-1)) / 2
        half_dof = eta + (p - 1) / 2
        log_multigamma = pt.gammaln(half_dof[..., None] - pt.arange(p) / 2).sum(axis=-1)
        constant = p * pt.gammaln(half_dof) - log_multigamma - p * (p - 1) / 4 * np.log(np.pi)
        correlations = constant + (eta - 1) * (log_det - 2 * log_sd.sum(axis=-1))
        deviations = -(pt.exp(log_sd) / sd + pt.log(sd)).sum(axis=-1)
        jacobian = (p + 1) * log_det - p * (np.log(2) + log_sd.sum(axis=-1))
        return correlations + deviations + jacobian
