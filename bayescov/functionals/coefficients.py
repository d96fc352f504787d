"""Functions of the mean: its regression coefficients, and differences between classes."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.data.wandering import UNIT_ROOT_LIMIT
from bayescov.functionals.base import LINEAR_REGIME, Coords, Functional, Regime, call
from bayescov.functionals.gradient import CoefficientGradient, Linearization
from bayescov.numerics import Array, pivots


class MeanFunctional(Functional):
    """A function of the means and slopes alone."""

    def regime(self, layout: Layout) -> Regime:
        return LINEAR_REGIME["covariance"]

    def needs_units(self, layout: Layout) -> bool:
        """Under the copula, its unit is the latent standard deviation."""
        return False

    def confidence(self, fit: Fit, z: Array) -> Array:
        """Student's t; for two classes with a covariance each, Welch's."""
        limits, values, first = np.empty(z.shape), self.value(fit.estimate), 0
        for part in self.linearize(fit.estimate):
            own = slice(first, first := first + part.size)
            variances, dof, local = [], [], fit.for_scalars(own)
            for pool, gradient in part.coefficients.items():
                estimate = local.covariance_estimate(pool)
                plain = gradient.variance(fit.leverage(pool), estimate.matrix.covariance)
                variances.append(plain[:, None] * fit.sample.pool_rows[pool] / estimate.dof)
                dof.append(estimate.dof)
            total, welch = sum(variances), dof[0]
            with np.errstate(invalid="ignore", divide="ignore"):
                if len(dof) > 1:
                    welch = 1 / sum(
                        (v / total) ** 2 / m for v, m in zip(variances, dof, strict=True)
                    )
                limits[own] = values[own, None] + np.sqrt(total) * pivots.student_t(welch, z[own])
        return limits


@dataclass(frozen=True)
class coefficients(MeanFunctional):
    """The regression coefficients of each column's mean, along ``term`` and ``feature``.

    The terms are the intercept, the covariates and the lags. Under LDA each class has an intercept,
    and under QDA its own value of every term. Under `Copula` the cut points take the intercepts'
    place, and slopes are in latent standard deviations, as in a probit regression.
    """

    def name(self, layout: Layout) -> str:
        if layout.is_latent and not layout.terms:
            raise ValueError(
                "Under Copula() there is no intercept: coefficients needs covariates=."
            )
        return "coefficients"

    def coords(self, layout: Layout) -> Coords:
        intercepts: list[int | str] = ["intercept"]
        if layout.is_latent:
            intercepts = []
        elif layout.pooled and layout.classes:
            intercepts = [f"intercept ({name})" for name in layout.classes]
        classes = {} if layout.pooled else {"group": layout.coords["group"]}
        return classes | {"term": [*intercepts, *layout.terms], "feature": list(layout.columns)}

    def _contrasts(self, at: Parameters, pool: int) -> Array:
        """From a pool's means and slopes to its intercepts and slopes."""
        classes = at.layout.pools[pool]
        contrasts = np.eye(len(classes) + len(at.layout.terms))
        contrasts[: len(classes), len(classes) :] = -at.centres[classes]
        return contrasts[len(classes) * at.layout.is_latent :]

    def value(self, at: Parameters) -> Array:
        parts = [
            self._contrasts(at, pool)
            @ np.concatenate([at.means[..., classes, :], at.slopes[..., pool, :, :]], axis=-2)
            for pool, classes in enumerate(at.layout.pools)
        ]
        return np.concatenate(parts, axis=-2).reshape(*at.means.shape[:-2], -1)

    def linearize(self, at: Parameters) -> list[Linearization]:
        p, parts = len(at.layout.columns), []
        for pool in range(len(at.layout.pools)):
            contrasts = self._contrasts(at, pool)
            rows, columns = contrasts.repeat(p, axis=0), np.tile(np.eye(p), (len(contrasts), 1))
            gradient = CoefficientGradient(rows[:, None], columns[:, None])
            parts.append(Linearization(len(rows), {}, {pool: gradient}))
        return parts


@dataclass(frozen=True)
class mean_difference(MeanFunctional):
    """The mean of class ``a`` minus that of class ``b`` in each column, along ``feature``.

    With covariates, both means are taken at the same values: midway between the two classes'
    averages. With lags, each is the long-run mean (I - A₁ - A₂ - …)⁻¹c of its series. Under
    `Copula`, the difference is in latent standard deviations, and needs `lda_model`.
    """

    a: Hashable
    b: Hashable

    def classes(self, layout: Layout) -> tuple[int, int]:
        if layout.classes is None:
            raise ValueError("mean_difference needs classes: fit lda_model or qda_model.")
        if layout.is_latent and not layout.pooled:
            raise ValueError(
                "Under Copula(), qda_model gives each class a latent scale of its own, so "
                "mean_difference has no unit. Fit lda_model."
            )
        return layout.class_pair(self.a, self.b)

    def name(self, layout: Layout) -> str:
        return call("mean_difference", *(layout.coords["group"][k] for k in self.classes(layout)))

    def coords(self, layout: Layout) -> Coords:
        return {"feature": list(layout.columns)}

    def _mean(self, at: Parameters, k: int) -> tuple[Array, Array, Array]:
        """Class k's mean, its regressors there less their centres, and (I - ΣA)⁻¹."""
        layout, p = at.layout, len(at.layout.columns)
        fixed, slopes = len(layout.covariates), at.slopes[..., layout.pool_of(k), :, :]
        midway = at.centres[list(self.classes(layout)), :fixed].mean(axis=0)
        start = at.centres[k, fixed : fixed + p] if layout.lags else np.zeros(p)
        offsets = np.append(midway, np.tile(start, layout.lags)) - at.centres[k]
        step, multiplier = at.means[..., k, :] + offsets @ slopes - start, np.eye(p)
        if layout.lags:
            lags = slopes[..., fixed:, :].reshape(*slopes.shape[:-2], layout.lags, p, p)
            multiplier = np.linalg.inv(np.eye(p) - lags.sum(axis=-3))
            step = np.vecmat(step, multiplier)
        moved = np.concatenate([np.zeros((*step.shape[:-1], fixed)), *[step] * layout.lags], -1)
        return start + step, offsets + moved, multiplier

    def value(self, at: Parameters) -> Array:
        a, b = (self._mean(at, k)[0] for k in self.classes(at.layout))
        return a - b

    def confidence(self, fit: Fit, z: Array) -> Array:
        """There is no interval for a series that cannot be told from a random walk."""
        for k in self.classes(fit.sample.layout) if fit.sample.layout.lags else ():
            memory = abs(np.linalg.eigvals(self._mean(fit.estimate, k)[2])).max()
            if fit.sample.counts[k] < UNIT_ROOT_LIMIT * memory:
                return np.full(z.shape, np.nan)
        return super().confidence(fit, z)

    def linearize(self, at: Parameters) -> list[Linearization]:
        layout, terms = at.layout, []
        for k, sign in zip(self.classes(layout), (1, -1), strict=True):
            _, offsets, multiplier = self._mean(at, k)
            terms.append((k, offsets, sign * multiplier.T))
        return [Linearization(len(layout.columns), {}, CoefficientGradient.of_means(layout, terms))]
