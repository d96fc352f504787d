"""The mean and covariance of a normal row within a box, by expectation propagation.

Each cell's limits are replaced by the normal factor that gives it the right mean and variance,
given the other factors (Cunningham, Hennig and Lacoste-Julien 2011).
"""

from math import erfc, exp, pi, sqrt

import numpy as np

from bayescov.numerics import Array
from bayescov.numerics.jit import FAST, compiled, inlined

PASSES = 3
FARTHEST = 25.0  # standard deviations, beyond which a normal's tail would underflow


@compiled(**FAST)
def propagate(codes: Array, bounds: Array, covariance: Array, cells: Array, spreads: Array) -> None:
    """Replace the (n, p) ``cells``, the rows' means, by their means given the levels in ``codes``.

    ``spreads`` gets each row's covariance given them.
    """
    (n, p), empty = codes.shape, bounds.shape[1] - 1
    sites, column = np.empty((p, 2)), np.empty(p)  # each factor's precision and shift
    for i in range(n):
        mean, spread = cells[i], spreads[i]
        for j in range(p):
            sites[j, 0] = sites[j, 1] = 0.0
            for k in range(p):
                spread[j, k] = covariance[j, k]
        for _ in range(PASSES):
            for j in range(p):
                level, precision, shift = codes[i, j], sites[j, 0], sites[j, 1]
                if level == empty:
                    continue
                variance = 1 / (1 / spread[j, j] - precision)  # without its own factor
                centre, sd = variance * (mean[j] / spread[j, j] - shift), sqrt(variance)
                low, high = bounds[j, level] - centre, bounds[j, level + 1] - centre
                a, b, at_a, at_b = _densities(low / sd, high / sd)
                moved = at_a - at_b
                kept = min(max(1 + a * at_a - b * at_b - moved * moved, 1e-7), 1.0)
                sites[j, 0] = (1 / kept - 1) / variance
                sites[j, 1] = ((centre + sd * moved) / kept - centre) / variance
                _absorb(mean, spread, j, sites[j, 0] - precision, sites[j, 1] - shift, column)


@inlined
def _densities(a: float, b: float) -> tuple[float, float, float, float]:
    """The limits, made finite, and the density at each of a standard normal between them."""
    excess = max(a - FARTHEST, 0.0) + min(b + FARTHEST, 0.0)
    a, b = max(a - excess, -1.4 * FARTHEST), min(b - excess, 1.4 * FARTHEST)
    near, far = (a, b) if a + b > 0 else (-b, -a)
    mass = sqrt(pi / 2) * (erfc(near / sqrt(2)) - erfc(far / sqrt(2)))
    return a, b, exp(-a * a / 2) / mass, exp(-b * b / 2) / mass


@inlined
def _absorb(
    mean: Array, spread: Array, j: int, precision: float, shift: float, column: Array
) -> None:
    """Multiply a normal by exp(shift z_j - precision z_j² / 2)."""
    share = 1 / (1 + precision * spread[j, j])
    step = share * (shift - precision * mean[j])
    for k in range(len(mean)):
        column[k] = spread[j, k]
        mean[k] += step * column[k]
    for k in range(len(mean)):
        loss = share * precision * column[k]
        for m in range(len(mean)):
            spread[k, m] -= loss * column[m]
