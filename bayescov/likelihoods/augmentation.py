"""The compiled loop over one pool's empty cells and parameters, as a sampler or as EM."""

from dataclasses import dataclass

import numpy as np

from bayescov.likelihoods.pattern import Pattern
from bayescov.numerics import Array, linalg
from bayescov.numerics.imputation import Holes, iterate
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import State

EM_STEPS_A_CHECK, MOST_EM_STEPS, MOST_EM_WORK = 4, 4000, 1e11
SINGULAR = 1e-7  # the share of a column's variance that the others leave unexplained


@dataclass(eq=False)
class Augmentation:
    """A chain under a conjugate prior, which adds ``prior_gram`` to the rows' Gram matrix.

    Were the rows complete, the precision's posterior would be a Wishart with their number plus
    ``extra_dof`` degrees of freedom. ``forms`` is the chain's state.
    """

    pattern: Pattern
    holes: Holes
    prior_gram: Array
    extra_dof: float
    forms: Array

    def __post_init__(self) -> None:
        order, d = self.pattern.stacked_order, self.pattern.design.width
        self._prior = np.ascontiguousarray(self.prior_gram[order][:, order])
        self._grams = np.empty_like(self.forms)
        self._diagonal = np.cumsum(np.arange(d, len(order)) + 1) - 1  # of the lines, when packed
        self._dof = self.pattern.column_counts + self.extra_dof
        self._places = np.argsort(self.pattern.order)

    def draw(self, rng: np.random.Generator, size: int, thin: int) -> tuple[Array, State]:
        """The next ``size`` kept draws of the coefficients and the precision."""
        steps, p = size * thin, len(self._dof)
        line_noise = rng.standard_normal((steps, self._diagonal[-1] + 1))
        dof = self._dof - np.arange(p)[::-1]
        line_noise[:, self._diagonal] = np.sqrt(rng.chisquare(dof, (steps, p)))
        cell_noise = rng.standard_normal((steps, self.pattern.cells))
        coefficients, precisions = self._iterate(cell_noise, line_noise, False, size)
        return coefficients, State(Matrices(precision=precisions))

    def maximise(self, tolerance: float) -> tuple[Array, Array, Array] | None:
        """EM's coefficients and precision, and the design's Gram matrix; None if it finds none.

        With too few complete rows the likelihood is unbounded, and EM may head for a singular
        covariance.
        """
        d, steps = self.pattern.design.width, EM_STEPS_A_CHECK
        cell_noise = np.zeros((steps, self.pattern.cells))
        line_noise = np.zeros((steps, self._diagonal[-1] + 1))
        line_noise[:, self._diagonal] = np.sqrt(self._dof)
        squares = linalg.diagonal(self.holes.base.sum(axis=0)) / self._dof[0]
        change = np.inf
        for _ in range(int(np.clip(MOST_EM_WORK / self.pattern.work, 40, MOST_EM_STEPS)) // steps):
            last = self.forms[-1].copy()
            coefficients, precision = self._iterate(cell_noise, line_noise, True, 1)
            sizes = linalg.diagonal(self.forms[-1])
            if not (sizes[d:] * squares[d:] < 1 / SINGULAR).all():
                return None
            units = linalg.outer(np.sqrt(np.append(1 / squares[:d], sizes[d:])))
            if (change := (abs(self.forms[-1] - last) / units).max()) < tolerance:
                break
        found = coefficients[0], precision[0], self._grams[0, :d, :d].copy()
        return found if change < max(tolerance, 1e-4) else None

    def _iterate(
        self, cell_noise: Array, line_noise: Array, expect: bool, kept: int
    ) -> tuple[Array, Array]:
        p, places = len(self._dof), self._places
        precisions = np.empty((kept, p, p))
        coefficients = np.empty((kept, self.pattern.design.width, p))
        noise, state = (cell_noise, line_noise), (self.forms, self._grams)
        iterate(self.holes, self._prior, *noise, expect, *state, precisions, coefficients)
        if len(self.forms) == 1:
            return coefficients, precisions
        return coefficients[..., places], precisions[:, places[:, None], places]
