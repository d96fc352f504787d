"""Frequentist intervals from the data alone, which keep their coverage where the theory fails."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from bayescov.diagnostics.bootstrap import Bootstrap
from bayescov.diagnostics.calibration import calibration
from bayescov.diagnostics.reference import Normal, Reference
from bayescov.diagnostics.simulation import Simulation
from bayescov.functionals.base import Functional
from bayescov.numerics import Array, Mask

SCORES = np.linspace(-3.5, 3.5, 15)


@dataclass(frozen=True, eq=False)
class Confidence:
    """For each scalar: an interval, and its confidence distribution's quantiles at `SCORES`."""

    estimate: Array  # the median
    lower: Array
    upper: Array
    quantiles: Array
    unreliable: Mask  # whether a simulation failed its check, or could not be run
    kinked: Mask  # whether the function has a kink near the estimate
    stretch: Array  # of the pivot's scores, by simulation

    @classmethod
    def of(
        cls, reference: Reference, functionals: Sequence[Functional], normal: Normal, ci_prob: float
    ) -> Self:
        """``normal`` must be taken at the estimate, not at the truth.

        Empty cells and autocorrelation leave fewer effective rows, which biases an estimate as well
        as spreading it. Heavy tails only stretch the interval.
        """
        scores = np.append(SCORES, ndtri([(1 - ci_prob) / 2, (1 + ci_prob) / 2]))
        share, least_scale = _effective_share(reference, normal)
        wider = normal.tail_inflation * normal.serial_inflation / normal.simulated_inflation
        z, fit = np.outer(np.sqrt(wider), scores), replace(reference.fit, share=share[:, None])
        limits, stretch = np.full(z.shape, np.nan), np.ones(len(z))
        unreliable, kinked, in_rest = np.zeros((3, len(z)), dtype=bool)
        wanted = (normal.sd > 0) & ~(
            normal.tied | normal.unseen | normal.wanders | normal.off_graph | normal.unbounded
        )

        rest, first = [], 0
        bootstrapped: Simulation | None = None
        for functional in functionals:
            own = slice(first, first := first + functional.size(fit.sample.layout))
            if not wanted[own].any():
                continue
            local, simulation = fit.for_scalars(own), reference.simulation(functional)
            if reference.is_too_biased(functional) and not functional.is_pairwise:
                unreliable[own] = True
            elif reference.graph or functional.confidence(local, z[own, :1]) is None:
                rest.append(functional)
                in_rest[own], bootstrapped = True, bootstrapped or simulation
            else:
                shift, scale = calibration(functional, local, simulation) if simulation else (0, 1)
                scale = np.maximum(scale, least_scale[own, None])
                stretch[own] = scale[:, 0]
                limits[own] = functional.confidence(local, shift + scale * z[own])
        if rest:
            unreliable[in_rest] = True
            if (bootstrap := Bootstrap.of(reference, bootstrapped, rest)).feasible:
                least_sd = normal.sd * np.sqrt(normal.simulated_inflation) * (share != 1)
                limits[in_rest], passed, kinked[in_rest] = bootstrap.limits(
                    z[in_rest], least_sd[in_rest]
                )
                unreliable[in_rest] = ~passed

        limits[~wanted | kinked] = np.nan
        unreliable &= wanted
        estimate, lower, upper = np.where(
            unreliable, np.nan, limits[:, [len(SCORES) // 2, -2, -1]].T
        )
        return cls(estimate, lower, upper, limits[:, :-2], unreliable, kinked & wanted, stretch)

    @classmethod
    def withheld(cls, size: int) -> Self:
        nothing, no = np.full((len(SCORES), size), np.nan), np.zeros(size, dtype=bool)
        return cls(nothing[0], nothing[1], nothing[2], nothing.T, no, no, np.ones(size))

    @property
    def ends_95(self) -> Array:
        """(2, scalars), whatever the probability of `lower` and `upper`."""
        share, below = np.modf(np.interp(ndtri([0.025, 0.975]), SCORES, range(len(SCORES))))
        low, high = (self.quantiles[:, below.astype(int) + step] for step in (0, 1))
        return (low + share * (high - low)).T

    def mass(self, lower: Array, upper: Array) -> Array:
        """The confidence that the truth lies between two values; NaN where that is unknown."""
        scores = np.full((len(lower), 2), np.nan)
        for i in np.flatnonzero(np.isfinite(self.quantiles).any(axis=1)):
            scores[i] = np.interp([lower[i], upper[i]], self.quantiles[i], SCORES)
        return ndtr(scores[:, 1]) - ndtr(scores[:, 0])


def _effective_share(reference: Reference, normal: Normal) -> tuple[Array, Array]:
    """The share of the rows behind each scalar, and the least by which to stretch its scores.

    Simulated cells go missing completely at random, which can lose less than the user's did, so
    with empty cells no simulation may narrow an interval. No scalar has fewer rows than the rarest
    pair of columns; what more it loses, beyond the fit of so few rows or to a t's ν, stretches it.
    """
    sample, share = reference.fit.sample, 1 / np.nan_to_num(normal.latent_inflation, nan=1)
    if not sample.has_latent:
        return share / normal.simulated_inflation, 0 * share
    least, spare = sample.least_share, 1.0
    if missing := sample.missingness:
        spare -= (len(sample.layout.columns) + len(sample.layout.terms)) / missing.rarest_pair.min()
    scale = np.sqrt(np.maximum(spare * least / share, 1))
    return np.maximum(share, least * ~normal.pairwise) / normal.simulated_inflation, scale
