"""Gaussian rows with empty cells, which are missing at random."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.rows import Rows
from bayescov.data.sample import Missingness, Sample
from bayescov.likelihoods.augmentation import MOST_EM_STEPS, Augmentation
from bayescov.likelihoods.base import Chain, Completion, Likelihood
from bayescov.likelihoods.identification import refuse_unidentified
from bayescov.likelihoods.pattern import Pattern
from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.imputation import complete

TOLERANCE, ROUGH_TOLERANCE = 1e-8, 1e-3  # of EM, on the correlation scale
TYPICAL_EM_STEPS = 16  # at the rough tolerance
AMPLE_COMPLETE, AMPLE_PAIRS = 2, 5  # rows a column; with either, the estimate is not near singular


@dataclass(frozen=True, eq=False)
class IncompleteRows(Likelihood):
    """The rows' observed-data likelihood."""

    @cached_property
    def _filled(self) -> Sample:
        """With every empty cell at its class's mean, which is where EM starts."""
        design = self.design
        refuse_unidentified(design)
        pools = range(len(design.members))
        return design.least_squares([design.gram(design.rows, pool) for pool in pools])

    @cached_property
    def variances(self) -> Array:
        """Each column's variance about its classes' means, in the rows that have it."""
        rows = self.design.rows
        offsets = rows.values - self.design.origins[rows.classes]
        variances = rows.counts @ np.nan_to_num(offsets) ** 2 / (rows.counts @ ~np.isnan(offsets))
        return np.where(variances > 0, variances, self._filled.variances)

    @cached_property
    def patterns(self) -> list[Pattern]:
        pools = range(len(self.layout.pools))
        return [Pattern.of(self.design, pool, self.variances, tiered=True) for pool in pools]

    @cached_property
    def whole_patterns(self) -> list[Pattern]:
        """Without tiers, for a step that needs every cell filled."""
        return [
            Pattern.of(self.design, one.pool, self.variances, tiered=False)
            if len(one.layout.ends) > 1
            else one
            for one in self.patterns
        ]

    @cached_property
    def pair_counts(self) -> Array:
        rows = self.design.rows
        seen = ~np.isnan(rows.values) * np.sqrt(rows.counts[:, None])
        return np.array([seen[own].T @ seen[own] for own in self.design.members])

    @cached_property
    def sample(self) -> Sample:
        """Expected statistics: at the estimate, or if that may be near singular, a shrunk one."""
        if self._filled.constant.any():
            return self._filled
        rows, p = self.design.rows, len(self.layout.columns)
        counts = rows.counts * ~np.isnan(rows.values).any(axis=1)
        complete_rows = np.array([counts[own].sum() for own in self.design.members])
        ample = (complete_rows - self.design.width >= AMPLE_COMPLETE * p) | (
            self.pair_counts.min(axis=(1, 2)) - self.design.width >= AMPLE_PAIRS * p
        )
        cells = int(np.isnan(rows.history).sum())
        missingness = Missingness(self.pair_counts, complete_rows, cells, self._best is not None)
        sample = self._best if self._best and ample.all() else self.shrunk(2 + np.sqrt(p))
        return replace(sample, missingness=missingness)

    def shrunk(self, strength: float) -> Sample:
        """The estimate once ``strength`` rows of uncorrelated columns are added."""
        return self._maximise(self.design.rows, ROUGH_TOLERANCE, strength) or self._filled

    @cached_property
    def _best(self) -> Sample | None:
        # Each column is a regression on those with longer histories, and needs more rows than that.
        histories = np.sort(linalg.diagonal(self.pair_counts))[:, ::-1] - self.design.width
        if (histories < np.arange(histories.shape[1]) + 1).any():
            return None
        return self._maximise(self.design.rows, TOLERANCE)

    def _maximise(self, rows: Rows, tolerance: float, strength: float = 0) -> Sample | None:
        d, found = self.design.width, []
        prior = np.diag(np.append(np.zeros(d), strength * self.variances))
        for pattern, n in zip(self.patterns, self._filled.pool_rows, strict=True):
            forms = pattern.forms(np.zeros((d, len(prior) - d)), np.diag(1 / self.variances))
            chain = Augmentation(pattern, pattern.holes(rows), prior, strength, forms)
            if (best := chain.maximise(tolerance)) is None:
                return None
            found.append((best[0], n * linalg.invert(best[1]), best[2]))
        return self.design.summarise(*zip(*found, strict=True))

    def fit(self, graph: Graph | None = None) -> Fit:
        return self._fit(self.design.rows, graph, TOLERANCE)

    def refit(self, rows: Rows, graph: Graph | None) -> Fit:
        return self._fit(rows, graph, ROUGH_TOLERANCE)

    def _fit(self, rows: Rows, graph: Graph | None, tolerance: float) -> Fit:
        if graph:
            sample = self._maximise_on_graph(rows, graph, tolerance)
        else:
            sample = self._best if rows is self.rows else self._maximise(rows, tolerance)
        if sample:
            return Fit.of(replace(sample, missingness=self.sample.missingness), graph)
        return Fit.failed(self.sample)

    def _maximise_on_graph(self, rows: Rows, graph: Graph, tolerance: float) -> Sample | None:
        """The expected statistics at the graph's estimate, which they reproduce."""
        steps = [self.expectation(pool, rows) for pool in range(len(self.patterns))]
        sample = self.sample
        for _ in range(MOST_EM_STEPS):
            matrices = Fit.of(sample, graph).estimate.matrices
            if not all(matrix.rank for matrix in matrices):
                return None
            given = zip(steps, sample.coefficients(self.origins), matrices, strict=True)
            grams = [step(None, own, matrix.precision) for step, own, matrix in given]
            last, sample = sample, self.design.least_squares(grams)
            change = abs(sample.scatter.standardised - last.scatter.standardised)
            if change.max() < tolerance * sample.pool_rows.min():
                return sample
        return None

    @property
    def refit_work(self) -> float:
        width = self.design.width + len(self.layout.columns)
        steps = TYPICAL_EM_STEPS * sum(pattern.work for pattern in self.patterns)
        return steps + len(self.design.rows) * width * (80 + width / 8)

    @property
    def has_conjugate_chain(self) -> bool:
        return True

    def conjugate_chain(
        self, pool: int, prior_gram: Array, extra_dof: float, coefficients: Array, precision: Array
    ) -> Chain:
        pattern = self.patterns[pool]
        holes, forms = pattern.holes(self.design.rows), pattern.forms(coefficients, precision)
        return Augmentation(pattern, holes, prior_gram, extra_dof, forms).draw

    def turn_work(self, conjugate: bool) -> tuple[float, int]:
        patterns = self.patterns if conjugate else self.whole_patterns
        return sum(one.work for one in patterns), sum(one.cells for one in patterns)

    def pattern(self, pool: int) -> Pattern:
        return self.whole_patterns[pool]

    def completion(self, pool: int) -> Completion:
        return self.expectation(pool, self.design.rows)

    def expectation(self, pool: int, rows: Rows) -> Completion:
        """A `Completion` of these or simulated rows."""
        pattern, p = self.whole_patterns[pool], len(self.layout.columns)
        holes, identity = pattern.holes(rows), np.eye(p)

        def step(rng: np.random.Generator | None, coefficients: Array, precision: Array) -> Array:
            residual, grams = np.concatenate([-coefficients, identity]), np.empty_like(holes.base)
            noise = np.zeros(pattern.cells) if rng is None else rng.standard_normal(pattern.cells)
            complete(holes, (residual @ precision @ residual.T)[None], noise, rng is None, grams)
            return grams[0]

        return step
