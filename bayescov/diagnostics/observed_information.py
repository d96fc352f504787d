"""The variance of an estimate from rows with empty cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescov.data.fit import Fit
from bayescov.functionals.gradient import CoefficientGradient, Gradient
from bayescov.likelihoods.base import Likelihood
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.graph import Graph
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import blocks

MOST_PARAMETERS, MOST_WORK = 6000, 5e10  # for which the information matrix is formed
STEP = 1e-6  # of the differences, in units of one row's standard deviation


@dataclass(frozen=True, eq=False)
class ObservedInformation:
    """About one pool's precision and coefficients: minus the derivative of the score.

    By Fisher's identity, the score is that of complete rows at their expected Gram matrix. The
    parameters are whitened: Ω = Ω̂ + BEB', and the coefficients are Ĉ + RΔB⁻¹. Unless cells are
    missing completely at random, the information ties E to Δ. A t's ν is profiled out.
    """

    likelihood: Likelihood
    fit: Fit
    graph: Graph | None
    pool: int

    @property
    def at(self) -> Matrices:
        return self.fit.estimate.matrices[self.pool]

    @cached_property
    def _free(self) -> tuple[Indices, ...]:
        return self.graph.free if self.graph else np.tril_indices(self.at.p)

    @cached_property
    def _basis(self) -> Array:
        """B. Under a graph it is diagonal, so that E has the zeros of Ω."""
        return np.diag(np.diag(self.at.precision) ** 0.5) if self.graph else self.at.factor

    @cached_property
    def _root(self) -> Array:
        """R, with RR' the inverse of the design's mean square."""
        sample = self.fit.sample
        gram = sample.regression.grams[self.pool] / sample.pool_rows[self.pool]
        return linalg.inverse_factor(gram) if len(gram) else gram

    @property
    def _size(self) -> int:
        return len(self._free[0]) + len(self._root) * self.at.p

    @property
    def is_formed(self) -> bool:
        """Whether the information matrix is needed, and can be afforded."""
        if not self.fit.sample.missingness:
            return False
        work = self.likelihood.turn_work(conjugate=False)[0] / len(self.fit.estimate.matrices)
        return self._size <= MOST_PARAMETERS and self._size * work <= MOST_WORK

    @cached_property
    def _factor(self) -> Array:
        sample, (rows, cols), basis, root = self.fit.sample, self._free, self._basis, self._root
        expected_gram, n = self.likelihood.completion(self.pool), sample.pool_rows[self.pool]
        estimate, p = sample.coefficients(self.likelihood.origins)[self.pool], self.at.p
        inverse, half = linalg.invert_lower(basis), np.where(rows == cols, 0.5, 1)

        def score(change: Array) -> Array:
            entries = np.zeros((p, p))
            entries[rows, cols] = entries[cols, rows] = change[: len(rows)]
            precision = self.at.precision + basis @ entries @ basis.T
            coefficients = estimate + root @ change[len(rows) :].reshape(-1, p) @ inverse
            residual = np.vstack([-coefficients, np.eye(p)])
            products = expected_gram(None, coefficients, precision) @ residual
            excess = basis.T @ (n * linalg.invert(precision) - residual.T @ products) @ basis
            slopes = root.T @ products[: len(root)] @ precision @ inverse.T
            return np.append(half * excess[rows, cols], slopes)

        with serial_blas():
            centre = score(np.zeros(self._size))
            information = np.array([centre - score(step) for step in STEP * np.eye(self._size)])
        information = linalg.symmetrize(information) / STEP
        assert sample.missingness is not None
        if sample.missingness.unseen_pairs[self.pool].any():  # the likelihood is flat along those
            information += 1e-4 * n * np.eye(self._size)
        return linalg.cholesky(information)

    def variance(self, matrix: Gradient | None, mean: CoefficientGradient | None) -> Array:
        """Of scalars with these gradients in the pool's matrix and in its coefficients."""
        some = matrix if matrix is not None else mean
        assert some is not None
        try:
            factor = self._factor
        except np.linalg.LinAlgError:  # the estimate is not a maximum
            return np.full(len(some), np.nan)
        variances = []
        for part in blocks(len(some), self._size, at_least=32):
            slopes = self._slopes(matrix and matrix[part], mean and mean[part])
            variances.append((linalg.solve_lower(factor, slopes.T) ** 2).sum(axis=0))
        return np.concatenate(variances)

    def _slopes(self, matrix: Gradient | None, mean: CoefficientGradient | None) -> Array:
        """The (scalars, parameters) gradients in the whitened parameters."""
        (rows, cols), slopes = self._free, np.zeros((len(matrix or mean or ()), self._size))
        if matrix is not None:
            white = matrix.whitened(self.at, self._basis)
            slopes[:, : len(rows)] = white[:, rows, cols] * (1 + (rows != cols))
        if mean is not None:
            left = mean.rows[..., mean.rows.shape[-1] - len(self._root) :] @ self._root
            right = mean.columns @ linalg.invert_lower(self._basis).T
            slopes[:, len(rows) :] = (left.mT @ right).reshape(len(slopes), -1)
        return slopes

    def variance_by_pair_counts(self, gradient: Gradient | CoefficientGradient) -> Array:
        """An approximation for wide tables, in which an entry of E has the rows of its two columns.

        B is triangular from the shortest history to the longest. It is exact for nested histories,
        and for uncorrelated columns, if cells are missing completely at random.
        """
        sample = self.fit.sample
        assert sample.missingness is not None
        counts = sample.missingness.pair_counts[self.pool]
        order = np.argsort(np.diag(counts), kind="stable")
        counts, basis = counts[order][:, order], np.empty_like(counts)
        own = np.diag(counts)
        counts = np.where(counts > 0, counts, np.minimum.outer(own, own))
        basis[order] = linalg.cholesky(self.at.precision[order][:, order])
        if isinstance(gradient, CoefficientGradient):
            root = np.linalg.inv(basis) * np.sqrt(sample.pool_rows[self.pool] / own)[:, None]
            return gradient.variance(self.fit.leverage(self.pool), root.T @ root)
        parts = (gradient[part] for part in blocks(len(gradient), counts.size))
        return np.concatenate(
            [np.tensordot(one.whitened(self.at, basis) ** 2, 2 / counts) for one in parts]
        )
