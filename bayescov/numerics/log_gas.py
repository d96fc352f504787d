"""Prior draws of a symmetric Gaussian matrix whose eigenvalues are confined to an interval."""

import numpy as np
from scipy.stats import ortho_group

from bayescov.numerics import Array
from bayescov.numerics.jit import compiled
from bayescov.numerics.linalg import symmetrize


def truncated_gaussian(rng: np.random.Generator, p: int, low: float, high: float) -> Array:
    """One draw with density exp(-‖Ω‖²/2) on low < eigenvalues < high."""
    vectors = ortho_group.rvs(p, random_state=rng).reshape(p, p)
    return symmetrize(vectors * _eigenvalues(rng, p, low, high) @ vectors.T)


@compiled()
def _eigenvalues(rng: np.random.Generator, p: int, low: float, high: float) -> Array:
    """Slice sampling of each eigenvalue between its neighbours, from a fresh start."""
    high = min(high, low + 4 * np.sqrt(p) + 10)  # the mass beyond is below rounding error
    span = min(high - low, 2.3 * np.sqrt(p), 2 * p / low)
    values = low + span * np.sin(np.pi / 2 * (np.arange(p) + 0.5) / p) ** 2
    # The slowest mode, a stretch of the whole spectrum, relaxes in fewer than p sweeps.
    for _ in range(30 + 5 * p):
        for i in range(p):
            left = values[i - 1] if i else low
            right = values[i + 1] if i < p - 1 else high
            level = _log_conditional(values, i, values[i]) - rng.exponential()
            trial = left + (right - left) * rng.random()
            while _log_conditional(values, i, trial) < level:
                left, right = (trial, right) if trial < values[i] else (left, trial)
                trial = left + (right - left) * rng.random()
            values[i] = trial
    return values


@compiled()
def _log_conditional(values: Array, i: int, value: float) -> float:
    total = -(value**2) / 2
    for j in range(len(values)):
        if j != i:
            total += np.log(abs(value - values[j]))
    return total
