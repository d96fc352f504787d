"""Sparse-and-dense LDA with both penalties tuned by cross-validation."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from bayescov.estimators.base import atomic
from bayescov.estimators.classifiers.sparse_dense.base import SparseDenseBase
from bayescov.estimators.classifiers.sparse_dense.folds import make_splits
from bayescov.estimators.classifiers.sparse_dense.held_out import Grid, HeldOut
from bayescov.estimators.classifiers.sparse_dense.objective import Objective, Path
from bayescov.estimators.classifiers.sparse_dense.rules import LinearRule, best_rule
from bayescov.estimators.classifiers.sparse_dense.scoring import (
    averaging_weights,
    brier_scores,
    scorer_scores,
)
from bayescov.estimators.classifiers.training import Training
from bayescov.estimators.duplicates import independent_rows
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.blas import serial_blas
from bayescov.tables.labels import finite


class SparseDenseLDACV(SparseDenseBase):
    """`SparseDenseLDA` with both penalties tuned, by one SVD and warm-started paths in each fold.

    The valid range of λ₁ differs from fold to fold, so the grid is relative to each training set.

    Parameters
    ----------
    lambda1_fractions : sequence of floats from 0 to 1
        Places between the least safe λ₁ (0) and the one that gives ridge LDA (1).
    lambda2_multiples : sequence of positive floats
        The ridge 2λ₂, as multiples of the mean non-zero eigenvalue of Σ̂.
    cv : int, splitter or iterable of splits
        An integer gives that many stratified folds. Splits may be indices or boolean masks.
    scoring : str or callable, optional
        A scikit-learn scorer; by default the negative Brier score. A callable receives a
        classifier, the held-out rows' projections, and their labels.
    average : bool
        Whether to average the solutions that score about as well as the best, or to keep only the
        best, which selects fewer features.
    rule : {"auto", "linear"}
        How projections become probabilities. With three or more classes, "auto" replaces the LDA
        on them by a QDA if that is clearly better in cross-validation.
    n_jobs : int, optional
        How many folds to fit at once, on threads.
    random_state : int or RandomState, optional
        Shuffles the rows for an integer ``cv``. By default they are dealt to the folds in turn.
    baseline, standardize, priors, tol, max_iter
        As for `SparseDenseLDA`.

    Attributes
    ----------
    cv_results_ : dict of arrays
        For each grid point: ``lambda1_fraction`` and ``lambda2_multiple``; the ``lambda1`` and
        ``lambda2`` that these mean on all rows; test scores, named as in ``GridSearchCV``; and
        its ``weight`` in the average, which is taken over directions scaled to equal noise.
    best_index_, best_score_, lambda1_, lambda2_
        The best point.
    rule_ : {"linear", "quadratic"}
    sparse_coef_, dense_coef_, directions_, direction_classes_, selected_features_
        As for `SparseDenseLDA`.
    """

    def __init__(
        self,
        *,
        lambda1_fractions: ArrayLike = (1, 0.8, 0.62, 0.47, 0.34, 0.22, 0.12, 0.04),
        lambda2_multiples: ArrayLike = (0.001, 0.03, 0.1, 0.3, 1, 3, 10, 100),
        cv: Any = 5,
        scoring: Any = None,
        average: bool = True,
        rule: str = "auto",
        n_jobs: int | None = None,
        random_state: ArrayLike = None,
        baseline: ArrayLike = None,
        standardize: bool = True,
        priors: ArrayLike = None,
        tol: float = 1e-8,
        max_iter: int = 10_000,
    ) -> None:
        self.lambda1_fractions = lambda1_fractions
        self.lambda2_multiples = lambda2_multiples
        self.cv = cv
        self.scoring = scoring
        self.average = average
        self.rule = rule
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.baseline = baseline
        self.standardize = standardize
        self.priors = priors
        self.tol = tol
        self.max_iter = max_iter

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike = None) -> Self:
        """Tune and fit. ``groups`` goes to a splitter that needs it, such as ``GroupKFold``."""
        if self.rule not in ("auto", "linear"):
            raise ValueError(f"rule must be 'auto' or 'linear', not {self.rule!r}.")
        grid = self._grid()
        rows, codes = self._read_training(X, y)
        if len(codes) < len(np.asarray(y)) and not isinstance(self.cv, Integral | None):
            raise ValueError("X has wholly empty rows, which would shift cv's splits. Drop them.")
        kept = independent_rows(rows, codes)
        splits = make_splits(self.cv, codes, kept, self._class_labels, groups, self.random_state)
        if len(kept) < len(rows):
            rows, codes = rows[kept], codes[kept]
        data, settings = Training.of(rows, codes), self._settings(codes)
        data.refuse_all_constant()
        shares = data.counts / len(codes)
        with serial_blas():
            held = HeldOut.project(rows, codes, splits, grid, settings, self.n_jobs)
            if self.scoring is None:
                scores = brier_scores(held, shares)
            else:
                scores = scorer_scores(held, self.scoring, self.classes_, self.priors_)
            objective = Objective.of(data, settings)
            penalties = grid.penalties(objective)
            self._record(grid, penalties, scores)

            weights = self.cv_results_["weight"] / held.noise
            used, projections = weights > 0, np.tensordot(weights, held.projections, 1)
            if self.rule == "auto":
                rule = best_rule(projections, held, shares)
            else:
                rule = LinearRule.fit(projections, held)
            path = Path.join(
                objective.solve(lambda1s[row], lambda2)
                for (lambda1s, lambda2), row in zip(
                    penalties, np.split(used, len(penalties)), strict=True
                )
            )
            path = replace(path, converged=path.converged and held.converged)
            self._keep(objective, path, weights[used], rule)
        self.rule_ = rule.name
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Request ``groups`` if ``cv`` does, unless ``set_fit_request`` has said otherwise."""
        routing = super().get_metadata_routing()
        if routing.fit.requests.get("groups") is None:
            wanted = get_routing_for_object(self.cv).split.requests.get("groups")
            routing.fit.add_request(param="groups", alias=wanted or False)
        return routing

    def _grid(self) -> Grid:
        fractions = np.unique(finite(self.lambda1_fractions, "lambda1_fractions"))[::-1]
        multiples = np.unique(finite(self.lambda2_multiples, "lambda2_multiples"))
        if not (len(fractions) and 0 <= fractions[-1] <= fractions[0] <= 1):
            raise ValueError("lambda1_fractions must be one or more numbers from 0 to 1.")
        if not (len(multiples) and multiples[0] > 0):
            raise ValueError("lambda2_multiples must be one or more positive numbers.")
        return Grid(fractions, multiples)

    def _record(self, grid: Grid, penalties: list[tuple[Array, float]], scores: Array) -> None:
        (lambda1s, lambda2s), means = zip(*penalties, strict=True), scores.mean(axis=0)
        self.best_index_ = int(means.argmax())
        best = np.arange(len(means)) == self.best_index_
        weights = averaging_weights(scores) if self.average else best
        self.cv_results_: dict[str, Array] = {
            "lambda1_fraction": np.tile(grid.fractions, len(grid.multiples)),
            "lambda2_multiple": np.repeat(grid.multiples, len(grid.fractions)),
            "lambda1": np.concatenate(lambda1s),
            "lambda2": np.repeat(lambda2s, len(grid.fractions)),
            **{f"split{fold}_test_score": row for fold, row in enumerate(scores)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=0),
            "rank_test_score": rankdata(-means, method="min").astype(int),
            "weight": weights / weights.sum(),
        }
        self.best_score_, self.lambda1_, self.lambda2_ = (
            float(self.cv_results_[key][self.best_index_])
            for key in ("mean_test_score", "lambda1", "lambda2")
        )
