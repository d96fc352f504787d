"""The multivariate t likelihood, given the Cholesky factor of the inverse of its covariance."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.distributions.transforms import Interval
from pytensor.tensor import TensorVariable

from bayescov.data.layout import Layout
from bayescov.data.sample import Tails
from bayescov.models.distributions.gaussian import (
    FactorNormalRV,
    incomplete_row_terms,
    row_terms,
)
from bayescov.models.initial_points import add_with_initial_point
from bayescov.models.pymc_internals import (
    implicit_size_from_params,
    normalize_rng_param,
    normalize_size_param,
)
from bayescov.numerics.student import NU_RATE


class FactorStudentRV(SymbolicRandomVariable):
    name = "factor_student"
    extended_signature = "[rng],[size],(p),(p,p),(),()->[rng],(p)"
    _print_name = ("FactorStudentT", r"\operatorname{FactorStudentT}")

    @classmethod
    def rv_op(cls, *parameters: Any, size: Any = None, rng: Any = None) -> TensorVariable:
        loc, factor, weight, nu = parameters = tuple(map(pt.as_tensor, parameters))
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        implicit = implicit_size_from_params(*parameters, ndims_params=cls.ndims_params)
        batch = implicit if rv_size_is_none(size) else size
        next_rng, squares = pt.random.gamma(
            nu / 2, scale=2, size=batch, rng=rng, return_next_rng=True
        )
        last_rng, noise = FactorNormalRV.rv_op(
            0 * loc, factor, weight, size=batch, rng=next_rng
        ).owner.outputs
        draws = loc + noise * pt.sqrt((nu - 2) / squares)[..., None]
        inputs = [rng, size, *parameters]
        return cls(inputs=inputs, outputs=[last_rng, draws])(*inputs)


class FactorStudentT(Continuous):
    """A t with the covariance (factor factor')⁻¹, and its log density multiplied by ``weight``."""

    rv_type = FactorStudentRV
    rv_op = FactorStudentRV.rv_op

    @classmethod
    def dist(cls, loc: Any, factor: Any, weight: Any, nu: Any, **kwargs: Any) -> TensorVariable:
        return super().dist([loc, factor, weight, nu], **kwargs)

    def support_point(rv, size: Any, loc: Any, *_: Any) -> TensorVariable:
        return pt.broadcast_to(loc, rv.shape)

    def logp(value, loc: Any, factor: Any, weight: Any, nu: Any) -> TensorVariable:
        return weight * _student_logp(nu, *row_terms(value, loc, factor))


class IncompleteStudentRV(FactorStudentRV):
    name = "incomplete_student"


class IncompleteStudentT(FactorStudentT):
    """The same for (n, p) rows, with any NaN cells integrated out."""

    rv_type = IncompleteStudentRV
    rv_op = IncompleteStudentRV.rv_op

    def logp(value, loc: Any, factor: Any, weight: Any, nu: Any) -> TensorVariable:
        return weight * _student_logp(nu, *incomplete_row_terms(value, loc, factor))


def _student_logp(nu: Any, squares: Any, half_log_det: Any, size: Any) -> TensorVariable:
    constant = (
        pt.gammaln((nu + size) / 2) - pt.gammaln(nu / 2) - size / 2 * pt.log(np.pi * (nu - 2))
    )
    return constant + half_log_det - (nu + size) / 2 * pt.log1p(squares / (nu - 2))


def add_nu(tails: Tails, layout: Layout) -> TensorVariable:
    """Each pool's degrees of freedom in the current model: ``nu``, unless they are given."""
    start = np.asarray(layout.by_pool(tails.nu))
    if not tails.learned:
        return pt.constant(start, dtype="float64")
    prior = pm.CustomDist.dist(dist=_shifted_gamma)
    return add_with_initial_point("nu", prior, start, Interval(2.0, None), layout.pool_dims)


def _shifted_gamma(size: Any) -> TensorVariable:
    return 2 + pm.Gamma.dist(2, NU_RATE, size=size)
