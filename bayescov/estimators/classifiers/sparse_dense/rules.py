"""From a few projections to class probabilities.

A rule learns from projections of held-out rows. In a wide table those of the training rows lie far
too close to their class means, and would give probabilities of 0 and 1.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from bayescov.estimators.classifiers.bayesian import BayesianQDA
from bayescov.estimators.classifiers.sparse_dense.held_out import HeldOut
from bayescov.models.priors.wishart import Wishart
from bayescov.numerics import Array, Indices
from bayescov.numerics.linalg import diagonal


@dataclass(frozen=True, eq=False)
class LinearRule:
    """LDA on (..., rows, k) projections; leading axes run over grid points."""

    slopes: Array
    intercepts: Array
    name: ClassVar[str] = "linear"

    @classmethod
    def fit(cls, projections: Array, held: HeldOut) -> Self:
        means, residuals = held.centre(projections)
        classes, k = means.shape[-2:]
        # This divisor makes the inverse unbiased, which keeps small samples from overconfidence.
        divisor = max(held.distinct - classes - k - 1, 1) * len(held.rows) / held.distinct
        covariance = residuals.mT @ residuals / divisor
        size = (diagonal(covariance) + means.var(axis=-2)).mean(axis=-1)[..., None, None]
        slopes = np.linalg.solve(covariance + np.eye(k) * (1e-9 * size + (size == 0)), means.mT)
        return cls(slopes, -np.vecdot(means, slopes.mT)[..., None, :] / 2)

    def log_densities(self, projections: Array) -> Array:
        return projections @ self.slopes + self.intercepts


@dataclass(frozen=True, eq=False)
class QuadraticRule:
    """QDA on (rows, k) projections."""

    qda: BayesianQDA
    name: ClassVar[str] = "quadratic"

    @classmethod
    def fit(cls, projections: Array, codes: Indices) -> Self:
        return cls(BayesianQDA(Wishart()).fit(projections, codes))

    def log_densities(self, projections: Array) -> Array:
        return self.qda.predict_log_proba(projections) - np.log(self.qda.priors_)


type Rule = LinearRule | QuadraticRule


def best_rule(projections: Array, held: HeldOut, priors: Array) -> Rule:
    """The linear rule, unless a quadratic one predicts better by two standard errors."""
    linear, k = LinearRule.fit(projections, held), projections.shape[1]
    trains = [~np.isin(held.rows, held.rows[fold]) for fold in held.folds]
    fewest = min(np.bincount(held.codes[train], minlength=len(priors)).min() for train in trains)
    if k == 1 or fewest < 2 * (k + 1) or not projections.any():
        return linear
    crossed = [
        QuadraticRule.fit(projections[train], held.codes[train]).log_densities(projections[fold])
        for train, fold in zip(trains, held.folds, strict=True)
    ]
    gains = brier(linear.log_densities(projections), held.codes, priors)
    gains -= brier(np.concatenate(crossed), held.codes, priors)
    clear = gains.mean() > 2 * gains.std() / np.sqrt(held.distinct)
    return QuadraticRule.fit(projections, held.codes) if clear else linear


def brier(log_densities: Array, codes: Indices, priors: Array) -> Array:
    """The squared error of each row's probabilities, summed over the classes."""
    # With the classes first, NumPy reduces over them several times faster.
    errors = softmax(np.add(log_densities.mT, np.log(priors)[:, None], order="C"), axis=-2)
    errors -= np.arange(len(priors))[:, None] == codes
    return (errors**2).sum(axis=-2)
