"""The reference under the copula, whose rows are seen only as levels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.levels import EMPTY
from bayescov.diagnostics.calibration import unless_noise
from bayescov.diagnostics.observed_information import ObservedInformation
from bayescov.diagnostics.reference import Reference, Term
from bayescov.diagnostics.scores import Scores
from bayescov.functionals.base import Functional
from bayescov.functionals.gradient import CoefficientGradient, Gradient
from bayescov.likelihoods.copula import CopulaRows
from bayescov.likelihoods.probit import Probit
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.threads import blocks, seeded, thread_map

MOST_PARAMETERS = 2000  # in a pool, for which the information is formed
LEAST_ROWS = 3  # the Gaussian rows that a scalar's information must be worth
# Rows that are simulated for it: at least so many a parameter, and more within the multiplications.
ROWS_PER_PARAMETER, MOST_ROWS, BUDGET = 10, 40_000, 4e9


@dataclass(frozen=True, eq=False)
class CopulaInformation(ObservedInformation):
    """The covariance of the scores of rows simulated from the estimate, with the table's design.

    Each score is approximated by expectation propagation. The cut points count as known but for a
    shift and a stretch, which the means and variances stand for. That loses no uncertainty with two
    or three levels, nor in the limit of many (Klaassen and Wellner 1997).
    """

    likelihood: CopulaRows
    probit: Probit

    @cached_property
    def _basis(self) -> Array:
        return np.eye(self.at.p)

    @cached_property
    def _terms(self) -> Array:
        design = self.likelihood.design
        return design.stack(design.rows, self.pool)[:, : design.width]

    @cached_property
    def _coefficients(self) -> Array:
        return self.probit.coefficients[self.pool] / self.probit.sds[self.pool]

    @cached_property
    def _bounds(self) -> Array:
        return self.probit.bounds / self.probit.sds[self.pool, :, None]

    @cached_property
    def _codes(self) -> Indices:
        return self.likelihood.levels.codes[self.likelihood.design.members[self.pool]]

    @property
    def is_formed(self) -> bool:
        return True

    def _scores(self, codes: Indices, terms: Array) -> Array:
        """By Fisher's identity, a row's score is the expected score of its latent cells."""
        from bayescov.numerics.propagation import propagate  # which loads numba

        (n, p), (rows, cols), means = codes.shape, self._free, terms @ self._coefficients
        cells, spreads, covariance = means.copy(), np.zeros((n, p, p)), self.at.covariance
        propagate(codes, self._bounds, covariance, cells, spreads)
        residuals = cells - means
        excess = covariance[rows, cols] - spreads[:, rows, cols]
        excess -= residuals[:, rows] * residuals[:, cols]
        slopes = (terms @ self._root)[:, :, None] * (residuals @ self.at.precision)[:, None]
        return np.hstack([excess * np.where(rows == cols, 0.5, 1), slopes.reshape(n, -1)])

    def _simulated_products(self, job: tuple[np.random.Generator, int]) -> Array:
        rng, size = job
        like = rng.integers(len(self._codes), size=size)
        noise = rng.standard_normal((size, self.at.p)) @ self.at.covariance_root.T
        cells = self._terms[like] @ self._coefficients + noise
        codes = np.column_stack([*map(np.searchsorted, self._bounds[:, 1:], cells.T, strict=True)])
        codes = np.where(self._codes[like] == EMPTY, EMPTY, codes).astype(np.uint8, order="C")
        scores = self._scores(codes, self._terms[like])
        scores -= scores.mean(axis=0)  # the approximation's bias
        return scores.T @ scores

    @cached_property
    def _factor(self) -> Array:
        size, p = self._size, self.at.p
        count = int(max(min(BUDGET / (size**2 + 10 * p**3), MOST_ROWS), ROWS_PER_PARAMETER * size))
        jobs = seeded(np.random.default_rng(0), blocks(count, p * p, at_least=size))
        # With this divisor its inverse is unbiased. The ridge is for the scales of binary columns.
        information = sum(thread_map(self._simulated_products, jobs)) / (
            count - len(jobs) - size - 1
        )
        return linalg.cholesky(len(self._codes) * (information + 1e-6 * np.eye(size)))

    def _slopes(self, matrix: Gradient | None, mean: CoefficientGradient | None) -> Array:
        """Coefficients are in latent standard deviations, so they depend on the variances too."""
        slopes = super()._slopes(matrix, mean)
        if mean is not None:
            along = np.einsum("mrd,dp,mrp->mp", mean.rows, self._coefficients, mean.columns)
            rows, cols = self._free
            variances = self.at.covariance[:, rows] * self.at.covariance[:, cols]
            slopes[:, : len(rows)] += along @ variances * np.where(rows == cols, 0.5, 1)
        return slopes

    @cached_property
    def _white_scores(self) -> Array:
        """(parameters, rows), for the table's own rows; of a tall one, for evenly spaced rows."""
        some = np.arange(0, n := len(self._codes), 1 + n * self._size // 10**7)
        parts = (some[part] for part in blocks(len(some), self.at.p**2))
        scores = np.vstack([self._scores(self._codes[own], self._terms[own]) for own in parts])
        return linalg.solve_lower(self._factor, (scores - scores.mean(axis=0)).T)

    def sandwich_ratio(self, gradient: Gradient | CoefficientGradient) -> Array:
        """The variance of the rows' own influence values over the model's, if clearly larger."""
        ratios = []
        for part in blocks(len(gradient), self._white_scores.shape[1], at_least=32):
            own = gradient[part]
            slopes = (
                self._slopes(own, None) if isinstance(own, Gradient) else self._slopes(None, own)
            )
            white = linalg.solve_lower(self._factor, slopes.T).T
            with np.errstate(invalid="ignore", divide="ignore"):
                squares = (white @ self._white_scores) ** 2 / np.vecdot(white, white)[:, None]
            squares *= len(self._codes)
            error = squares.var(axis=1) / squares.shape[1]
            ratios.append(1 + unless_noise(np.fmax(squares.mean(axis=1) - 1, 0), error))
        return np.nan_to_num(np.concatenate(ratios), nan=1)


@dataclass(frozen=True, eq=False)
class CopulaReference(Reference):
    likelihood: CopulaRows

    @cached_property
    def _probit(self) -> Probit | None:
        p, d = len(self.likelihood.layout.columns), self.likelihood.design.width
        size = d * p + (len(self.graph.free[0]) if self.graph else p * (p + 1) // 2)
        return self.likelihood.estimate(self.graph) if size <= MOST_PARAMETERS else None

    @cached_property
    def fit(self) -> Fit:
        return self.likelihood.standardised(self._probit)

    @cached_property
    def _observed(self) -> list[CopulaInformation]:
        assert self._probit is not None
        given = self.likelihood, self.fit, self.graph
        return [CopulaInformation(*given, pool, self._probit) for pool in self.pools]

    @cached_property
    def scores(self) -> list[Scores]:
        """Of the normal scores, which show any serial dependence."""
        design = self.likelihood.design
        fit = Fit.of(design.least_squares([design.gram(design.rows, k) for k in self.pools]))
        regular = self._probit and all(one.rank == one.p for one in fit.estimate.matrices)
        return self._scores(design.rows, fit) if regular else []

    def _latent_inflation(self, terms: list[Term], complete: Array) -> Array:
        """NaN where the likelihood is nearly flat, since no normal then approximates it."""
        inflation = super()._latent_inflation(terms, complete)
        for term in (term for term in terms if isinstance(term.gradient, Gradient)):
            own = inflation[term.scalars]
            own[own > self.fit.sample.pool_rows[term.pool] / LEAST_ROWS] = np.nan
        return inflation

    def _tail_inflation(self, term: Term) -> Array:
        return self._observed[term.pool].sandwich_ratio(term.gradient)

    def pivot_error(self, functional: Functional) -> float:
        return 0
