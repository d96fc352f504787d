"""Serial dependence among rows that the model takes to be independent."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # loads scipy.signal only if it is used
from scipy import fft
from scipy.special import ndtri

from bayescov.numerics import Array, Mask

MOST_LAGS = 12  # which reaches a week of days, or a year of months
FEWEST_ROWS = 20
FALSE_ALARMS = 1e-3  # of each of the three tests, on independent rows
CLIP = 3  # standard deviations; two outliers side by side are no autocorrelation
BURN_IN = 200  # rows of a simulated series


def autocovariances(series: Array, lags: int) -> Array:
    """Σ_t x_t x_{t+h} for h = 0 to ``lags``, along the last axis."""
    length = fft.next_fast_len(series.shape[-1] + lags, real=True)
    spectrum = fft.rfft(series, length)
    return fft.irfft(spectrum.real**2 + spectrum.imag**2, length)[..., : lags + 1]


def long_run_ratio(series: Array) -> Array:
    """1 + 2 Σ_h ρ_h of centred (series, rows) values, by Geyer's initial monotone sequence."""
    pairs = max(series.shape[1] // 8, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        sums = autocovariances(np.nan_to_num(series), 2 * pairs - 1)
        sums = (sums / sums[:, :1]).reshape(len(series), pairs, 2).sum(axis=-1)
    return np.nan_to_num(
        2 * np.minimum.accumulate(sums.clip(0), axis=1).sum(axis=1) - 1, nan=1
    ).clip(0.1)


def _standardised(residuals: Array, seen: Mask) -> Array:
    """(columns, rows) series with mean zero and variance one where seen, and zero elsewhere."""
    counts = np.maximum(seen.sum(axis=0), 1)
    centred = (residuals - (residuals * seen).sum(axis=0) / counts) * seen
    scale = np.sqrt((centred**2).sum(axis=0) / counts)
    return np.ascontiguousarray((centred / np.where(scale > 0, scale, 1)).T)


def _autocorrelation_scores(series: Array, seen: Mask, lags: int) -> Array:
    """(series, lags) normal scores of autocorrelations.

    Each is divided by the larger of the usual standard error and a self-normalised one, so that
    neither skewed items nor clusters of large values inflate it.
    """
    sums, squares, pairs = (
        autocovariances(values, lags)[:, 1:] for values in (series, series**2, seen.astype(float))
    )
    variances = (series**2).sum(axis=1, keepdims=True) / np.maximum(seen.sum(1, keepdims=True), 1)
    bias = -variances * pairs / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    return (sums - bias) / np.sqrt(np.maximum(squares, variances**2 * pairs) + 1e-9)


@dataclass(frozen=True)
class Dependence:
    """Whether rows are ``correlated`` with earlier ones, and large ones are ``clustered``."""

    correlated: bool = False
    clustered: bool = False

    @classmethod
    def test(cls, residuals: Array, seen: Mask) -> Self:
        """Of each column at each lag, of all columns at the first lag, and of the rows' sizes."""
        if (n := len(residuals)) < FEWEST_ROWS:
            return cls()
        lags, limit = min(MOST_LAGS, n // 10), -ndtri(FALSE_ALARMS)
        series = _standardised(_standardised(residuals, seen).clip(-CLIP, CLIP).T, seen)
        scores = _autocorrelation_scores(series, seen.T, lags)
        shares = np.append(lags, np.ones(lags - 1))  # half the false alarms go to the first lag
        each = abs(scores) > -ndtri(FALSE_ALARMS * shares / (2 * len(scores) * shares.sum()))
        products = (series[:, 1:] * series[:, :-1]).sum(axis=0)
        sizes = (series**2).sum(axis=0)
        together = (products + sizes.mean() / n).sum() > limit * np.sqrt(products @ products)
        present = seen.any(axis=1, keepdims=True)
        sizes = np.sqrt(sizes / np.maximum(seen.sum(axis=1), 1))
        sizes = _autocorrelation_scores(_standardised(sizes[:, None], present), present.T, lags)
        clustered = sizes[0, :5].sum() > (limit + 0.5) * np.sqrt(min(lags, 5))  # its tail is long
        return cls(bool(each.any() or together), bool(clustered))

    def __bool__(self) -> bool:
        return self.correlated or self.clustered


@dataclass(frozen=True, eq=False)
class Autoregressions:
    """A stationary autoregression with unit variance for each whitened column."""

    coefficients: Array  # (columns, lags)
    variances: Array  # of the innovations

    @classmethod
    def fit(cls, residuals: Array, seen: Mask) -> Self:
        """To the columns times R^(-1/2), so that a persistent common factor counts only once.

        Whitening by the rows' own correlations R hides some autocorrelation. As much is added back
        as it hides in simulated series. With too few complete rows for R, the columns are used.
        """
        (n, p), complete = residuals.shape, seen.all(axis=1, keepdims=True)
        if complete.sum() < max(2 * p, n / 2):
            return cls._solve(_autocorrelations(residuals, seen), seen)
        seen = seen & complete
        found = rho = _autocorrelations(_whitened(residuals * seen, seen), seen)
        noise = np.random.default_rng(0).standard_normal((2, BURN_IN + n, p))
        for _ in range(3):
            hidden = [
                _autocorrelations(own, seen) - _autocorrelations(_whitened(own, seen), seen)
                for own in cls._solve(rho, seen).filter(noise) * seen
            ]
            rho = found + np.mean(hidden, axis=0)
        return cls._solve(rho, seen)

    @classmethod
    def _solve(cls, rho: Array, seen: Mask) -> Self:
        """By Yule and Walker's equations, each of the order with the least AIC."""
        counts = np.maximum(seen.sum(axis=0), 1)
        coefficients, variances = _levinson(rho, counts)
        # Centring took the variance of the mean from every autocovariance.
        lost = (variances / (1 - coefficients.sum(axis=1)) ** 2 / counts).clip(max=0.5)[:, None]
        return cls(*_levinson(rho * (1 - lost) + lost, counts))

    def filter(self, noise: Array) -> Array:
        """The series that (tables, BURN_IN + rows, columns) standard normal noise drives."""
        series = [
            scipy.signal.lfilter([np.sqrt(variance)], np.append(1, -own), noise[..., j])
            for j, (own, variance) in enumerate(zip(self.coefficients, self.variances, strict=True))
        ]
        return np.stack(series, axis=-1)[:, BURN_IN:]


def _autocorrelations(residuals: Array, seen: Mask) -> Array:
    """(columns, lags + 1), from the pairs of rows that are seen."""
    lags = min(MOST_LAGS, len(residuals) // 10)
    pairs = np.maximum(autocovariances(seen.T.astype(float), lags).round(), 1)
    rho = autocovariances(_standardised(residuals, seen), lags) / pairs
    rho[:, 0] = 1
    return rho


def _whitened(residuals: Array, seen: Mask) -> Array:
    series = _standardised(residuals, seen)
    values, vectors = np.linalg.eigh(series @ series.T)
    kept = values > 1e-9 * values[-1]
    return series.T @ (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T


def _levinson(rho: Array, counts: Array) -> tuple[Array, Array]:
    """Levinson and Durbin's recursion on (columns, lags + 1) autocorrelations."""
    columns, lags = len(rho), rho.shape[1] - 1
    current, variance = np.zeros((columns, lags)), np.ones(columns)
    best, best_variance, least = current.copy(), variance.copy(), np.zeros(columns)
    for k in range(lags):
        explained = np.vecdot(current[:, :k], rho[:, k:0:-1])
        partial = ((rho[:, k + 1] - explained) / variance).clip(-0.97, 0.97)
        current[:, :k] -= partial[:, None] * current[:, :k][:, ::-1]
        current[:, k], variance = partial, variance * (1 - partial**2)
        better = (criterion := counts * np.log(variance) + 2 * (k + 1)) < least
        best[better], best_variance[better] = current[better], variance[better]
        least = np.minimum(criterion, least)
    return best, best_variance
