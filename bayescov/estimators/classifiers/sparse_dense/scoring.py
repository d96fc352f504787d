"""How well each point of a grid of penalties predicts, and what weight that earns it."""

from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from bayescov.estimators.classifiers.base import ScoreClassifier
from bayescov.estimators.classifiers.sparse_dense.held_out import HeldOut
from bayescov.estimators.classifiers.sparse_dense.rules import LinearRule, brier
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.threads import blocks

LEAST_WEIGHT = 0.05  # of the best point's; lighter ones would only lengthen the list of features
TOLERATED_ERRORS = 0.5  # standard errors behind the best, at which a weight falls by a factor e


class ProjectionClassifier(ScoreClassifier):
    """A fitted rule in the form that scikit-learn's scorers expect. Its X holds projections."""

    def __init__(self, rule: LinearRule, classes_: ArrayLike, priors_: Array) -> None:
        self.rule = rule
        self.classes_ = classes_
        self.priors_ = priors_

    def _log_joint(self, X: ArrayLike) -> Array:
        return self._with_priors(self.rule.log_densities(X))


def brier_scores(held: HeldOut, shares: Array) -> Array:
    """(folds, grid points) negative Brier scores."""
    losses = np.empty(held.projections.shape[:2])
    for block in blocks(len(losses), len(held.rows) * len(shares)):
        part = held.projections[block]
        losses[block] = brier(LinearRule.fit(part, held).log_densities(part), held.codes, shares)
    return -np.array([losses[:, fold].mean(axis=1) for fold in held.folds])


def scorer_scores(held: HeldOut, scoring: Any, classes: ArrayLike, priors: Array) -> Array:
    """(folds, grid points) scores, by the name of a scikit-learn scorer or by a callable."""
    scorer, y = get_scorer(scoring), classes[held.codes]
    scores = np.empty((len(held.folds), len(held.projections)))
    for point, projections in enumerate(held.projections):
        classifier = ProjectionClassifier(LinearRule.fit(projections, held), classes, priors)
        scores[:, point] = [scorer(classifier, projections[fold], y[fold]) for fold in held.folds]
    if not np.isfinite(scores).all():
        raise ValueError(f"scoring={scoring!r} is not finite on every fold. Use fewer folds.")
    return scores


def averaging_weights(scores: Array) -> Array:
    """Weights up to 1 for the grid points that the folds cannot tell from the best."""
    means = scores.mean(axis=0)
    noise = scores - means - scores.mean(axis=1, keepdims=True) + means.mean()
    error = noise.std() / np.sqrt(max(len(scores) - 1, 1))
    weights = np.exp((means - means.max()) / max(TOLERATED_ERRORS * error, 1e-12))
    return weights * (weights >= LEAST_WEIGHT)
