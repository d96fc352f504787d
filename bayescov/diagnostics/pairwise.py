"""The reference for single entries of Σ, where empty cells leave the whole matrix a poor estimate.

Each entry comes from the rows that have both its columns. That takes those cells to be missing
completely at random, as with assets that were listed at different dates.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bayescov.data.fit import Fit
from bayescov.diagnostics.reference import Normal, Reference, Term
from bayescov.functionals.base import Functional
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices


def needs_pairwise(reference: Reference, functional: Functional) -> bool:
    """Whether there is no estimate, or one whose bias can be neither ignored nor simulated."""
    missing, layout = reference.likelihood.sample.missingness, reference.likelihood.layout
    if missing is None or reference.graph or not functional.is_pairwise or layout.is_latent:
        return False
    return not missing.has_estimate or reference.is_too_biased(functional)


class PairwiseReference(Reference):
    @cached_property
    def _sums(self) -> list[tuple[Array, Array]]:
        """Each pool's pairwise covariance of the residuals, and the rows behind each entry."""
        design, fit, sums = self.likelihood.design, Fit.of(self.likelihood.sample), []
        for own in design.members:
            residuals = design.rows.residuals(fit.estimate, own)
            weights = ~np.isnan(residuals) * design.rows.counts[own, None]
            values, seen = np.nan_to_num(residuals), 1.0 * (weights > 0)
            counts = weights.T @ seen
            with np.errstate(invalid="ignore", divide="ignore"):
                means = (weights * values).T @ seen / counts * (fit.sample.known_mean is None)
                variances = (weights * values**2).T @ seen / counts - means**2
                covariances = (weights * values).T @ values / counts - means * means.T
                correlations = np.nan_to_num(covariances / np.sqrt(variances * variances.T))
                scale = np.sqrt(np.nan_to_num(np.diag(variances)).clip(0))
            sums.append((linalg.symmetrize(correlations) * linalg.outer(scale), counts))
        return sums

    @cached_property
    def fit(self) -> Fit:
        """Its matrices need not be positive definite, so they claim to have no inverse."""
        fit = Fit.of(self.likelihood.sample)
        matrices = [Matrices(len(own) - 1, covariance=own) for own, _ in self._sums]
        return replace(fit, estimate=replace(fit.estimate, matrices=matrices))

    def pivot_error(self, functional: Functional) -> float:
        return 0

    def normal(self, functionals: Sequence[Functional]) -> Normal:
        normal = super().normal(functionals)
        return replace(normal, pairwise=~normal.pairwise)

    def _latent_inflation(self, terms: list[Term], complete: Array) -> Array:
        observed = 0 * complete
        for term in terms:
            assert isinstance(term.gradient, Gradient)
            counts = term.gradient.gram(self._sums[term.pool][1]).min(axis=(1, 2), initial=np.inf)
            rows = self.fit.sample.pool_rows[term.pool]
            observed[term.scalars] += term.variance * rows / np.where(counts > 0, counts, np.nan)
        return np.divide(observed, complete, 1 + 0 * complete, where=complete > 0)
