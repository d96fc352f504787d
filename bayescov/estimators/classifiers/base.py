"""What every classifier shares: the labels, class priors, and predictions from one score."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import column_or_1d

from bayescov.estimators.base import TableEstimator, read_training_table
from bayescov.estimators.classifiers.class_priors import read_class_priors
from bayescov.numerics import Array, ArrayLike, Indices
from bayescov.tables.classes import read_classes
from bayescov.tables.labels import Labels, listing


class ScoreClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Every kind of prediction, from one score."""

    @abstractmethod
    def _log_joint(self, X: ArrayLike) -> Array:
        """The (rows, classes) log probabilities, up to a term that the classes share."""

    def predict(self, X: ArrayLike) -> ArrayLike:
        """The most probable class of each row."""
        best = self._log_joint(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> Array:
        """The (rows, classes) probabilities, in the order of ``classes_``."""
        return softmax(self._log_joint(X), axis=1)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of `predict_proba`, accurate where that underflows."""
        return log_softmax(self._log_joint(X), axis=1)

    def decision_function(self, X: ArrayLike) -> Array:
        """With two classes, the log odds of the second; with more, the log probabilities."""
        scores = self.predict_log_proba(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _with_priors(self, log_densities: Array) -> Array:
        with np.errstate(divide="ignore"):
            return log_densities + np.log(self.priors_)


class TableClassifier(ScoreClassifier, TableEstimator):
    """A subclass reads its data with `_read_training`, and defines `_log_densities`."""

    priors: ArrayLike

    @abstractmethod
    def _log_densities(self, rows: Array) -> Array:
        """Each row's log density in each class, up to a term that the classes share."""

    def _log_joint(self, X: ArrayLike) -> Array:
        return self._with_priors(self._log_densities(self._read_new(X)))

    def _read_training(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Indices]:
        """The rows and the positions of their classes. Records what describes the two."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        table = read_training_table(X)
        if (y.shape if hasattr(y, "shape") else np.asarray(y).shape)[1:] == (1,):
            flat = column_or_1d(y, warn=True)
            y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else flat  # keep the index to check it
        classes, codes = read_classes(y, table)
        _refuse_unusable(classes, len(codes))
        table.warn_of_outliers([codes])
        self.classes_, self._class_labels = classes, Labels.of(classes.tolist(), "class")
        if self.priors is None:
            self.priors_ = np.bincount(codes) / len(codes)
        else:
            self.priors_ = read_class_priors(self.priors, self._class_labels, y)
        self._record_columns(table)
        return table.values, codes


def _refuse_unusable(classes: ArrayLike, rows: int) -> None:
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        raise ValueError(
            "Unknown label type: y holds continuous values, not classes. "
            "If they are classes, convert them with astype(str)."
        )
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {listing(classes.tolist())}. Two are needed.")
    if rows == len(classes):
        raise ValueError("Every class has a single row, so nothing shows the spread within one.")
