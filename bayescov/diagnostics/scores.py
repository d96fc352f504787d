"""What each row contributes to an estimate, and how much more that varies than the model says."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.rows import Rows
from bayescov.data.wandering import is_expanded, sort_keys, without_keys
from bayescov.diagnostics.serial import Autoregressions, Dependence, long_run_ratio
from bayescov.diagnostics.subsample import evenly_spaced_runs, with_extremes
from bayescov.functionals.gradient import CoefficientGradient, Gradient
from bayescov.numerics import Array, Indices, Mask, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import blocks

FEWEST_ROWS = 15  # that have all of a scalar's columns, where cells are empty
# Standard errors above Gaussian data; each is passed by chance about once in a hundred.
OVERALL_LIMIT, OWN_LIMIT = 2.6, 4.0


@dataclass(frozen=True, eq=False)
class Scores:
    """One pool's residuals, class after class.

    Attributes
    ----------
    chosen : integers
        The rows that are looked at.
    residuals : (rows, p) array
        Zero where ``empty``.
    empty : (rows, p) mask or None
    weights : (rows,) array or None
    latent_weights : array or None
        For every row of a t likelihood. Its square root multiplies the residuals.
    frequencies : (rows,) array or 1
        How many of the table's rows each stands for, up to a factor.
    share : float
        The expected fourth moment of rows whitened by their own estimate, over the Gaussian one.
    """

    rows: Rows
    fit: Fit
    pool: int
    chosen: Indices
    residuals: Array
    empty: Mask | None
    weights: Array | None
    latent_weights: Array | None
    frequencies: Any
    share: float

    @classmethod
    def of(cls, rows: Rows, fit: Fit, pool: int, latent_weights: Array | None) -> Self:
        layout = fit.sample.layout
        runs = evenly_spaced_runs(rows.members(layout.pools[pool]), len(layout.columns))
        return cls._of_chosen(rows, fit, pool, latent_weights, runs, 1)

    def with_extremes(self) -> Self:
        """For tails: the runs of a tall table can miss the few rows that decide a variance."""
        members = self.rows.members(self.fit.sample.layout.pools[self.pool])
        if len(members) == len(self.chosen):
            return self
        chosen = with_extremes(self.chosen, members, self.rows, self.fit.estimate, self.pool)
        return self._of_chosen(self.rows, self.fit, self.pool, self.latent_weights, *chosen)

    @classmethod
    def _of_chosen(
        cls,
        rows: Rows,
        fit: Fit,
        pool: int,
        latent: Array | None,
        chosen: Indices,
        frequencies: Any,
    ) -> Self:
        sample, classes = fit.sample, fit.sample.layout.pools[pool]
        counts, dof = sample.counts[classes], sample.scatter.dof[pool]
        kept = 1 - (sample.known_mean is None) / counts - len(sample.layout.terms) / counts.sum()
        share = counts.sum() * (counts @ kept**2) / max(dof * (dof + 2), 1)
        residuals, empty = rows.residuals(fit.estimate, chosen), None
        if latent is not None:
            residuals *= np.sqrt(latent[chosen, None])
            share /= sample.efficiency(pool).shape
        if rows.has_gaps:
            empty = np.isnan(residuals)
            residuals[empty] = 0
        weights = None if rows.weights is None else rows.weights[chosen]
        return cls(
            rows, fit, pool, chosen, residuals, empty, weights, latent, frequencies, float(share)
        )

    @property
    def matrix(self) -> Matrices:
        return self.fit.estimate.matrices[self.pool]

    @property
    def _seen(self) -> Mask:
        seen = np.ones(self.residuals.shape, dtype=bool) if self.empty is None else ~self.empty
        return seen if self.weights is None else seen & (self.weights[:, None] > 0)

    @cached_property
    def dependence(self) -> Dependence:
        """In a table that is sorted by a column, only what that column does not explain counts."""
        if not (found := Dependence.test(self.residuals, seen := self._seen)):
            return found
        if is_expanded(self.residuals):
            return Dependence()
        codes = self.rows.classes[self.chosen]
        classes = [np.flatnonzero(codes == k) for k in np.unique(codes)]
        series = (self.chosen[own] for own in classes if len(own) > 2)
        keys = np.all([sort_keys(self.rows.values[own], own) for own in series], axis=0)
        if not keys.any():
            return found
        if keys.all():
            return Dependence()
        rest = [without_keys(self.residuals[own], seen[own], keys) for own in classes]
        left = Dependence.test(np.concatenate(rest)[:, ~keys], seen[:, ~keys])
        return Dependence(correlated=left.correlated)

    @property
    def autoregressions(self) -> Autoregressions | None:
        correlated = self.dependence.correlated
        return Autoregressions.fit(self.residuals, self._seen) if correlated else None

    @cached_property
    def _white(self) -> Array:
        return self.residuals @ self.matrix.factor

    @cached_property
    def _distances(self) -> Array:
        return np.einsum("np,np->n", self._white, self._white)

    def _row_weights(self, involved: Mask) -> Array | None:
        """(scalars, rows) weights, which are zero where a scalar lacks one of its columns."""
        if self.empty is None:
            return None if self.weights is None else self.weights[None]
        complete = involved.astype(float) @ self.empty.T == 0
        return complete * (1.0 if self.weights is None else self.weights)

    @cached_property
    def overall_kurtosis(self) -> float:
        """The excess κ of an elliptical law, by Mardia's test; zero unless it stands out."""
        p, share = self.matrix.p, self.share
        expected = 2 * p * share - (1 - share) * p**2
        weights = self._row_weights(np.ones((1, p), dtype=bool))
        mostly_complete = weights is None or np.count_nonzero(weights) > len(self.chosen) / 2
        if self.matrix.rank < p or expected <= 0.1 * p or not mostly_complete:
            return self.marginal_kurtosis
        (variance,), (n,) = self._variances(self._distances[None], weights)
        excess = variance / expected - 1
        return 2 * excess / (p + 2) * (excess > OVERALL_LIMIT * np.sqrt(2 * (p + 2) / (p * n)))

    @cached_property
    def marginal_kurtosis(self) -> float:
        """The same from each column alone, which needs no inverse."""
        varied = self.residuals.any(axis=0)
        if not varied.any():
            return 0.0
        values = self.residuals[:, varied]
        weights = self._squared_weights(self.weights)[:, None]
        weights = weights * (
            np.ones(values.shape) if self.empty is None else ~self.empty[:, varied]
        )
        unit = values / np.sqrt(np.average(values**2, axis=0, weights=weights))
        excess = np.average(np.square(unit**2), weights=weights) / (3 * self.share) - 1
        n = weights.sum() ** 2 / (weights**2).sum() / unit.shape[1]
        error = np.sqrt(
            8 / 3 * (linalg.to_correlation(unit.T * self.frequencies @ unit) ** 4).mean() / n
        )
        return excess * (excess > OVERALL_LIMIT * error)

    def tail_inflation(self, gradient: Any, variance: Array, on_graph: bool) -> Array:
        """The factor by which heavy tails raise each scalar's Gaussian ``variance``.

        It is 1 unless Mardia's test, or the scalar's own influence values, show them.
        """
        if isinstance(gradient, CoefficientGradient):
            return self._uneven_spread(gradient)
        variance = variance * self.fit.sample.pool_rows[self.pool]
        trace = gradient.trace(self.matrix)
        kurtosis = self.marginal_kurtosis if on_graph else self.overall_kurtosis
        with np.errstate(invalid="ignore", divide="ignore"):
            elliptical = np.fmax(1 + kurtosis * (1 + trace**2 / variance), 1)
            if on_graph:
                return elliptical
            spread, n = np.hstack([self._variances(*part) for part in self._influences(gradient)])
            expected = self.share * variance - (1 - self.share) * trace**2
            own = np.where(expected > 0.05 * variance, spread / expected, 1)
            own[n < FEWEST_ROWS * (self.empty is not None)] = 1
            stands_out = own > 1 + OWN_LIMIT * np.sqrt(6 / n)
        return np.fmax(elliptical, np.where(stands_out | (kurtosis > 0), own, 1))

    def _uneven_spread(self, gradient: CoefficientGradient) -> Array:
        """White's sandwich variance over the model's, where rows of high leverage spread more."""
        sample, ratios, first = self.fit.sample, [], 0
        rows, dof = sample.pool_rows[self.pool], sample.scatter.dof[self.pool]
        for influence, weights in self._influences(gradient):
            part = slice(first, first := first + len(influence))
            levers = (gradient.rows[part] @ self._levers).transpose(0, 2, 1)
            expected = np.vecdot(levers @ gradient[part].gram(self.matrix.covariance), levers)
            squares = self._squared_weights(weights)
            with np.errstate(invalid="ignore", divide="ignore"):
                total = (squares * expected).sum(axis=1)
                ratio = (squares * influence**2).sum(axis=1) / total * rows / dof
                error = np.sqrt(2 * ((squares * expected / total[:, None]) ** 2).sum(axis=1))
                ratio = np.where(ratio > 1 + OVERALL_LIMIT * error, ratio, 1)
                if weights is not None:  # which may be larger where the leverage is
                    ratio *= np.nan_to_num(
                        total / (self.frequencies * weights * expected).sum(axis=1), nan=1
                    )
            ratios.append(ratio)
        return np.concatenate(ratios)

    def serial_inflation(self, gradient: Any) -> Array:
        """The long-run variance of each scalar's influence values, over their plain variance."""
        ratios = []
        for influence, weights in self._influences(gradient):
            weights = np.ones((1, len(self.chosen))) if weights is None else weights
            with np.errstate(invalid="ignore"):
                mean = (weights * influence).sum(axis=1) / weights.sum(axis=1)
            ratios.append(long_run_ratio(weights * (influence - mean[:, None])))
        return np.concatenate(ratios)

    def robust_inflation(self, gradient: Gradient) -> float:
        """The factor on the variance of one product of residuals, if those are uncorrelated."""
        whole = self.with_extremes()
        (spread,), (n,) = whole._variances(*next(whole._influences(gradient)))
        own = spread / np.diag(gradient.gram(self.matrix.covariance)[0]).prod()
        tails = max(1 + whole.marginal_kurtosis, own if n >= FEWEST_ROWS else 1)
        return tails * (max(self.serial_inflation(gradient)[0], 1) if self.dependence else 1)

    @cached_property
    def _levers(self) -> Array:
        """(X'X)⁻¹X', for the design X of the pool's classes and terms."""
        codes, classes = self.rows.classes[self.chosen], self.fit.sample.layout.pools[self.pool]
        regressors = self.rows.regressors(self.chosen) - self.fit.estimate.centres[codes]
        design = np.hstack([np.equal.outer(codes, classes), np.nan_to_num(regressors)])
        return self.fit.leverage(self.pool) @ design.T

    def _influences(
        self, gradient: Gradient | CoefficientGradient
    ) -> Iterator[tuple[Array, Array | None]]:
        """For blocks of scalars, the (scalars, rows) influence values and their weights.

        A row with residual r has the influence r'Φr through the matrix, and (a'(X'X)⁻¹x)(b'r)
        through the coefficients.
        """
        whitened = isinstance(gradient, Gradient) and gradient.of == "precision"
        columns = np.ascontiguousarray((self._white if whitened else self.residuals).T)
        for block in blocks(len(gradient), gradient.rank * len(self.chosen)):
            part = gradient[block]
            if isinstance(part, CoefficientGradient):
                influence = (part.rows @ self._levers * (part.columns @ columns)).sum(axis=1)
            else:
                if whitened:
                    projected = np.tensordot(part.project(self.matrix.factor), columns, axes=1)
                else:
                    projected = part.project(columns)
                influence = np.einsum("mrn,mrn->mn", part.core @ projected, projected)
                if part.log_det:
                    influence += part.log_det * self._distances
            involved = np.empty(0, bool) if self.empty is None else part.involved(self.matrix.p)
            yield influence, self._row_weights(involved)

    def _squared_weights(self, weights: Array | None) -> Array:
        return self.frequencies * (np.ones(len(self.chosen)) if weights is None else weights**2)

    def _variances(self, values: Array, weights: Array | None) -> Array:
        """Of (series, rows) values that enter a weighted sum; then each one's effective rows."""
        if weights is None and np.isscalar(self.frequencies):
            return np.array([values.var(axis=1), np.full(len(values), values.shape[1])])
        squares = np.broadcast_to(self._squared_weights(weights), values.shape)
        counts = self.frequencies * (1 if weights is None else weights)
        with np.errstate(invalid="ignore", divide="ignore"):
            offsets = values - (np.vecdot(values, counts) / counts.sum(axis=-1))[:, None]
            total = squares.sum(axis=1)
            rows = total**2 / np.vecdot(squares, squares)
            return np.array([np.vecdot(squares, offsets**2) / total, rows])
