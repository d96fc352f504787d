"""The compiled steps of the Gibbs sampler for t rows.

Given the rows' weights, ν and the precision's size would hardly move, so they are slice sampled
with the weights integrated out. Here x is log(ν - 2), and the precision is multiplied by exp(t).
"""

from math import exp, lgamma, log
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.random import Generator

from bayescov.numerics import Array
from bayescov.numerics.jit import compiled
from bayescov.numerics.triangles import factorise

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


class StudentKernel(NamedTuple):
    """A `LatentKernel` for complete rows. Pools are padded with rows that count for nothing."""

    stacked: Array  # (pools, rows, design + value columns)
    sizes: Array  # and the next five as in a `Plan`
    counts: Array
    totals: Array
    rate: Array
    joint: Array
    alone: Array
    squares: Array
    proposals: Array  # x, t, and the t that was accepted
    records: Array  # x

    def propose(self, rng: Generator, pool: int, coefficients: Array, precision: Array) -> float:
        (d, p), factor, squares = coefficients.shape, np.empty_like(precision), self.squares[pool]
        factorise(precision, factor)
        root, shifts = np.empty((d + p, p)), np.dot(coefficients, factor)
        for i in range(d + p):
            for j in range(p):
                root[i, j] = -shifts[i, j] if i < d else factor[i - d, j]
        white = np.dot(self.stacked[pool], root)
        for i in range(len(white)):
            total = 0.0
            for j in range(p):
                total += white[i, j] ** 2
            squares[i] = total
        x, t = slide(rng, self.records[pool], self.joint[pool], squares, _plan(self, pool))
        self.proposals[pool, 0], self.proposals[pool, 1], self.proposals[pool, 2] = x, t, 0.0
        return t

    def accept(self, pool: int) -> None:
        self.records[pool], self.proposals[pool, 2] = (
            self.proposals[pool, 0],
            self.proposals[pool, 1],
        )

    def complete(
        self, rng: Generator, coefficients: Array, precisions: Array, grams: Array
    ) -> None:
        scaled = np.empty_like(self.stacked[0])
        for pool in range(len(grams)):
            rows = self.stacked[pool]
            given = self.records[pool], self.proposals[pool, 2], self.squares[pool]
            self.records[pool], weights = weigh(rng, *given, _plan(self, pool))
            for i in range(len(rows)):
                weight = self.counts[pool, i] * weights[i]
                for j in range(rows.shape[1]):
                    scaled[i, j] = weight * rows[i, j]
            np.dot(scaled.T, rows, grams[pool])


@register_jitable(forceinline=True)
def _plan(kernel: StudentKernel, pool: int) -> Plan:
    _, sizes, counts, totals, rate, joint, alone = kernel[:7]
    return Plan(sizes[pool], counts[pool], totals[pool], rate[pool], joint[pool], alone[pool])
