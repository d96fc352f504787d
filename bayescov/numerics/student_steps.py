"""Compiled slice sampling of ν and of the precision's size, with the rows' weights integrated out.

Given the weights, ν and that size would hardly move. Here x is log(ν - 2), and the precision is
multiplied by exp(t).
"""

from math import exp, lgamma, log

from numba.extending import register_jitable
from numpy.random import Generator

from bayescov.numerics import Array
from bayescov.numerics.jit import compiled

LARGEST_PRODUCT = 1e100  # of the terms that share one logarithm


@register_jitable(forceinline=True)
def _log_density(
    x: float, t: float, squares: Array, sizes: Array, counts: Array, totals: Array, rate: float
) -> float:
    """Of the rows and of x. ``totals[k]`` is the count of the rows that have k cells."""
    nu, factor = 2 + exp(x), exp(t - x)
    total = 2 * x - rate * exp(x)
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
    rng: Generator,
    x: float,
    moves: Array,
    squares: Array,
    sizes: Array,
    counts: Array,
    totals: Array,
    rate: float,
) -> tuple[float, float]:
    """From (x, 0), one slice step along each of the ``moves`` (Neal 2003), flat in t."""
    t = 0.0
    here = _log_density(x, t, squares, sizes, counts, totals, rate)
    for move in range(len(moves)):
        level, low = here - rng.standard_exponential(), -rng.random()
        high = low + 1
        while high - low > 1e-12:
            step = low + (high - low) * rng.random()
            new_x, new_t = x + step * moves[move, 0], t + step * moves[move, 1]
            there = _log_density(new_x, new_t, squares, sizes, counts, totals, rate)
            if there > level:
                x, t, here = new_x, new_t, there
                break
            low, high = (step, high) if step < 0 else (low, step)
    return x, t
