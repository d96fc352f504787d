"""The Gaussian likelihood, of rows and of their scatter matrix."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pytensor.graph import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayescov.models.pymc_internals import (
    DimShuffle,
    ValuedRV,
    implicit_size_from_params,
    normalize_rng_param,
    normalize_size_param,
)
from bayescov.numerics import Array, linalg
from bayescov.numerics.samplers import scatter_root


def half_log_det(factor: TensorVariable) -> TensorVariable:
    """Half the log-determinant of ``factor @ factor.mT``."""
    return pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)


def covariance_of(factor: TensorVariable) -> TensorVariable:
    """The inverse of ``factor @ factor.mT``."""
    inverse = pt.linalg.solve_triangular(factor, pt.eye(factor.shape[-1]), lower=True, b_ndim=2)
    return inverse.mT @ inverse


def is_given_directly(variable: TensorVariable) -> bool:
    """Samplers reach a variable through a transform; a pointwise log-likelihood does not."""
    steps = [node.owner.op for node in ancestors([variable]) if node.owner]
    return all(isinstance(step, DimShuffle | ValuedRV) for step in steps)


class FactorNormalRV(SymbolicRandomVariable):
    name = "factor_normal"
    extended_signature = "[rng],[size],(p),(p,p),()->[rng],(p)"
    _print_name = ("FactorNormal", r"\operatorname{FactorNormal}")

    @classmethod
    def rv_op(
        cls, loc: Any, factor: Any, weight: Any, *, size: Any = None, rng: Any = None
    ) -> TensorVariable:
        loc, factor, weight = map(pt.as_tensor, (loc, factor, weight))
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        implicit = implicit_size_from_params(loc, factor, weight, ndims_params=cls.ndims_params)
        shape = (*(implicit if rv_size_is_none(size) else size), factor.shape[-1])
        next_rng, noise = pt.random.normal(size=shape, rng=rng, return_next_rng=True)
        draws = loc + pt.linalg.solve_triangular(factor.mT, noise, lower=False, b_ndim=1)
        inputs = [rng, size, loc, factor, weight]
        return cls(inputs=inputs, outputs=[next_rng, draws])(*inputs)


class FactorNormal(Continuous):
    """N(loc, (factor factor')⁻¹), with its log density multiplied by ``weight``.

    Unlike ``MvNormal(tau=)``, it is right with a factor for each row.
    """

    rv_type = FactorNormalRV
    rv_op = FactorNormalRV.rv_op

    @classmethod
    def dist(cls, loc: Any, factor: Any, weight: Any = 1.0, **kwargs: Any) -> TensorVariable:
        return super().dist([loc, factor, weight], **kwargs)

    def support_point(rv, size: Any, loc: Any, factor: Any, weight: Any) -> TensorVariable:
        return pt.broadcast_to(loc, rv.shape)

    def logp(value, loc: Any, factor: Any, weight: Any) -> TensorVariable:
        return weight * _normal_logp(*row_terms(value, loc, factor))


class IncompleteNormalRV(FactorNormalRV):
    name = "incomplete_normal"


class IncompleteNormal(FactorNormal):
    """The same for (n, p) rows, with any NaN cells integrated out."""

    rv_type = IncompleteNormalRV
    rv_op = IncompleteNormalRV.rv_op

    def logp(value, loc: Any, factor: Any, weight: Any) -> TensorVariable:
        return weight * _normal_logp(*incomplete_row_terms(value, loc, factor))


type RowTerms = tuple[TensorVariable, TensorVariable, Any]


def row_terms(value: TensorVariable, loc: Any, factor: Any) -> RowTerms:
    """Each row's squared distance, half the log-determinant of its precision, and its cells."""
    return (_whiten(value - loc, factor) ** 2).sum(axis=-1), half_log_det(factor), value.shape[-1]


def incomplete_row_terms(value: TensorVariable, loc: Any, factor: Any) -> RowTerms:
    """The same for the cells of (n, p) rows that are not NaN."""
    empty = pt.isnan(value)
    white = _whiten(pt.where(empty, 0, pt.where(empty, 0, value) - loc), factor)
    # Each incomplete row's empty columns come first, padded to the most that any row has.
    counts = empty.sum(axis=1)
    [rows], width = counts.nonzero(), pt.maximum(counts.max(), 1)
    cells = pt.argsort(1 - empty[rows].astype("int64"), axis=1)[:, :width]
    real = pt.arange(width) < counts[rows, None]
    part = real[..., None] * (factor[cells] if factor.ndim == 2 else factor[rows[:, None], cells])
    inner = pt.linalg.cholesky(part @ part.mT + pt.eye(width) * ~real[..., None])
    pull = pt.linalg.solve_triangular(
        inner, (part * white[rows, None]).sum(-1), lower=True, b_ndim=1
    )
    squares = (white**2).sum(axis=-1)
    halves = (half_log_det(factor) + pt.zeros_like(squares))[rows].inc(-half_log_det(inner))
    return squares[rows].inc(-(pull**2).sum(axis=-1)), halves, value.shape[-1] - counts


def _whiten(offset: TensorVariable, factor: Any) -> TensorVariable:
    return offset @ factor if factor.ndim == 2 else (offset[..., None] * factor).sum(axis=-2)


def _normal_logp(
    squares: TensorVariable, half_log_det: TensorVariable, size: Any
) -> TensorVariable:
    return half_log_det - (squares + size * np.log(2 * np.pi)) / 2


class ScatterRV(RandomVariable):
    name = "scatter"
    signature = "(p,p),()->(p,p)"
    dtype = "float64"
    _print_name = ("Scatter", r"\operatorname{Scatter}")

    @classmethod
    def rng_fn(cls, rng: np.random.Generator, precision: Array, dof: Array, size: Any) -> Array:
        shape = size or np.broadcast_shapes(precision.shape[:-2], dof.shape)
        p = precision.shape[-1]
        factors = np.broadcast_to(np.linalg.cholesky(precision), (*shape, p, p))
        scatters = np.zeros(factors.shape)
        for index, rows in np.ndenumerate(np.broadcast_to(dof, shape)):
            white = scatter_root(rng, int(rows), p, 1)[0]
            root = linalg.solve_lower(factors[index], white, transpose=True)
            scatters[index] = root @ root.T
        return scatters


class ScatterMatrix(Continuous):
    """The scatter of ``dof`` Gaussian rows, up to a constant. It may be singular."""

    rv_op = ScatterRV()

    @classmethod
    def dist(cls, precision: Any, dof: Any, **kwargs: Any) -> TensorVariable:
        return super().dist([precision, dof], **kwargs)

    def logp(value, precision: Any, dof: Any) -> TensorVariable:
        if is_given_directly(precision):  # az.loo would take this one term for a single row
            raise ValueError(
                "A pointwise log-likelihood needs rows, and this model was built from Moments. "
                "Build it from the table to use az.loo or az.compare."
            )
        trace = (value * precision).sum(axis=(-2, -1))
        return dof * half_log_det(pt.linalg.cholesky(precision)) - trace / 2
