"""The posterior of Σ = DΓΛΓ'D under the shrinkage prior, as a Markov chain."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpstrf

from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Sampler, State, gamma_ratio

CACHE_LINE = 8  # floats; rows that start on one are rotated a quarter faster


class Point(NamedTuple):
    """A value of the parameters. The scales are relative to the prior's ``sd``."""

    vectors: Array  # Γ', with an eigenvector in each row
    log_values: Array
    log_scales: Array
    spread: float

    @classmethod
    def estimate(cls, scatter: Array, dof: float) -> Point:
        """A typical point of the posterior, with ascending and distinct eigenvalues.

        From the eigenvalues l of the sample correlations, Stein's estimate is m l_i over
        |m - p| + 1 + 2 ∑ l_i / (l_i - l_j). The sum is smoothed, as in Ledoit and Wolf's (2022)
        linear-inverse shrinkage. Directions that the rows miss get the least of these.
        """
        p, variances = len(scatter), linalg.diagonal(scatter) / max(dof, 1)
        values, vectors = np.linalg.eigh(linalg.to_correlation(scatter))
        seen = values[p - int(np.clip(dof, 1, p)) :].clip(1e-12)
        gaps = 1 - seen / seen[:, None]
        repulsion = 2 * (gaps / (gaps**2 + len(seen) ** (-2 / 3))).sum(axis=1)
        shrunk = np.sort(seen * max(dof, 1) / np.maximum(abs(dof - p) + 1 + repulsion, 1))
        logs = np.log(np.pad(np.minimum(shrunk, seen[-1]), (p - len(seen), 0), mode="edge"))
        logs += np.linspace(-0.5, 0.5, p) / np.sqrt(dof + 1)
        # Under the prior, about a third of the logs are below zero, and a tenth below -spread.
        centre, lower = np.quantile(logs, [1 / 3, 1 / 10])
        log_scales = (np.log(np.where(variances > 0, variances, 1)) + centre) / 2
        return cls(vectors.T.copy(), logs - centre, log_scales, centre - lower + (dof + 1) ** -0.5)

    def copy(self) -> Point:
        arrays = self.vectors.copy(), self.log_values.copy(), self.log_scales.copy()
        return Point(*arrays, self.spread)

    @property
    def precision(self) -> Array:
        half = np.exp(-self.log_values[:, None] / 2 - self.log_scales) * self.vectors
        return half.T @ half


@dataclass(frozen=True, eq=False, kw_only=True)
class ShrinkageState(State):
    point: Point
    age: int  # in steps

    def scaled(self, growth: float) -> State:
        point = self.point._replace(log_scales=self.point.log_scales - growth / 2)
        return State.scaled(replace(self, point=point), growth)


@dataclass(frozen=True, eq=False)
class ShrinkageSampler(Sampler):
    """Gibbs sampling, in units of ``sd``. The steps are in `shrinkage_steps`."""

    scatter: Array
    dof: float
    sd: Array
    outlier_prob: float
    name = "shrinkage-gibbs"
    warm_up = 50
    compiled = True

    @property
    def least_thinning(self) -> int:
        """A step on a narrow table costs less than what is done with its draw."""
        return 1 + (len(self.sd) <= 64)

    @cached_property
    def _units(self) -> Array:
        return self.sd[:, None] * self.sd

    @cached_property
    def _standardised(self) -> Array:
        return self.scatter / self._units

    @cached_property
    def _root(self) -> Array:
        """R with RR' equal to the standardised scatter, and no more columns than it needs."""
        if self.dof >= len(self.sd):
            upper, failed = dpotrf(self._standardised)
            if not failed:
                return upper.T
        factor, pivots, rank, _ = dpstrf(linalg.to_correlation(self._standardised), lower=1)
        root = np.tril(factor)[np.argsort(pivots), : max(rank, 1)]
        return np.ascontiguousarray(root * np.sqrt(linalg.diagonal(self._standardised))[:, None])

    @cached_property
    def _start(self) -> Point:
        return Point.estimate(self._standardised, self.dof)

    def scaling_ratio(self, state: State, growth: float) -> float:
        from bayescov.numerics.shrinkage_steps import scaled_prior_ratio

        assert isinstance(state, ShrinkageState)
        p, prior = len(self.sd), scaled_prior_ratio(state.point.log_scales, growth)
        return prior + gamma_ratio(p * self.dof, self.scatter, state.matrices.precision, growth)

    def advance(self, rng: np.random.Generator, state: State | None, size: int) -> State:
        from bayescov.numerics.shrinkage_steps import run

        point, age = (
            (state.point, state.age) if isinstance(state, ShrinkageState) else (self._start, 0)
        )
        point, (p, rank) = point.copy(), self._root.shape  # the steps overwrite its arrays
        precisions, records = np.empty((size, p, p)), np.zeros((size, 3 + p))
        data = self._standardised, self._root, float(self.dof), self.outlier_prob
        run(rng, *data, *point, age, _aligned(p, rank + p), precisions, records)
        precisions /= self._units
        last, extras = Point(*point[:3], records[-1, 0]), self.extras(records)
        return ShrinkageState(Matrices(precision=precisions), extras, point=last, age=age + size)

    def extras(self, records: Array) -> dict[str, Array]:
        log_sd = np.log(self.sd)
        return {
            "posterior/spread": records[:, 0],
            "posterior/log_scale": records[:, 3:] + log_sd,
            # These two mix slowest, so a run is judged on them too.
            "sample_stats/log_det": records[:, 1] + 2 * log_sd.sum(),
            "sample_stats/standardised_top_eigenvalue": records[:, 2],
        }

    @property
    def has_kernel(self) -> bool:
        """The kernel's Cholesky factor needs a scatter of full rank."""
        return self._root.shape[1] == len(self.sd)

    def kernel(self, prior: Sampler) -> Any:
        from bayescov.numerics.shrinkage_kernel import ShrinkageKernel

        assert isinstance(prior, ShrinkageSampler)
        p, (*point, spread) = len(self.sd), self._start
        fixed = np.diag(prior.scatter), self.sd, float(self.dof), self.outlier_prob
        fields: Any = *fixed, *point, 0, _aligned(p, 2 * p), np.full(3 + p, spread)
        return ShrinkageKernel._make(fields)


def _aligned(rows: int, least_width: int) -> Array:
    """Zeros whose every row starts on a cache line."""
    width = -(-least_width // CACHE_LINE) * CACHE_LINE
    floats = np.zeros(rows * width + CACHE_LINE)
    first = -floats.ctypes.data // floats.itemsize % CACHE_LINE
    return floats[first : first + rows * width].reshape(rows, width)
