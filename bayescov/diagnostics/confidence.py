"""Frequentist intervals from the data alone, which keep their coverage where the theory fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from bayescov.diagnostics.bootstrap import Bootstrap
from bayescov.diagnostics.normal import Approximation, Normal
from bayescov.diagnostics.posterior import quantiles
from bayescov.functionals.base import Functional
from bayescov.numerics import Array, Mask

SCORES = np.linspace(-3.5, 3.5, 15)
GREATEST_SCORE = 7.5  # further out, a normal probability rounds to one


@dataclass(frozen=True, eq=False)
class Confidence:
    """For each scalar: an interval, and its confidence distribution's quantiles at `SCORES`."""

    estimate: Array  # the median
    lower: Array
    upper: Array
    quantiles: Array
    inflation: Array  # of the variance, by heavy tails
    unreliable: Mask  # whether the bootstrap failed its check, or could not be run

    @classmethod
    def of(
        cls, data: Approximation, functionals: Sequence[Functional], normal: Normal, ci_prob: float
    ) -> Self:
        """``normal`` must be taken at the estimate, not at the truth."""
        scores = np.append(SCORES, ndtri([(1 - ci_prob) / 2, (1 + ci_prob) / 2]))
        stretch = np.sqrt(np.nan_to_num(normal.tail_inflation * normal.missing_inflation, nan=1))
        z = np.clip(np.outer(stretch, scores), -GREATEST_SCORE, GREATEST_SCORE)
        limits, unreliable = np.full(z.shape, np.nan), np.zeros(len(z), dtype=bool)
        wanted = (normal.sd > 0) & ~normal.tied

        rest, in_rest, first = [], np.zeros(len(z), dtype=bool), 0
        for functional in functionals:
            own = slice(first, first := first + functional.size(data.sample.layout))
            if not wanted[own].any():
                continue
            exact = (
                None if data.graph else functional.confidence(data.sample, data.estimate, z[own])
            )
            if exact is None:
                rest.append(functional)
                in_rest[own] = True
            else:
                limits[own] = exact
        if rest:
            unreliable[in_rest] = True
            if (bootstrap := Bootstrap(data.sample, data.estimate, data.graph, rest)).feasible:
                limits[in_rest], passed = bootstrap.limits(z[in_rest])
                unreliable[in_rest] = ~passed

        limits[~wanted] = np.nan
        unreliable &= wanted
        estimate, lower, upper = np.where(
            unreliable, np.nan, limits[:, [len(SCORES) // 2, -2, -1]].T
        )
        return cls(estimate, lower, upper, limits[:, :-2], normal.tail_inflation, unreliable)

    @property
    def ends_95(self) -> Array:
        """(2, scalars), whatever the probability of `lower` and `upper`."""
        return quantiles(self.quantiles, (ndtri([0.025, 0.975]) - SCORES[0]) / np.ptp(SCORES))

    def mass(self, lower: Array, upper: Array) -> Array:
        """The confidence that the truth lies between two values; NaN where that is unknown."""
        scores = np.full((len(lower), 2), np.nan)
        for i in np.flatnonzero(np.isfinite(self.quantiles).any(axis=1)):
            scores[i] = np.interp([lower[i], upper[i]], self.quantiles[i], SCORES)
        return ndtr(scores[:, 1]) - ndtr(scores[:, 0])
