"""One cell of a study: simulate a table, fit it, and score its intervals, many times."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayescov.data.parameters import Parameters
from bayescov.data.rows import Rows
from bayescov.diagnostics.verdict import Assessment, Finding, reference_of
from bayescov.functionals.base import Functional, values_of
from bayescov.functionals.derive import stacked
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.choice import Family, likelihood_of
from bayescov.models.priors.base import Prior
from bayescov.models.problem import Problem
from bayescov.numerics import Array, ArrayLike, Mask
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.threads import lengths
from bayescov.sampling.chains import Chains
from bayescov.sampling.routes import sample_problem
from bayescov.traces.groups import count_divergences

INTERVALS = ("credible", "normal", "confidence")


@dataclass(frozen=True, eq=False)
class Cell:
    truth: Parameters
    n: int
    wanted: dict[str, Functional]
    prior: Prior | None
    mean: ArrayLike
    tail_dof: float | None
    missing: Callable[[Array, np.random.Generator], Mask] | None
    draws: int
    ci_prob: float
    likelihood: Family

    def run(self, seeds: list[np.random.SeedSequence]) -> Array:
        """(replicates, 8, scalars): the three intervals' ends, then ks, and whether it `agrees`."""
        with serial_blas(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*NormalMean")
            return np.array([self._replicate(np.random.default_rng(seed)) for seed in seeds])

    def _simulate(self, rng: np.random.Generator) -> Likelihood:
        layout, means = self.truth.layout, self.truth.means
        noise = rng.standard_normal((layout.n_classes, self.n, len(layout.columns)))
        if dof := self.tail_dof:
            noise *= np.sqrt((dof - 2) / rng.chisquare(dof, (*noise.shape[:2], 1)))
        roots = np.array([matrix.covariance_root for matrix in self.truth.matrices])
        rows = np.concatenate(means[:, None] + noise @ roots.mT)
        codes = np.repeat(np.arange(layout.n_classes), self.n) if layout.classes else None
        if self.missing:
            rows[self.missing(rows, rng)] = np.nan
            kept = ~np.isnan(rows).all(axis=1)
            rows, codes = rows[kept], None if codes is None else codes[kept]
        return likelihood_of(layout, Rows(rows, bool(np.isnan(rows).any()), codes), self.likelihood)

    def _replicate(self, rng: np.random.Generator) -> Array:
        problem = Problem.pose(self._simulate(rng), self.prior, self.mean)
        draws, independent, divergences = self._posterior(problem, rng)
        reference = reference_of(problem.likelihood, problem.record.graph)
        listed = list(self.wanted.values())
        case = Assessment.of(reference, listed, draws, self.ci_prob, None, independent, divergences)
        posterior, normal, confidence = case.posterior, case.normal, case.confidence
        half = ndtri((1 + self.ci_prob) / 2) * normal.sd
        ends = [posterior.lower, posterior.upper, normal.center - half, normal.center + half]
        agrees = [finding is Finding.AGREES for finding in case.findings]
        return np.array([*ends, confidence.lower, confidence.upper, posterior.ks, agrees])

    def _posterior(self, problem: Problem, rng: np.random.Generator) -> tuple[Array, bool, int]:
        """(1, draws, scalars) values, whether they are independent, and the divergences."""
        listed, shape = list(self.wanted.values()), (1, self.draws)
        chains = Chains.of(problem, rng, listed)
        if chains and chains.independent:  # a trace would cost several times these draws
            blocks = chains.stream(rng, lengths(chains.block_slices(self.draws)))
            return np.concatenate([values_of(listed, block) for block in blocks])[None], True, 0
        trace, _ = sample_problem(problem, chains, shape, rng, self.wanted)
        return stacked(trace, self.wanted), False, count_divergences(trace)
