"""What every classifier shares: the intake, class priors, and predictions from one score."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from bayescov.data.classes import read_classes
from bayescov.data.labels import Labels, column_names, listing
from bayescov.data.table import Table, read_rows, read_table
from bayescov.numerics import Array, ArrayLike, Indices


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


class TableClassifier(ScoreClassifier):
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
        table = _read_table(_as_table(X))
        if (y.shape if hasattr(y, "shape") else np.asarray(y).shape)[1:] == (1,):
            flat = column_or_1d(y, warn=True)
            y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else flat  # keep the index to check it
        classes, codes = read_classes(y, table)
        _refuse_unusable(classes, len(codes))
        self.classes_, self._class_labels = classes, Labels.of(classes.tolist(), "class")
        self.priors_ = self._class_priors(np.bincount(codes))
        self._columns, self._named = table.columns, table.named
        self.n_features_in_ = len(table.columns)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(table.columns.names[0], str):
            self.feature_names_in_ = np.array(table.columns.names, dtype=object)
        return table.values, codes

    def _class_priors(self, counts: Indices) -> Array:
        if self.priors is None:
            return counts / counts.sum()
        priors = self._class_labels.vector(self.priors, "priors")
        if (priors < 0).any() or not np.isclose(priors.sum(), 1, atol=0.011):
            raise ValueError(f"priors must be probabilities that sum to 1, not {priors.tolist()}.")
        return priors / priors.sum()

    def _read_new(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        X = _as_table(X)
        if isinstance(X, Mapping) and any(map(np.ndim, X.values())):
            X = pd.DataFrame(X)  # columns, as in fit, and not one row
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if not self._named and any(isinstance(name, str) for name in column_names(X) or ()):
            raise ValueError(
                "X has column names, but the training data had none to align them with. "
                "Fit on a data frame, or pass an array."
            )
        return read_rows(X, self._columns, "X")


def _as_table(X: ArrayLike) -> ArrayLike:
    """Apply scikit-learn's rules on shape and type, which are stricter than the intake's."""
    if isinstance(X, Mapping) or column_names(X) is not None or hasattr(X, "to_pandas"):
        return X
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    array = check_array(X, dtype=None, ensure_all_finite=False)
    if array.dtype.kind in "US":
        return np.asarray(X, dtype=object)  # so that the intake names only the columns with text
    return array


def _read_table(X: ArrayLike) -> Table:
    try:
        return read_table(X)
    except TypeError as error:
        if not isinstance(X, np.ndarray):
            raise
        # scikit-learn's checks look for these words.
        advice = "The argument must be free of strings, and of all else that is not a number."
        raise TypeError(f"{error} {advice}") from None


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
