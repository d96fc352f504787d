"""What the data alone say of each scalar: its estimate and its Bernstein-von Mises variance."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from bayescov.data.collinearity import rounding_variances
from bayescov.data.fit import Fit
from bayescov.data.levels import has_few_levels
from bayescov.data.parameters import Parameters
from bayescov.data.rows import Rows
from bayescov.data.wandering import wandering_columns
from bayescov.diagnostics.calibration import unless_noise
from bayescov.diagnostics.information import Information, information_at
from bayescov.diagnostics.misfit import MissingEdge, missing_edge
from bayescov.diagnostics.observed_information import ObservedInformation
from bayescov.diagnostics.scores import Scores
from bayescov.diagnostics.simulation import Simulation
from bayescov.functionals.base import Functional, values_of
from bayescov.functionals.coefficients import MeanFunctional
from bayescov.functionals.gradient import CoefficientGradient, Gradient
from bayescov.likelihoods.base import Likelihood
from bayescov.numerics import Array, Mask
from bayescov.numerics.graph import Graph
from bayescov.numerics.linalg import unit_of
from bayescov.numerics.matrices import Matrices

EXACT_TIE = 1e-8  # in log ratio of eigenvalues
TIE_LIMIT = 9.21  # the 99% point of χ² with 2 degrees of freedom
ESTIMATED_FACTOR = 10  # matches the 95% point of a t with a quarter of the effective rows
GREATEST_SIZE_SD = 0.5  # of the log of Σ's size, from the error in ν
NOTABLE_SHIFT = 0.05  # in standard deviations of one row's influence
NEGLIGIBLE_ERROR, TOLERABLE_ERROR = 0.25, 0.5  # of a pivot, in standard errors


class Term(NamedTuple):
    """What one pool's matrix, or its coefficients, add to the variances of some scalars."""

    scalars: slice
    pool: int
    gradient: Gradient | CoefficientGradient
    variance: Array  # for complete, independent Gaussian rows
    units: Array  # in which those two measure the scalars, so that no square overflows


@dataclass(frozen=True, eq=False)
class Normal:
    """For each scalar: the approximation, and what bears on its validity."""

    center: Array
    sd: Array
    rows: Array  # the fewest effective rows behind any matrix that it depends on
    gap: Array  # the log ratio to the nearest eigenvalue; infinite if none matters
    tied: Mask  # whether that gap is zero, or too small to tell from zero
    pairwise: Mask  # whether it comes from only the rows that have its two columns
    # Whether it depends on a pair never seen together, a wandering column, or a refuted graph.
    unseen: Mask
    wanders: Mask
    off_graph: Mask
    unbounded: Mask  # whether it grows with the size of Σ, which a t's ν near 2 leaves open
    collinear: Mask  # whether it turns on the rounding errors of nearly dependent columns
    coarse: Mask  # whether it takes two columns as Gaussian, and one of them has few levels
    # The factors on the variance. Only the first, from empty cells and t rows, is in ``sd``.
    latent_inflation: Array
    tail_inflation: Array
    serial_inflation: Array
    simulated_inflation: Array  # the part of the serial one that simulated tables share

    @classmethod
    def withheld(cls, size: int) -> Normal:
        return cls(*np.full((4, size), np.nan), *np.zeros((8, size), bool), *np.ones((4, size)))


@dataclass(frozen=True, eq=False)
class Reference:
    """The normal approximations that one table gives, under a graph if the prior has one."""

    likelihood: Likelihood
    graph: Graph | None = None

    @cached_property
    def fit(self) -> Fit:
        return self.likelihood.fit(self.graph)

    @property
    def pools(self) -> range:
        return range(len(self.likelihood.layout.pools))

    @cached_property
    def scores(self) -> list[Scores]:
        rows = self.likelihood.rows
        return [] if rows is None else self._scores(rows, self.fit)

    def _scores(self, rows: Rows, fit: Fit) -> list[Scores]:
        weights = partial(self.likelihood.row_weights, fit, rows)
        return [Scores.of(rows, fit, pool, weights(pool)) for pool in self.pools]

    @cached_property
    def tail_scores(self) -> list[Scores]:
        return [own.with_extremes() for own in self.scores]

    @cached_property
    def wandering(self) -> Mask:
        return wandering_columns(self.likelihood.rows, self.fit.sample)

    @cached_property
    def _coarse_pairs(self) -> Mask | bool:
        rows, layout = self.likelihood.rows, self.likelihood.layout
        if rows is None or layout.is_latent or not (few := has_few_levels(rows.values)).any():
            return False
        return (few[:, None] | few) & ~np.eye(len(few), dtype=bool)

    @cached_property
    def rounding(self) -> Array:
        sample = self.likelihood.sample
        known = () if self.graph or sample.has_latent else self.fit.estimate.matrices
        return rounding_variances(self.likelihood.rows, sample, known)

    def _turns_on_rounding(
        self, functionals: Sequence[Functional], center: Array, sd: Array
    ) -> Mask:
        """Whether each scalar would move notably if the rounding errors' variances were doubled."""
        at, n = self.fit.estimate, self.fit.sample.pool_rows.min()
        if not self.rounding.any() or any(one.rank < one.p for one in at.matrices):
            return np.zeros(len(sd), dtype=bool)
        pools = zip(at.matrices, self.rounding, strict=True)
        coarser = [Matrices(covariance=one.covariance + np.diag(more)) for one, more in pools]
        shift = values_of(functionals, replace(at, matrices=coarser)) - center
        return (abs(shift) > NOTABLE_SHIFT * np.sqrt(n) * sd) & (sd > 0)

    def _is_unbounded(self, terms: list[Term], size: int) -> Mask:
        """Σ is ν / (ν - 2) times a scale matrix, so its size is unknown if ν may be 2."""
        sample, found = self.fit.sample, np.zeros(size, dtype=bool)
        for term in filter(_is_defined, terms) if sample.tails else ():
            spread = sample.efficiency(term.pool).scale / sample.pool_rows[term.pool]
            if spread > GREATEST_SIZE_SD**2 and isinstance(term.gradient, Gradient):
                trace = term.gradient.trace(self.fit.estimate.matrices[term.pool])
                found[term.scalars] |= spread * trace**2 > term.variance
        return found

    @cached_property
    def missing_edges(self) -> list[MissingEdge | None]:
        if self.graph is None:
            return [None for _ in self.pools]
        scores: Sequence[Scores | None] = self.scores or [None for _ in self.pools]
        return [missing_edge(self.fit, self.graph, pool, scores[pool]) for pool in self.pools]

    @property
    def is_correlated(self) -> bool:
        return any(own.dependence.correlated for own in self.scores)

    def pivot_error(self, functional: Functional) -> float:
        """About how far a pivot for complete, independent rows can be off, in standard errors."""
        sample = self.likelihood.sample
        if not (sample.layout.lags and isinstance(functional, MeanFunctional)):
            return self._matrix_error
        # Least squares shrinks the coefficients of lags, most for persistent series.
        bias = 3 * (len(sample.layout.terms) + 3) / np.sqrt(sample.pool_rows.min())
        return max(bias, self._matrix_error)

    @cached_property
    def _matrix_error(self) -> float:
        """The order of the bias that a pivot leaves in the log-determinant, which suffers most."""
        sample, rows = self.likelihood.sample, self.likelihood.rows
        layout, n, errors = sample.layout, sample.pool_rows.min(), [0.0]
        size = len(layout.columns) + len(layout.terms)
        if rows is not None and rows.weights is not None:
            errors.append(size**2.5 / n**1.5 / 8)
        if sample.tails:  # the dimension only makes its pivots cautious, but few rows skew ν
            errors.append(min(15 / n, TOLERABLE_ERROR))
        if layout.lags:
            errors.append(size**2.5 / n**1.5 / 30)
        elif self.is_correlated:
            errors.append((size + 3) ** 1.5 / np.sqrt(n))
        if missing := sample.missingness:
            counts = missing.rarest_pair
            errors += [*((1 - counts / sample.pool_rows) * size**1.5 / np.sqrt(8 * counts))]
        return max(errors)

    def simulation(self, functional: Functional) -> Simulation | None:
        """What corrects a functional's interval; None if that is not needed, or cannot be had."""
        needed = self.pivot_error(functional) > NEGLIGIBLE_ERROR
        return self._simulation if needed and self._simulation.fits else None

    def is_too_biased(self, functional: Functional) -> bool:
        """Whether an interval needs a correction that cannot be had."""
        return self.pivot_error(functional) > TOLERABLE_ERROR and not self.simulation(functional)

    @cached_property
    def _simulation(self) -> Simulation:
        lags = self.likelihood.layout.lags  # with which the errors' own model would be ambiguous
        serial = [None if lags else own.autoregressions for own in self.scores]
        return Simulation(self.likelihood, self.graph, self.fit, serial)

    def normal(self, functionals: Sequence[Functional]) -> Normal:
        center, terms = (
            values_of(functionals, self.fit.estimate),
            self._terms(functionals, self.fit),
        )
        size, sample = len(center), self.fit.sample
        variance = _total(terms, size)
        gap, rows = np.full(size, np.inf), np.full(size, np.inf)
        for term in terms:
            gap[term.scalars] = np.minimum(gap[term.scalars], term.gradient.gap)
            rows[term.scalars] = np.minimum(rows[term.scalars], sample.pool_rows[term.pool])
        lost = self._latent_inflation(terms, variance) if sample.has_latent else np.ones(size)
        bounded = sample.tails or sample.layout.is_latent
        rows /= np.clip(np.nan_to_num(lost), 1, 1 / sample.least_share if bounded else None)
        sd = _sd(terms, np.where(np.isnan(center) | (gap < EXACT_TIE), np.nan, variance * lost))

        def touching(pairs: Callable[[int], Any]) -> Mask:
            found = np.zeros(size, dtype=bool)
            for term in terms:
                if np.any(own := pairs(term.pool)):
                    found[term.scalars] |= term.gradient.touches(own)
            return found

        missing, graph = sample.missingness, self.graph
        return Normal(
            center,
            sd,
            rows,
            gap,
            rows * gap**2 / 4 < TIE_LIMIT,  # for equal eigenvalues, that is χ² with 2 dof
            np.zeros(size, dtype=bool),
            touching(lambda pool: missing and missing.unseen_pairs[pool]),
            touching(lambda _: self.wandering.any() and self.wandering[:, None] | self.wandering),
            touching(lambda pool: graph and bool(self.missing_edges[pool]) and ~graph.pattern),
            self._is_unbounded(terms, size),
            self._turns_on_rounding(functionals, center, sd),
            touching(lambda _: self._coarse_pairs),
            lost,
            _inflation(terms, size, self._tail_inflation) if self.scores else np.ones(size),
            *self._serial_inflation(functionals, terms, size),
        )

    def _tail_inflation(self, term: Term) -> Array:
        scores = self.tail_scores[term.pool]
        return scores.tail_inflation(term.gradient, term.variance, bool(self.graph))

    def at_truth(
        self, normal: Normal, functionals: Sequence[Functional], truth: Parameters
    ) -> Normal:
        """With the variance taken at a known covariance, and at its means if they are known."""
        estimate = replace(self.fit.estimate, matrices=truth.matrices)
        if not np.isnan(truth.means).any():
            estimate = replace(estimate, means=truth.means)
        terms, size = self._terms(functionals, replace(self.fit, estimate=estimate)), len(normal.sd)
        gap = np.full(size, np.inf)
        for term in terms:
            gap[term.scalars] = np.minimum(gap[term.scalars], term.gradient.gap)
        variance = _total(terms, size) * normal.latent_inflation
        sd = _sd(terms, np.where(np.isnan(normal.center) | (gap < EXACT_TIE), np.nan, variance))
        return replace(normal, sd=sd, gap=gap, tied=gap < EXACT_TIE)

    def _terms(self, functionals: Sequence[Functional], fit: Fit) -> list[Term]:
        """Pools are independent, and so are each one's matrix and coefficients."""
        at, terms, first, p = fit.estimate, [], 0, len(fit.sample.layout.columns)
        information: list[Information] = [information_at(one, self.graph) for one in at.matrices]
        for part in (part for functional in functionals for part in functional.linearize(at)):
            scalars = slice(first, first := first + part.size)
            defined = {
                pool: gradient
                for pool, gradient in part.matrices.items()
                if gradient is not None
                and at.matrices[pool].rank >= (1 if gradient.of == "covariance" else p)
            }
            sizes = [gradient.size(at.matrices[pool]) for pool, gradient in defined.items()]
            units = unit_of(np.max([np.zeros(part.size), *sizes], axis=0))
            for pool in part.matrices:
                gradient, variance = Gradient.undefined(part.size), np.full(part.size, np.nan)
                if pool in defined:
                    gradient = defined[pool] / units
                    variance = information[pool].variance(gradient) / fit.sample.pool_rows[pool]
                terms.append(Term(scalars, pool, gradient, variance, units))
            for pool, slope in part.coefficients.items():
                slope, matrix = slope / units, at.matrices[pool]
                variance = slope.variance(fit.leverage(pool), matrix.covariance)
                variance *= 1 if matrix.rank else np.nan
                terms.append(Term(scalars, pool, slope, variance, units))
        return terms

    @cached_property
    def _observed(self) -> Sequence[ObservedInformation]:
        return [ObservedInformation(self.likelihood, self.fit, self.graph, k) for k in self.pools]

    def _latent_inflation(self, terms: list[Term], complete: Array) -> Array:
        """The variance by the likelihood's own information, over that of complete Gaussian rows."""
        observed = 0 * complete
        gradients: dict[tuple[int, int, int], list[Any]] = {}
        for term in filter(_is_defined, terms):
            if self._observed[term.pool].is_formed:
                key = term.scalars.start, term.scalars.stop, term.pool
                both = gradients.setdefault(key, [None, None])
                both[isinstance(term.gradient, CoefficientGradient)] = term.gradient
            else:
                observed[term.scalars] += self._expected_variance(term)
        for (start, stop, pool), both in gradients.items():
            observed[start:stop] += self._observed[pool].variance(*both)
        return np.divide(observed, complete, 1 + 0 * complete, where=complete > 0)

    def _expected_variance(self, term: Term) -> Array:
        """By the expected information, which for empty cells is approximate."""
        sample, gradient, variance = self.fit.sample, term.gradient, term.variance
        if sample.missingness:
            variance = self._observed[term.pool].variance_by_pair_counts(gradient)
        efficiency = sample.efficiency(term.pool)
        if isinstance(gradient, CoefficientGradient):
            return efficiency.mean * variance
        trace = gradient.trace(self.fit.estimate.matrices[term.pool])
        return (
            efficiency.shape * variance + efficiency.scale * trace**2 / sample.pool_rows[term.pool]
        )

    def _serial_inflation(
        self, functionals: Sequence[Functional], terms: list[Term], size: int
    ) -> tuple[Array, Array]:
        """The factor from serial dependence, and the part of it that simulated tables share.

        The rows' own long-run ratio is noisy, so it counts only where it clearly exceeds that of
        simulated tables.
        """
        if not any(own.dependence for own in self.scores):
            return np.ones(size), np.ones(size)

        def ratios(terms: list[Term], scores: list[Scores]) -> Array:
            return _inflation(terms, size, lambda t: scores[t.pool].serial_inflation(t.gradient))

        own = ratios(terms, self.scores)
        simulation = any(self._simulation.serial) and self.simulation(functionals[0])
        if not simulation:
            return np.maximum(own, 1), np.ones(size)
        logs = np.log(
            [
                ratios(self._terms(functionals, fit), self._scores(rows, fit))
                for rows, fit in simulation.pilot
            ]
        )
        shared = np.exp(logs.mean(axis=0))
        excess = np.exp(unless_noise(np.log(own / shared), logs.var(axis=0)).clip(0))
        # The factor is itself estimated from few effective rows, which calls for Student's t.
        unsure = 1 + ESTIMATED_FACTOR * (shared - 1).clip(0) / self.fit.sample.pool_rows.min()
        return shared * excess * unsure, shared


def _is_defined(term: Term) -> bool:
    return not np.isnan(term.variance).all()


def _total(terms: list[Term], size: int) -> Array:
    total = np.zeros(size)
    for term in terms:
        total[term.scalars] += term.variance
    return total


def _sd(terms: list[Term], variance: Array) -> Array:
    """In the scalars' own units."""
    units = np.ones(len(variance))
    for term in terms:
        units[term.scalars] = term.units
    return units * np.sqrt(variance.clip(0))


def _inflation(terms: list[Term], size: int, factor: Callable[[Term], Array]) -> Array:
    """The factor on each scalar's variance, from the factors on its terms."""
    inflated = [t._replace(variance=t.variance * factor(t)) for t in terms if _is_defined(t)]
    total = _total(terms, size)
    return np.divide(_total(inflated, size), total, np.ones(size), where=total > 0)
