"""The (x, y) curves of one panel of the overlay, for each kind of plot."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtr, ndtri

from bayescov.numerics import Array

POINTS = 256
LEVELS = ndtr(np.linspace(-3, 3, POINTS))
SCORES = np.linspace(-3.8, 3.8, POINTS)
NOTHING = np.full((2, POINTS), np.nan)


def segment(start: tuple[float, float], end: tuple[float, float]) -> Array:
    return np.linspace(start, end, POINTS).T


class View(ABC):
    xlabel: ClassVar[str] = ""
    ylabel: ClassVar[str]

    @abstractmethod
    def posterior(self, draws: Array) -> Array: ...

    @abstractmethod
    def normal(self, center: float, sd: float) -> Array: ...

    def mark(self, value: float, extent: Array) -> Array:
        """A line at one value of the functional, across the (2, 2) extent of the other curves."""
        return segment((value, 0), (value, extent[1, 1]))

    def span(self, lower: float, upper: float, extent: Array, row: int) -> Array:
        """A bar along a range of the functional, in a row of the margin."""
        return segment((lower, -0.05 * row * extent[1, 1]), (upper, -0.05 * row * extent[1, 1]))


class Density(View):
    ylabel = "density"

    def posterior(self, draws: Array) -> Array:
        # Far tails would squeeze the rest out of view; ArviZ's bandwidth assumes unit scale.
        low, high = np.quantile(draws, [0.0005, 0.9995])
        if not high > low:
            return NOTHING
        unit = (draws[(draws >= low) & (draws <= high)] - low) / (high - low)
        grid, density, _ = array_stats.kde(unit, grid_len=POINTS)
        return np.array([low + grid * (high - low), density / (high - low)])

    def normal(self, center: float, sd: float) -> Array:
        return np.array(
            [center + sd * SCORES, np.exp(-(SCORES**2) / 2) / (sd * np.sqrt(2 * np.pi))]
        )


class Cumulative(View):
    ylabel = "cumulative probability"

    def posterior(self, draws: Array) -> Array:
        return np.array([np.quantile(draws, LEVELS), LEVELS])

    def normal(self, center: float, sd: float) -> Array:
        return np.array([center + sd * SCORES, ndtr(SCORES)])


class Quantiles(View):
    xlabel, ylabel = "standard normal quantile", "quantile"

    def posterior(self, draws: Array) -> Array:
        return np.array([ndtri(LEVELS), np.quantile(draws, LEVELS)])

    def normal(self, center: float, sd: float) -> Array:
        return segment((-3, center - 3 * sd), (3, center + 3 * sd))

    def mark(self, value: float, extent: Array) -> Array:
        return segment((-3, value), (3, value))

    def span(self, lower: float, upper: float, extent: Array, row: int) -> Array:
        return segment((-3 - 0.25 * row, lower), (-3 - 0.25 * row, upper))


VIEWS: dict[str, View] = {"kde": Density(), "ecdf": Cumulative(), "qq": Quantiles()}
