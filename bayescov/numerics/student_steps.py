"""The compiled steps of the Gibbs sampler for t rows.

Given the rows' weights, ν and the precision's size would hardly move, so they are slice sampled
with the weights integrated out. Here x is log(ν - 2), and the precision is multiplied by exp(t).
"""

from math import exp, expm1, lgamma, log, sqrt
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from bayescov.numerics import Array
from bayescov.numerics.imputation import keep, regress
from bayescov.numerics.jit import compiled

LARGEST_PRODUCT = 1e100  # of the terms that share one logarithm


class Plan(NamedTuple):
    """What stays the same through a chain."""

    sizes: Array  # the cells of each row
    counts: Array  # how much each row counts
    totals: Array  # the count of the rows with each number of cells
    rate: float  # of the gamma prior on ν - 2
    joint: Array  # (steps, 2) widths in x and t, of a proposal that moves both
    alone: Array  # the same for x alone; no steps if ν is given


@register_jitable(forceinline=True)
def _log_density(x: float, t: float, squares: Array, plan: Plan) -> float:
    """Of x, and of rows with these squared distances at t = 0."""
    sizes, counts, totals = plan.sizes, plan.counts, plan.totals
    nu, factor = 2 + exp(x), exp(t - x)
    total = 2 * x - plan.rate * exp(x)
    for k in range(len(totals)):
        if totals[k]:
            total += totals[k] * (lgamma((nu + k) / 2) - lgamma(nu / 2) + k * (t - x) / 2)
    product, power = 1.0, 0.0
    for i in range(len(squares)):
        own = counts[i] * (nu + sizes[i])
        if own != power or product > LARGEST_PRODUCT:
            total -= power * log(product) / 2
            product, power = 1.0, own
        product *= 1 + factor * squares[i]
    return total - power * log(product) / 2


@compiled(error_model="numpy")
def slide(
    rng: Generator, x: float, moves: Array, squares: Array, plan: Plan
) -> tuple[float, float]:
    """From (x, 0), one slice step along each of the ``moves`` (Neal 2003), flat in t."""
    t = 0.0
    here = _log_density(x, t, squares, plan)
    for move in range(len(moves)):
        level, low = here - rng.standard_exponential(), -rng.random()
        high = low + 1
        while high - low > 1e-12:
            step = low + (high - low) * rng.random()
            new_x, new_t = x + step * moves[move, 0], t + step * moves[move, 1]
            there = _log_density(new_x, new_t, squares, plan)
            if there > level:
                x, t, here = new_x, new_t, there
                break
            low, high = (step, high) if step < 0 else (low, step)
    return x, t


@compiled(error_model="numpy")
def weigh(rng: Generator, x: float, t: float, squares: Array, plan: Plan) -> tuple[float, Array]:
    """Move x at a fixed precision, which a tight prior cannot hinder, and draw the weights.

    A row's density to the power of its count is a mixture of normals too.
    """
    for i in range(len(squares)):
        squares[i] *= exp(t)
    x = slide(rng, x, plan.alone, squares, plan)[0]
    weights, excess = np.ones(len(squares)), exp(x)
    for i, count in enumerate(plan.counts):
        if count:
            gamma = rng.standard_gamma(count * (excess + 2 + plan.sizes[i]) / 2)
            weights[i] = max(2 * gamma / (count * (excess + squares[i])), 1e-200)
    return x, weights


@compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def iterate(
    rng: Generator,
    x: float,
    lines: Array,
    rows: Array,
    plan: Plan,
    prior: Array,
    prior_dof: float,
    thin: int,
    xs: Array,
    precisions: Array,
    coefficients: Array,
) -> None:
    """The whole cycle, for complete stacked ``rows`` under a conjugate prior.

    Under that prior, tr(``prior`` T'T) is χ² with p times ``prior_dof`` degrees of freedom. T is
    the ``lines`` of `regress`, and is updated. The last three arrays take one draw in ``thin``.
    """
    (n, width), p = rows.shape, len(lines)
    squares, white, scaled = np.empty(n), np.empty((n, p)), np.empty((n, width))
    grams, forms, ends = np.empty((1, width, width)), np.empty((1, width, width)), np.full(1, width)
    noise, dof = np.empty(width * p), plan.counts.sum() + prior_dof - width + 1
    for draw in range(len(xs)):
        for _ in range(thin):
            np.dot(rows, lines.T, white)
            for i in range(n):
                total = 0.0
                for j in range(p):
                    total += white[i, j] ** 2
                squares[i] = total
            new_x, t = slide(rng, x, plan.joint, squares, plan)
            trace = np.dot((lines @ prior).reshape(-1), lines.reshape(-1))
            if (p * prior_dof * t - expm1(t) * trace) / 2 < -rng.standard_exponential():
                new_x, t = x, 0.0
            x, weights = weigh(rng, new_x, t, squares, plan)
            for i in range(n):
                weight = plan.counts[i] * weights[i]
                for j in range(width):
                    scaled[i, j] = weight * rows[i, j]
            np.dot(scaled.T, rows, grams[0])
            used = 0
            for j in range(p):
                for _ in range(width - p + j):
                    noise[used], used = rng.standard_normal(), used + 1
                noise[used], used = sqrt(2 * rng.standard_gamma((dof + j) / 2)), used + 1
            regress(grams, prior, ends, noise, forms, lines)
        xs[draw] = x
        keep(forms[0], lines, precisions[draw], coefficients[draw])
