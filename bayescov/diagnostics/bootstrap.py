"""A parametric bootstrap that corrects its own bias, and checks that it can.

Each resample is resampled once more. What changes between the two levels says how the bias and
the spread depend on the truth, and so how to carry them from the estimate back to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from bayescov.data.gaussians import Gaussians
from bayescov.data.layout import Layout
from bayescov.data.sample import Sample
from bayescov.functionals.base import Functional, values_of
from bayescov.numerics import Array, Mask, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import fit_graph
from bayescov.numerics.laws import scatter_root
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import blocks, seeded, thread_map

FEWEST, MOST, BUDGET = 200, 1000, 2e9  # resamples, and resamples times the cube of a fit's size
MOST_FREE_ENTRIES = 500  # of a graph that is not decomposable, whose every fit is iterative
GREATEST_DRIFT = 0.5  # of the bias between levels, in standard errors
PROBES = 48


@dataclass(frozen=True, eq=False)
class Link:
    """A scale without limits for each scalar: logit if it has two, log if it is positive."""

    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array) -> "Link":
        """From (many, scalars) values at widely different parameters."""
        least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        bounded = (least >= -1) & (most <= 1)
        return cls(np.select([least >= 0, bounded], [0, -1], -np.inf), np.where(bounded, 1, np.inf))

    def free(self, values: Array) -> Array:
        between = logit((values - self.low) / (self.high - self.low))
        return np.select([self.high == 1, self.low == 0], [between, np.log(values)], values)

    def restore(self, free: Array) -> Array:
        between = self.low + (self.high - self.low) * expit(free)
        return np.select([self.high == 1, self.low == 0], [between, np.exp(free)], free)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    sample: Sample
    estimate: Gaussians
    graph: Graph | None
    functionals: Sequence[Functional]

    @property
    def feasible(self) -> bool:
        fitted = all(matrix.rank for matrix in self.estimate.matrices)
        return fitted and (not self._iterative or self._size <= MOST_FREE_ENTRIES)

    def limits(self, z: Array) -> tuple[Array, Mask]:
        """(scalars, scores) confidence limits, and which scalars passed the check."""
        count = int(np.clip(BUDGET / self._size**3, FEWEST, MOST))
        jobs = seeded(np.random.default_rng(0), blocks(count, self._size**2, at_least=4))
        link, levels = self._link, np.concatenate([*thread_map(self._levels, jobs)], axis=1)
        with np.errstate(all="ignore"):
            centre = link.free(self._values(self.estimate))
            first, second, paired = link.free(levels)
            bias, next_bias = first.mean(axis=0) - centre, (second - first).mean(axis=0)
            t, u, v = (own - own.mean(axis=0) for own in (first, second - first, paired))
            sd, next_sd = t.std(axis=0), u.std(axis=0)
            skew = np.clip((t**3).mean(axis=0) / sd**3, -1, 1)
            # How the spread grows with the truth. u and v share their noise, so much of it
            # cancels; the estimate is shrunk by what remains.
            terms = t * (u**2 - v**2) / (2 * sd * next_sd**2)
            growth = terms.mean(axis=0)
            growth *= np.fmax(1 - 2 * terms.var(axis=0) / (count * growth**2), 0)
            error = -z.T + skew * (z.T**2 - 1) / 6 - skew**2 * z.T**3 / 108
            spread = sd**2 / next_sd * error / np.maximum(1 + growth * error, 0.3)
            limits = link.restore(centre - (2 * bias - next_bias) - spread)
        return limits.T, abs(next_bias - bias) < GREATEST_DRIFT * sd

    @property
    def _iterative(self) -> bool:
        return self.graph is not None and not self.graph.decomposable

    @property
    def _size(self) -> int:
        return len(self.graph.free[0]) if self.graph and self._iterative else self.sample.scatter.p

    def _values(self, at: Gaussians) -> Array:
        return values_of(self.functionals, at)

    @cached_property
    def _link(self) -> Link:
        probes = self._values(_probes(self.sample.layout))
        return Link.of(np.vstack([probes, self._values(self.estimate)]))

    @cached_property
    def _roots(self) -> list[Array]:
        return [matrix.covariance_root for matrix in self.estimate.matrices]

    def _levels(self, job: tuple[np.random.Generator, int]) -> Array:
        """Values in resamples, in their resamples, and in the resamples whose noise those reuse."""
        rng, size = job
        dof, layout = self.sample.scatter.dof, self.sample.layout
        noise = [
            scatter_root(rng, int(m), r.shape[-1], size)
            for r, m in zip(self._roots, dof, strict=True)
        ]
        shifts = rng.standard_normal((size, layout.n_classes, len(layout.columns), 1))
        first, roots = self._resample(self._roots, self.estimate.means, noise, shifts)
        # The same noise again, in other pairs, makes the levels identical for an exact pivot.
        again = [np.roll(own, 1, axis=0) for own in noise]
        second, _ = self._resample(roots, first.means, again, np.roll(shifts, 1, axis=0))
        values = self._values(first)
        return np.array([values, self._values(second), np.roll(values, 1, axis=0)])

    def _resample(
        self, roots: list[Array], means: Array, noise: list[Array], shifts: Array
    ) -> tuple[Gaussians, list[Array]]:
        """Estimates from new data with these covariance roots and means, and their own roots."""
        sample, layout = self.sample, self.sample.layout
        means = np.broadcast_to(means, shifts.shape[:-1]).copy()
        for k, n in enumerate(sample.counts) if sample.known_mean is None else ():
            root = roots[layout.group_of(k)]
            means[:, k] += (root @ shifts[:, k, : root.shape[-1]])[..., 0] / np.sqrt(n)
        roots = [
            r @ a / np.sqrt(n) for r, a, n in zip(roots, noise, sample.group_rows, strict=True)
        ]
        if self.graph is None:
            fits = [Matrices(covariance=root @ root.mT, rank=root.shape[-1]) for root in roots]
            return Gaussians(layout, fits, means), roots
        pairs = zip(roots, self.estimate.matrices, strict=True)
        fits = [fit_graph(self.graph, root @ root.mT, start.precision) for root, start in pairs]
        return Gaussians(layout, fits, means), [fit.covariance_root for fit in fits]


def _probes(layout: Layout) -> Gaussians:
    """Parameters of every size, with weak and strong correlations, to find a functional's range."""
    rng, p = np.random.default_rng(0), len(layout.columns)
    shape = (PROBES, len(layout.groups))
    loadings = rng.standard_normal((*shape, p, 2)) * 10 ** rng.uniform(-2, 2, (*shape, 1, 2))
    units = 10 ** (rng.uniform(-2, 2, (*shape, p)) + rng.uniform(-4, 4, (*shape, 1)))
    covariances = (loadings @ loadings.mT + np.eye(p)) * linalg.outer(units)
    matrices = [Matrices(covariance=one) for one in covariances.swapaxes(0, 1)]
    return Gaussians(layout, matrices, rng.standard_normal((PROBES, layout.n_classes, p)))
