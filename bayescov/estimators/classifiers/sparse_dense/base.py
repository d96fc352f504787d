"""What the estimator with given penalties shares with the one that tunes them."""

import warnings
from numbers import Integral

import numpy as np
from scipy.linalg import null_space
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar

from bayescov.estimators.classifiers.base import TableClassifier
from bayescov.estimators.classifiers.sparse_dense.objective import Objective, Path, Settings
from bayescov.estimators.classifiers.sparse_dense.rules import Rule
from bayescov.numerics import Array, ArrayLike, Indices
from bayescov.tables.arguments import require_above


class SparseDenseBase(ClassNamePrefixFeaturesOutMixin, TransformerMixin, TableClassifier):
    baseline: ArrayLike
    standardize: bool
    tol: float
    max_iter: int

    def transform(self, X: ArrayLike) -> Array:
        """The centred rows' projections on ``directions_``."""
        return (self._read_new(X) - self.mean_) @ self.directions_.T

    def _log_densities(self, rows: Array) -> Array:
        return self._rule.log_densities((rows - self.mean_) @ self._projector)

    def _settings(self, codes: Indices) -> Settings:
        require_above(0, tol=self.tol)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.standardize, "standardize", (bool, np.bool_))
        shares, identity = np.bincount(codes) / len(codes), np.eye(len(self.classes_))
        if self.baseline is None:
            # One difference from the overall mean is redundant. A rotation, which changes neither
            # penalty, drops it.
            self.direction_classes_, rotation = self.classes_, null_space(shares[None])
            contrasts = (identity - shares[:, None]) @ rotation
        else:
            first = self._class_labels.positions([self.baseline], "baseline", complete=False)
            self.direction_classes_, rotation = np.delete(self.classes_, first), identity[1:, 1:]
            contrasts = np.delete(identity - identity[:, first], first, axis=1)
        return Settings(contrasts, rotation, bool(self.standardize), self.tol, int(self.max_iter))

    def _keep(self, objective: Objective, path: Path, weights: Array, rule: Rule) -> None:
        """Record a mixture of solutions.

        ``rule`` was fitted to the projections that `Objective.project` gives, times ``weights``.
        """
        if not path.converged:
            warnings.warn(
                f"The solver did not converge in max_iter={self.max_iter} sweeps. Raise max_iter, "
                "or keep lambda1 further from its smallest valid value.",
                ConvergenceWarning,
                stacklevel=4,
            )
        weights = weights / objective.separation(path.sparse + path.dense)
        shares, rotation = weights / weights.sum(), objective.settings.rotation
        sparse, dense = (np.tensordot(shares, part, 1) for part in (path.sparse, path.dense))
        self._rule, self._gain = rule, objective.gain
        self._projector = weights.sum() * (objective.gain * (sparse + dense)).T

        self.mean_, self.n_iter_ = objective.centre, max(path.sweeps, 1)
        self.sparse_coef_ = rotation @ sparse * objective.gain
        self.dense_coef_ = rotation @ dense * objective.gain
        self.directions_ = self.sparse_coef_ + self.dense_coef_
        self._n_features_out = len(rotation)
        sizes = (sparse**2).sum(axis=0)
        selected = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        self.selected_features_ = [self._columns.names[j] for j in selected]
