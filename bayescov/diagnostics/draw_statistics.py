"""Statistics of the draws of many scalars at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from bayescov.numerics import Array
from bayescov.numerics.convergence import ess_and_r_hat
from bayescov.numerics.linalg import unit_of
from bayescov.numerics.threads import blocks, thread_map


def sup_distance(ordered: Array, center: Array, sd: Array) -> Array:
    """sup |empirical CDF - normal CDF|, for values sorted along their last axis."""
    size = ordered.shape[-1]
    with np.errstate(invalid="ignore", divide="ignore"):
        cdf = ndtr((ordered - center[..., None]) / np.where(sd > 0, sd, np.nan)[..., None])
    return abs(cdf - (np.arange(size) + 0.5) / size).max(axis=-1) + 0.5 / size


@dataclass(frozen=True, eq=False)
class DrawStatistics:
    """Each field has a value for each scalar."""

    mean: Array
    sd: Array
    ks: Array
    ess: Array
    r_hat: Array
    median: Array
    lower: Array
    upper: Array
    lower_95: Array
    upper_95: Array

    @classmethod
    def of(cls, draws: Array, center: Array, sd: Array, ci_prob: float) -> Self:
        """From (chain, draw, scalars) values, and the normal to compare them with."""
        levels = np.array([1, 1 - ci_prob, 1 + ci_prob, 0.05, 1.95]) / 2

        def describe(block: slice) -> Array:
            series = np.ascontiguousarray(np.moveaxis(draws[..., block], -1, 0))
            ordered = np.sort(series.reshape(len(series), -1))
            ordered[~np.isfinite(ordered[:, [0, -1]]).all(axis=1)] = np.nan  # NaN sorts last
            unit = unit_of(abs(ordered[:, [0, -1]]).max(axis=1))
            spread = unit * (ordered / unit[:, None]).std(
                axis=-1, ddof=min(1, draws[..., 0].size - 1)
            )
            ks = sup_distance(ordered, center[block], sd[block])
            mixing = np.where(np.isnan(ordered[:, 0]), np.nan, ess_and_r_hat(series))
            quantiles = np.quantile(ordered, levels, axis=-1)
            return np.array([ordered.mean(-1), spread, ks, *mixing, *quantiles])

        parts = blocks(draws.shape[-1], 2 * draws[..., 0].size)
        return cls(*np.concatenate(list(thread_map(describe, parts)), axis=1))
