"""The mean and covariance of a normal row within a box, by expectation propagation.

Each cell's limits are replaced by the normal factor that gives it the right mean and variance,
given the other factors (Cunningham, Hennig and Lacoste-Julien 2011).
"""

from math import erfc, exp, pi, sqrt

import numpy as np

from bayescov.numerics import Array
from bayescov.numerics.jit import FAST, compiled, inlined

FARTHEST = 25.0  # standard deviations, beyond which a normal's tail would underflow


@compiled(**FAST)
def propagate(
    codes: Array,
    bounds: Array,
    covariance: Array,
    coupled: bool,
    passes: int,
    sites: Array,
    cells: Array,
    spreads: Array,
    derivatives: Array,
) -> None:
    """Refine the (n, p, 2) ``sites``, which are the factors' precisions and shifts.

    The (n, p) ``cells`` come in as the rows' means, and leave as their means given the levels in
    ``codes``. Their covariances are added to ``spreads``, which has one matrix or one a row.
    ``derivatives`` is (3, p, bounds), and gains the log-likelihood's gradient in the ``bounds``,
    and the diagonal and superdiagonal of its information. Unless ``coupled``, the covariance is
    diagonal.
    """
    (n, p), empty = codes.shape, bounds.shape[1] - 1
    spread, column = np.empty((p, p)), np.empty(p)
    for i in range(n):
        mean, total = cells[i], spreads[i % len(spreads)]
        for j in range(p):
            for k in range(p):
                spread[j, k] = covariance[j, k]
        for step in range(passes + 1):
            for j in range(p):
                level, precision, shift = codes[i, j], sites[i, j, 0], sites[i, j, 1]
                if step and level != empty:
                    variance = 1 / (1 / spread[j, j] - precision)  # without its own factor
                    centre, sd = variance * (mean[j] / spread[j, j] - shift), sqrt(variance)
                    low, high = bounds[j, level] - centre, bounds[j, level + 1] - centre
                    a, b, at_a, at_b = _densities(low / sd, high / sd)
                    moved = at_a - at_b
                    kept = min(max(1 + a * at_a - b * at_b - moved * moved, 1e-7), 1.0)
                    sites[i, j, 0] = (1 / kept - 1) / variance
                    sites[i, j, 1] = ((centre + sd * moved) / kept - centre) / variance
                    precision, shift = sites[i, j, 0] - precision, sites[i, j, 1] - shift
                    if step == passes:
                        derivatives[0, j, level] -= at_a / sd
                        derivatives[0, j, level + 1] += at_b / sd
                        derivatives[1, j, level] += at_a * (at_a - a) / variance
                        derivatives[1, j, level + 1] += at_b * (at_b + b) / variance
                        derivatives[2, j, level] -= at_a * at_b / variance
                if precision or shift:
                    _absorb(mean, spread, j, precision, shift, coupled, column)
        for j in range(p):
            for k in range(p):
                total[j, k] += spread[j, k]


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
    mean: Array, spread: Array, j: int, precision: float, shift: float, coupled: bool, column: Array
) -> None:
    """Multiply a normal by exp(shift z_j - precision z_j² / 2)."""
    share = 1 / (1 + precision * spread[j, j])
    step = share * (shift - precision * mean[j])
    if not coupled:
        mean[j] += step * spread[j, j]
        spread[j, j] *= share
        return
    for k in range(len(mean)):
        column[k] = spread[j, k]
        mean[k] += step * column[k]
    for k in range(len(mean)):
        loss = share * precision * column[k]
        for m in range(len(mean)):
            spread[k, m] -= loss * column[m]
