"""Confidence limits from the scatter matrix alone, for Gaussian rows.

Each function takes normal scores z and returns the limits below which the truth lies with
confidence Φ(z): the quantiles of a confidence distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy  # loads scipy.optimize only if it is used
from scipy import special

from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices, Side

GREATEST_SCORE = 30  # a normal probability underflows soon after; limits then continue straight
_COARSE_GRID, FINE_POINTS = np.append(0, np.geomspace(1e-9, 20, 63)), 160


@dataclass(frozen=True, eq=False)
class Estimate:
    """Σ̂ = S / rows, for a scatter S with ``dof`` degrees of freedom.

    Those two are numbers or, for a functional with several scalars, may be (scalars, 1) arrays.
    """

    matrix: Matrices
    rows: Any
    dof: Any

    def dof_of(self, of: Side) -> Any:
        """The χ² degrees of freedom of S_ii / σ_ii, or for the precision, of ω_ii / (S⁻¹)_ii."""
        return self.dof if of == "covariance" else self.dof - self.matrix.p + 1


def chi_squared(dof: Any, z: Array) -> Array:
    """The χ² quantiles at normal scores."""
    beyond = np.maximum(abs(z) / GREATEST_SCORE, 1)
    return dof * (_quantiles(_chi_squared, dof, z / beyond) / dof) ** beyond


def student_t(dof: Any, z: Array) -> Array:
    """The quantiles of Student's t at normal scores."""
    beyond = np.maximum(abs(z) / GREATEST_SCORE, 1)
    return beyond * _quantiles(_student_t, dof, z / beyond)


def _chi_squared(dof: Array, z: Array) -> Array:
    tail, quantiles = special.ndtr(-abs(z)), np.empty(len(z))
    quantiles[z > 0] = special.gammainccinv(dof[z > 0] / 2, tail[z > 0])
    quantiles[~(z > 0)] = special.gammaincinv(dof[~(z > 0)] / 2, tail[~(z > 0)])
    return 2 * quantiles


def _student_t(dof: Array, z: Array) -> Array:
    return -np.sign(z) * special.stdtrit(dof, special.ndtr(-abs(z)))


def _quantiles(function: Callable[[Array, Array], Array], dof: Any, z: Array) -> Array:
    """Quantiles are slow to find. Scalars share many, and simulated tables ask for the same."""
    if not np.ndim(dof):
        distinct, where = np.unique(z, return_inverse=True)
        return _remembered(
            function, np.full(len(distinct), dof, float).tobytes(), distinct.tobytes()
        )[where]
    dof, z = np.broadcast_arrays(dof, z)
    return _remembered(function, dof.tobytes(), z.tobytes()).reshape(z.shape)


@lru_cache(maxsize=8)
def _remembered(function: Callable[[Array, Array], Array], dof: bytes, z: bytes) -> Array:
    return function(np.frombuffer(dof), np.frombuffer(z))


def bilinear(estimate: Estimate, of: Side, blocks: Array, z: Array) -> Array:
    """For the off-diagonal of (m, 2, 2) blocks; exact if their two directions coincide.

    Scaled to equal length, the directions' sum and difference have nearly independent exact pivots.
    """
    size = (np.sqrt(blocks[:, 0, 0]) * np.sqrt(blocks[:, 1, 1]))[:, None]
    plus, minus = (size + blocks[:, 0, 1:]) / 2, (size - blocks[:, 0, 1:]) / 2
    dof, rows = estimate.dof_of(of), estimate.rows

    def ratio(z: Array) -> Array:
        return rows / chi_squared(dof, -z) if of == "covariance" else chi_squared(dof, z) / rows

    return subtract(lambda z: plus * ratio(z), lambda z: minus * ratio(z), z)


def subtract(first: Callable[[Array], Array], second: Callable[[Array], Array], z: Array) -> Array:
    """For the difference of two independent quantities, by Zou and Donner's MOVER."""
    a, b = first(0 * z[:, :1]), second(0 * z[:, :1])
    return a - b + np.sign(z) * np.hypot(first(z) - a, second(-z) - b)


def correlation(r: Array, dof: Any, z: Array) -> Array:
    """Fisher's z, with its bias removed."""
    dof = np.where(dof > 2, dof, np.nan)
    r = np.clip(r[:, None], -1 + 1e-16, 1 - 1e-16)
    return np.tanh(np.arctanh(r) - r / (2 * dof) + z / np.sqrt(dof - 2))


def log_det_cumulants(dof: Any, p: int) -> tuple[Any, Any, Any]:
    """The first three, of log det S - log det Σ: a sum of log χ² variables."""
    halves = np.subtract.outer(dof, np.arange(p)) / 2
    halves = np.where(halves > 0, halves, np.nan)
    mean, variance, third = (special.polygamma(k, halves).sum(axis=-1) for k in range(3))
    return mean + p * np.log(2), variance, third


def log_det(estimate: Estimate, z: Array) -> Array:
    """By the log χ² law that has the same three cumulants; exact for one column."""
    p = estimate.matrix.p
    mean, variance, third = log_det_cumulants(estimate.dof, p)
    shape = variance**3 / third**2 + 1 / 2  # solves for the skewness, to second order
    centred = np.log(chi_squared(2 * shape, -z) / 2) - special.digamma(shape)
    error = mean + centred * np.sqrt(variance / special.polygamma(1, shape))
    return estimate.matrix.log_det + p * np.log(estimate.rows) - error


def separated_eigenvalue(estimate: Estimate, i: int, cluster: slice) -> tuple[float, float, float]:
    """Mestre's estimate of the ith eigenvalue, the bias that it removes, and its excess variance.

    The relative variance is 2 / dof plus that excess. The eigenvalues in ``cluster``, i among
    them, need only stand apart from all the others.
    """
    m, spectrum = estimate.dof, estimate.matrix.spectrum[0] * estimate.rows / estimate.dof
    ratios = np.delete(spectrum, i) / spectrum[i]
    room = 1 - ratios[i] if i < len(ratios) else 1.0

    def others(step: float) -> float:
        return float((ratios / (ratios - 1 + step)).sum())

    def secular(step: float) -> float:
        return 1 / step + others(step) - m

    if room < 1e-6:  # a tie within the cluster leaves all to its last member
        return 0.0, spectrum[i], 0.0
    low, high = 1e-9 * room, (1 - 1e-9) * room
    if not secular(low) > 0 > secular(high):
        return np.nan, np.nan, np.nan
    push = others(scipy.optimize.brentq(secular, low, high, xtol=1e-15))
    outside = np.delete(spectrum, cluster)
    pulls = outside / (spectrum[i] - outside)
    excess = 2 * (pulls @ pulls - pulls.sum() ** 2 / m) / (m + pulls.sum()) ** 2
    return spectrum[i] * m / (m - push), -spectrum[i] * push / (m - push), excess


def explained_share(estimate: Estimate, k: int, z: Array) -> Array:
    """For the top k eigenvalues' share of the trace, on the logit scale."""
    m, spectrum = estimate.dof, estimate.matrix.spectrum[0] * estimate.rows / estimate.dof
    p, top, rest = len(spectrum), slice(0, k), slice(k, None)
    few, many, sign = (top, rest, 1) if 2 * k <= p or not spectrum[-1] else (rest, top, -1)
    found = [separated_eigenvalue(estimate, i, few) for i in range(p)[few]]
    (values, biases, excesses), others = np.transpose(found), spectrum[many]
    own, other = values.sum(), others.sum() + biases.sum()
    if not (own > 0 and other > 0):
        return np.full(z.shape, np.nan)
    shares, rest_shares = values / own, others / other
    squares = max(rest_shares @ rest_shares - rest_shares.sum() ** 2 / m, 1 / len(others))
    own_variance, other_variance = 2 / m * (shares @ shares), 2 / m * squares
    # What the two sides trade adds to the variance of each, and leaves their sum alone.
    traded = (values / own + values / other) ** 2 @ excesses
    logit = sign * (np.log(own / other) + (own_variance - other_variance) / 2)
    return special.expit(logit + z * np.sqrt(own_variance + other_variance + traded))


def _normal_score(below: Array, above: Array) -> Array:
    """From the two tails' probabilities, of which only the smaller has all its digits."""
    return np.where(below < above, special.ndtri(below), -special.ndtri(above))


def invert(score: Callable[[Array], Array], z: Array) -> Array:
    """Where on [0, ∞) an increasing normal score reaches z; zero if it starts above."""

    def scores(grid: Array) -> Array:
        return np.maximum.accumulate(np.clip(score(grid), -40, 40))

    wanted = np.nanmin(z, initial=0), np.nanmax(z, initial=0)
    around = np.searchsorted(scores(_COARSE_GRID), wanted) - [1, 0]
    low, high = np.sqrt(_COARSE_GRID[around.clip(0, len(_COARSE_GRID) - 1)])
    grid = np.linspace(low, high, FINE_POINTS) ** 2
    return np.interp(z, scores(grid), grid)


def multiple_information(observed: float, predictors: int, dof: float, z: Array) -> Array:
    """For -log(1 - R²)/2. R²/(1 - R²) is a ratio of χ² variables, the upper one non-central."""
    residual = dof - predictors

    def score(information: Array) -> Array:
        odds = np.expm1(2 * information)
        mean, half_variance = predictors + odds * dof, predictors + odds * dof * (2 + odds)
        ratio = np.expm1(2 * observed) * residual / mean
        given = mean**2 / half_variance, residual, ratio
        return _normal_score(special.fdtrc(*given), special.fdtr(*given))

    return invert(score, z)


def mutual_information(parts: Array, sizes: tuple[int, int], dof: float, z: Array) -> Array:
    """From the estimate's ``parts``, one a canonical correlation, by a matched gamma law."""
    a, b = sizes
    if min(sizes) == 1:
        return multiple_information(parts.sum(), max(sizes), dof, z)
    # Under independence, -2 times the estimate is a sum of log beta variables.
    bias, null_variance, _ = np.subtract(log_det_cumulants(dof - b, a), log_det_cumulants(dof, a))
    bias, null_variance = -bias / 2, null_variance / 4
    noise = bias / len(parts)
    signal = np.maximum(parts - noise, 1e-3 * noise)

    def score(information: Array) -> Array:
        squares = -np.expm1(-2 * information[:, None] * signal / signal.sum()).sum(axis=1)
        mean, variance = information + bias, null_variance + squares / (dof - (a + b) / 2)
        given = mean**2 / variance, parts.sum() * mean / variance
        return _normal_score(special.gammaincc(*given), special.gammainc(*given))

    return invert(score, z)
