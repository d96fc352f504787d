"""The Gibbs cycle as one compiled loop, for a likelihood and a prior that both have a kernel.

A kernel is a named tuple of arrays, which it updates in place. Its methods are compiled, and are
those of `LatentKernel` or `PriorKernel`.
"""

from collections.abc import Callable
from math import expm1
from typing import Any

import numpy as np
from numba.extending import overload
from numpy.random import Generator

from bayescov.numerics import Array
from bayescov.numerics.jit import FAST, compiled
from bayescov.numerics.kernels import LatentKernel, PriorKernel
from bayescov.numerics.triangles import eliminate, factorise, solve_transposed


def _method(name: str) -> Callable[..., Any]:
    """What calls a kernel's method in compiled code, where a named tuple has only its fields."""

    def call(kernel: Any, *arguments: Any) -> Any:
        return getattr(kernel, name)(*arguments)

    @overload(call, jit_options=FAST, strict=False)
    def choose(kernel: Any, *arguments: Any) -> Any:
        return getattr(kernel.instance_class, name)

    return call


_propose, _accept, _complete = map(_method, ("propose", "accept", "complete"))
_draw, _scaling_ratio, _scale = map(_method, ("draw", "scaling_ratio", "scale"))


@compiled(**FAST)
def run(
    rng: Generator,
    latent: LatentKernel,
    prior: PriorKernel,
    prior_grams: Array,
    prior_dof: float,
    coefficients: Array,
    precisions: Array,
    thin: int,
    kept: tuple[Array, Array, Array, Array],
) -> None:
    """Update each pool's coefficients and precision, and keep one turn in ``thin``.

    The coefficients' prior acts as rows with the Gram matrices ``prior_grams``, whose residuals'
    sum of squares is χ² with ``prior_dof``. ``kept`` gets the draws, then the kernels' records.
    """
    pools, _, p = coefficients.shape
    grams, scatter = np.empty_like(prior_grams), np.empty((p, p))
    for draw in range(len(kept[0])):
        for _ in range(thin):
            for pool in range(pools):
                own, precision = coefficients[pool], precisions[pool]
                growth = _propose(latent, rng, pool, own, precision)
                if growth:
                    squares = _sum_of_squares(prior_grams[pool], own, precision)
                    ratio = (prior_dof * growth - expm1(growth) * squares) / 2
                    ratio += _scaling_ratio(prior, pool, precision, growth)
                    if ratio > -rng.standard_exponential():
                        _accept(latent, pool)
                        _scale(prior, pool, growth)
            _complete(latent, rng, coefficients, precisions, grams)
            for pool in range(pools):
                _regress(grams[pool], prior_grams[pool], scatter)
                _draw(prior, rng, pool, scatter, precisions[pool])
                _draw_coefficients(rng, grams[pool], precisions[pool], coefficients[pool], scatter)
        _copy(coefficients.reshape(-1), kept[0][draw].reshape(-1))
        _copy(precisions.reshape(-1), kept[1][draw].reshape(-1))
        _copy(latent.records.reshape(-1), kept[2][draw].reshape(-1))
        _copy(prior.records.reshape(-1), kept[3][draw].reshape(-1))


@compiled(**FAST)
def _copy(values: Array, out: Array) -> None:
    for i in range(len(values)):  # an array assignment takes seconds to compile
        out[i] = values[i]


@compiled(**FAST)
def _sum_of_squares(gram: Array, coefficients: Array, precision: Array) -> float:
    """tr(ΩS), for the residual scatter S of rows with this Gram matrix."""
    (d, p), total = coefficients.shape, 0.0
    residual = np.zeros((p, d + p))
    for j in range(p):
        residual[j, d + j] = 1.0
        for t in range(d):
            residual[j, t] = -coefficients[t, j]
    left, right = np.dot(residual, gram), np.dot(precision, residual)
    for j in range(p):
        for k in range(d + p):
            total += left[j, k] * right[j, k]
    return total


@compiled(**FAST)
def _regress(gram: Array, prior_gram: Array, scatter: Array) -> None:
    """Write the residual scatter. The design's columns of ``gram`` become its Cholesky factor's."""
    d = len(gram) - len(scatter)
    for i in range(len(gram)):
        for j in range(i + 1):
            gram[i, j] += prior_gram[i, j]
    eliminate(gram, d)
    for i in range(len(scatter)):
        for j in range(i + 1):
            scatter[i, j] = scatter[j, i] = gram[d + i, d + j]


@compiled(**FAST)
def _draw_coefficients(
    rng: Generator, factor: Array, precision: Array, coefficients: Array, work: Array
) -> None:
    """L⁻ᵀ(L⁻¹X'Y + noise with Σ in each row), where LL' = X'X, from what `_regress` left."""
    d, p = coefficients.shape
    factorise(precision, work)
    for t in range(d - 1, -1, -1):
        row = coefficients[t]
        for j in range(p):
            row[j] = rng.standard_normal()
        solve_transposed(work, row)
        for j in range(p):
            row[j] += factor[d + j, t]
            for later in range(t + 1, d):
                row[j] -= factor[later, t] * coefficients[later, j]
            row[j] /= factor[t, t]
