"""Correcting a pivot by simulation: Beran's (1987) prepivoting.

In each simulated table, the pivot gives the simulation's truth a normal score. Those scores would
be standard normal if the pivot were exact. Their mean and spread say how to move the user's limits.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescov.data.fit import Fit
from bayescov.diagnostics.simulation import Simulation
from bayescov.functionals.base import Functional
from bayescov.numerics import Array

GRID = np.array([-12, -7, -4.5, -3, -2, -1, 0, 1, 2, 3, 4.5, 7, 12])


def calibration(functional: Functional, fit: Fit, simulation: Simulation) -> tuple[Array, Array]:
    """The (scalars, 1) mean and sd of the truth's score; 0 and 1 unless they clearly are not."""
    true = functional.value(simulation.truth)
    grid, fits = np.tile(GRID, (len(true), 1)), simulation.fits
    limits: Any = (functional.confidence(replace(one, share=fit.share), grid) for one in fits)
    scores = np.ma.masked_invalid([_score(own, true) for own in limits])
    count, mean, sd = scores.count(axis=0), scores.mean(axis=0), scores.std(axis=0)
    mean, sd = (np.where(count > len(fits) / 2, own.filled(np.nan), np.nan) for own in (mean, sd))
    with np.errstate(invalid="ignore", divide="ignore"):
        shift = unless_noise(mean, sd**2 / count)
        scale = np.exp(unless_noise(np.log(sd), 1 / (2 * count)))
    return shift[:, None], scale[:, None]


def _score(limits: Array, values: Array) -> Array:
    """Where each value falls among its limits at the `GRID`."""
    above = np.clip((limits <= values[:, None]).sum(axis=1), 1, len(GRID) - 1)
    low, high = (limits[np.arange(len(limits)), place] for place in (above - 1, above))
    with np.errstate(invalid="ignore", divide="ignore"):
        between = np.clip((values - low) / (high - low), 0, 1)
    return GRID[above - 1] + between * np.diff(GRID)[above - 1]


def unless_noise(estimate: Array, variance: Array) -> Array:
    """An estimate shrunk towards zero, and to zero if it is within √2 standard errors of it."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return estimate * np.fmax(1 - 2 * variance / estimate**2, 0)
