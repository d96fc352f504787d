"""Rank-normalised ESS and R-hat (Vehtari et al. 2021), as in ArviZ but for many series at once.

ArviZ's own take eight times as long, and their import would double the time to a first summary.
"""

from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import ndtri

from bayescov.numerics import Array, Mask

LEAST_ESS, LEAST_INDEPENDENT_ESS, GREATEST_R_HAT = 400, 100, 1.01


def ess_and_r_hat(draws: Array) -> tuple[Array, Array]:
    """Bulk ESS and R-hat of (series, chain, draw) values; NaN for a constant or tiny series."""
    series, chains, half = len(draws), 2 * draws.shape[1], draws.shape[2] // 2
    if half < 4:
        return np.full(series, np.nan), np.full(series, np.nan)
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1).reshape(series, -1)
    bulk, median = _normal_scores(split)
    folded, _ = _normal_scores(abs(split - median))
    bulk, folded = bulk.reshape(series, chains, half), folded.reshape(series, chains, half)
    with np.errstate(invalid="ignore", divide="ignore"):
        return _ess(bulk), np.fmax(_r_hat(bulk), _r_hat(folded))


def mixes_poorly(ess: Array, r_hat: Array, independent: bool) -> Mask:
    """Independent draws cannot fail to mix, so they need only be enough."""
    if independent:
        return ~(ess >= LEAST_INDEPENDENT_ESS)
    return ~((ess >= LEAST_ESS) & (r_hat <= GREATEST_R_HAT))


@lru_cache(maxsize=4)
def _score_table(size: int) -> Array:
    """The normal score of each rank, in the half steps that ties produce."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _normal_scores(values: Array) -> tuple[Array, Array]:
    """Each row's normal scores, and its median."""
    size = values.shape[-1]
    order = np.argsort(values, axis=-1) + size * np.arange(len(values))[:, None]
    ordered = values.ravel()[order]
    # Runs of equal values share the mean of their first and last positions.
    opens = np.ones(values.shape, dtype=bool)
    opens[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(opens)
    lengths = np.diff(starts, append=values.size)
    scores = np.empty(values.size)
    scores[order.ravel()] = np.repeat(
        _score_table(size)[2 * (starts % size) + lengths - 1], lengths
    )
    median = ordered[:, size // 2 - 1 : size // 2 + 1].mean(axis=-1, keepdims=True)
    return scores.reshape(values.shape), median


def _r_hat(scores: Array) -> Array:
    n = scores.shape[-1]
    between, within = scores.mean(-1).var(-1, ddof=1), scores.var(-1, ddof=1).mean(-1)
    return np.sqrt(between / within + (n - 1) / n)


def _ess(scores: Array) -> Array:
    """Geyer's initial monotone sequence estimate."""
    series, chains, n = scores.shape
    means, length = scores.mean(-1, keepdims=True), fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(scores - means, length)
    autocovariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1), length)[:, :n] / n
    within = autocovariance[:, :1]
    rho = 1 - (within * n / (n - 1) - autocovariance) / (within + means.var(1, ddof=1))
    rho[:, 0] = 1
    last = (n - 3) // 2
    pairs = rho[:, : 2 * last].reshape(series, last, 2).sum(-1)
    leading = np.logical_and.accumulate(pairs > 0, axis=-1)
    total = (np.minimum.accumulate(pairs, axis=-1) * leading).sum(-1)
    time = 2 * total - 1 + np.maximum(rho[np.arange(series), 2 * leading.sum(-1)], 0)
    return chains * n / np.maximum(time, 1 / np.log10(chains * n))
