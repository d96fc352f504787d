"""Tables like the user's, simulated and fitted, for rows that have no exact pivots.

They have the same design, weights and empty cells, and any autocorrelation that the rows show.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.parameters import Parameters
from bayescov.data.rows import Rows
from bayescov.diagnostics.serial import BURN_IN, Autoregressions
from bayescov.likelihoods.base import Likelihood
from bayescov.numerics import Array, linalg
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.graph import Graph
from bayescov.numerics.threads import blocks, lengths

FEWEST, MOST, BUDGET = 100, 400, 1e10  # tables, and the multiplications for all their fits
MOST_FAILURES = 0.05  # the share of the tables that may have no estimate
PILOT = 16  # tables that are kept whole


@dataclass(frozen=True, eq=False)
class Simulation:
    """``serial`` has each pool's model of its errors, or None where they are independent."""

    likelihood: Likelihood
    graph: Graph | None
    fit: Fit
    serial: Sequence[Autoregressions | None]

    @property
    def count(self) -> int:
        """How many tables can be afforded."""
        return int(min(BUDGET / self.likelihood.refit_work, MOST))

    def noise(self, rng: np.random.Generator, size: int) -> list[Array]:
        """Each pool's (tables, rows, p) errors, with uncorrelated columns of unit variance."""
        p, drawn = len(self.likelihood.layout.columns), []
        for pool, serial in enumerate(self.serial):
            rows = len(self.likelihood.design.members[pool]) + BURN_IN * bool(serial)
            white = self.likelihood.white_noise(rng, pool, (size, rows, p))
            drawn.append(serial.filter(white) if serial else white)
        return drawn

    def tables(self, truth: Parameters, noise: list[Array]) -> list[Rows]:
        design = self.likelihood.design
        errors = np.empty((len(noise[0]), *design.rows.values.shape))
        for own, white, matrix in zip(design.members, noise, truth.matrices, strict=True):
            # The symmetric root keeps each column nearest to its own series.
            values, vectors = np.linalg.eigh(linalg.to_correlation(matrix.covariance))
            root = vectors * np.sqrt(values.clip(0))[..., None, :] @ vectors.mT
            errors[:, own] = white @ (
                root * np.sqrt(linalg.diagonal(matrix.covariance))[..., None, :]
            )
        return self.likelihood.simulate(truth, errors)

    def refit(self, rows: Rows) -> Fit | None:
        """None if these rows have no estimate of the rank that the user's rows have."""
        try:
            fit = self.likelihood.refit(rows, self.graph)
        except np.linalg.LinAlgError:
            return None
        pairs = zip(fit.estimate.matrices, self.fit.estimate.matrices, strict=True)
        return fit if all(new.rank >= old.rank for new, old in pairs) else None

    def sizes(self, count: int) -> list[int]:
        """Of the batches in which to simulate."""
        return lengths(blocks(count, self.likelihood.design.rows.values.size // 16))

    @cached_property
    def truth(self) -> Parameters:
        """What `fits` are simulated from.

        With empty cells the estimate overfits the columns that have few values, and tables
        simulated from it would show too little error. It is shrunk, and those columns most.
        """
        strength = len(self.likelihood.layout.columns)
        return Fit.of(self.likelihood.shrunk(strength), self.graph).estimate

    @cached_property
    def _results(self) -> tuple[list[Fit], list[Rows]]:
        if self.count < FEWEST or not all(one.rank for one in self.fit.estimate.matrices):
            return [], []
        rng, failures, fits, kept = np.random.default_rng(0), 0, [], []
        with serial_blas():
            for size in self.sizes(self.count):
                for rows in self.tables(self.truth, self.noise(rng, size)):
                    if fit := self.refit(rows):
                        fits.append(fit)
                        kept += [rows] * (len(fits) <= PILOT)
                    elif (failures := failures + 1) > MOST_FAILURES * self.count:
                        return [], []
        return fits, kept

    @property
    def fits(self) -> list[Fit]:
        """Empty if the tables cannot be afforded, or too many have no estimate."""
        return self._results[0]

    @property
    def pilot(self) -> list[tuple[Rows, Fit]]:
        """The first few tables, with their fits."""
        return list(zip(self._results[1], self.fits, strict=False))
