"""The double bootstrap (Beran 1987; Hall 1992), for functionals that have no pivot.

1. Resample estimates from the fitted model, and resample each of those once more.
2. What changes between the two levels says how the bias and the spread depend on the truth. That
   carries them from the estimate back to the truth, on a scale without limits.
3. Give no interval if the bias changes too fast for that, or if the function has a kink nearby.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescov.data.parameters import Parameters
from bayescov.diagnostics.calibration import unless_noise
from bayescov.diagnostics.links import Link, probes
from bayescov.diagnostics.reference import Reference
from bayescov.diagnostics.resamplers import Resampler, StatisticResampler, TableResampler
from bayescov.diagnostics.simulation import Simulation
from bayescov.functionals.base import Functional, values_of
from bayescov.numerics import Array, Mask
from bayescov.numerics.linalg import unit_of
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import thread_map

GREATEST_DRIFT = 0.5  # of the bias between levels, in standard errors
PATHS, POINTS = 64, 17  # towards resamples, along which kinks are looked for
GREATEST_ROUGHNESS = 2e-3  # of a sixth difference along a path, in standard errors


@dataclass(frozen=True, eq=False)
class Bootstrap:
    estimate: Parameters
    resampler: Resampler
    functionals: Sequence[Functional]

    @classmethod
    def of(
        cls, reference: Reference, simulation: Simulation | None, functionals: Sequence[Functional]
    ) -> Self:
        plain = StatisticResampler(reference.fit, reference.graph)
        resampler = TableResampler(simulation) if simulation and plain.sizes else plain
        return cls(reference.fit.estimate, resampler, functionals)

    @property
    def feasible(self) -> bool:
        return bool(self.resampler.sizes)

    def limits(self, z: Array, least_sd: Array) -> tuple[Array, Mask, Mask]:
        """(scalars, scores) confidence limits, which scalars pass the check, and which have kinks.

        Resamples that spread less than ``least_sd`` are stretched to it.
        """
        sizes = self.resampler.sizes
        rngs, paths = (
            np.random.default_rng(0).spawn(len(sizes)),
            PATHS - np.cumsum([0, *sizes[:-1]]),
        )
        try:
            jobs = list(zip(rngs, sizes, paths, strict=True))
            batches, roughness = zip(*thread_map(self._levels, jobs), strict=True)
        except np.linalg.LinAlgError:
            none = np.zeros(len(z), dtype=bool)
            return np.full(z.shape, np.nan), none, none
        levels, value = np.concatenate(batches, axis=1), self._values(self.estimate)
        link = Link.of(np.vstack([self._values(probes(self.estimate.layout)), value]))
        units = np.where(np.isinf(link.high), unit_of(abs(levels[0]).max(axis=0)), 1)
        levels, value, least_sd = levels / units, value / units, least_sd / units
        with np.errstate(all="ignore"):
            plain_sd, centre = levels[0].std(axis=0), link.free(value)
            scores = z.T * np.fmax(least_sd / plain_sd, 1)
            first, second, paired = link.free(levels)
            bias, next_bias = first.mean(axis=0) - centre, (second - first).mean(axis=0)
            t, u, v = (own - own.mean(axis=0) for own in (first, second - first, paired))
            sd, next_sd = t.std(axis=0), u.std(axis=0)
            skew = np.clip((t**3).mean(axis=0) / sd**3, -1, 1)
            # How the spread grows with the truth. u and v share their noise, so much of it cancels.
            terms = t * (u**2 - v**2) / (2 * sd * next_sd**2)
            growth = unless_noise(terms.mean(axis=0), terms.var(axis=0) / len(terms))
            error = -scores + skew * (scores**2 - 1) / 6 - skew**2 * scores**3 / 108
            spread = sd**2 / next_sd * error / np.maximum(1 + growth * error, 0.3)
            limits = link.restore(centre - (2 * bias - next_bias) - spread)
        kinked = np.max(roughness, axis=0) > GREATEST_ROUGHNESS * plain_sd * units
        return (limits * units).T, abs(next_bias - bias) < GREATEST_DRIFT * sd, kinked

    def _values(self, at: Parameters) -> Array:
        return values_of(self.functionals, at)

    def _levels(self, job: tuple[np.random.Generator, int, int]) -> tuple[Array, Array]:
        """Values in resamples, in their resamples, and in the resamples whose noise those reuse.

        Then each scalar's roughness on the paths to some of the resamples.
        """
        rng, size, paths = job
        first, second = self.resampler.levels(rng, size)
        values = self._values(first)
        levels = np.array([values, self._values(second), np.roll(values, 1, axis=0)])
        roughness = [
            np.zeros(one.size(first.layout))
            if one.is_smooth or paths <= 0
            else self._roughness(one, first, paths)
            for one in self.functionals
        ]
        return levels, np.concatenate(roughness)

    def _roughness(self, functional: Functional, resamples: Parameters, paths: int) -> Array:
        """The greatest sixth difference on straight paths from the estimate to some resamples.

        With steps of size h, it is of order h⁶ for a smooth function, and h at a kink. Paths
        between Cholesky factors stay far from singular matrices.
        """
        steps, matrices = np.linspace(0, 1, POINTS)[:, None, None, None], []
        for start, ends in zip(self.estimate.matrices, resamples.matrices, strict=True):
            side = "factor" if start.rank == ends.rank == start.p else "covariance"
            along = steps if side == "factor" else steps / 2  # which stops short of a zero variance
            path = (1 - along) * getattr(start, side) + along * getattr(ends, side)[:paths]
            matrices.append(Matrices(min(start.rank, ends.rank), **{side: path}))
        values = functional.value(replace(self.estimate, matrices=matrices))
        return np.nan_to_num(abs(np.diff(values, n=6, axis=0))).max(axis=(0, 1))
