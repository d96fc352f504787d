"""Reading tables by scikit-learn's conventions, with columns aligned by name."""

from collections.abc import Callable, Hashable, Mapping
from functools import wraps
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from bayescov.numerics import Array, ArrayLike
from bayescov.tables.labels import column_names, in_memory
from bayescov.tables.table import Table, read_rows, read_table


class TableEstimator(BaseEstimator):
    """An estimator that remembers its training columns, and reads new rows against them."""

    def _record_columns(self, table: Table) -> None:
        self._columns, self._named, self._ends = table.columns, table.named, table.ends
        self.n_features_in_ = len(table.columns)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(table.columns.names[0], str):
            self.feature_names_in_ = np.array(table.columns.names, dtype=object)

    def _read_new(self, X: ArrayLike, allow_gaps: bool = False) -> Array:
        check_is_fitted(self)
        X = _as_table(X)
        if isinstance(X, Mapping) and any(map(np.ndim, X.values())):
            X = pd.DataFrame(X)  # columns, as in fit, and not one row
        if not self._named and (names := column_names(X)) is not None:
            X = _by_position(X, names)
        positional = isinstance(X, np.ndarray) or (isinstance(X, pd.DataFrame) and not self._named)
        if positional and X.shape[-1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[-1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return read_rows(X, self._columns, "X", allow_gaps, self._ends)


def atomic[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Make a ``fit`` that fails or is interrupted leave the estimator as it was.

    The saved state is a shallow copy, so ``fit`` must replace attributes and not alter them.
    """

    @wraps(fit)
    def fit_or_restore(self: BaseEstimator, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, fit_or_restore)


def read_training_table(X: ArrayLike, read: Callable[[ArrayLike], Table] = read_table) -> Table:
    X = _as_table(X)
    try:
        return read(X)
    except TypeError as error:
        if not isinstance(X, np.ndarray):
            raise
        # scikit-learn's checks look for these words.
        advice = "The argument must be free of strings, and of all else that is not a number."
        raise TypeError(f"{error} {advice}") from None


def _by_position(frame: ArrayLike, names: list[Hashable]) -> ArrayLike:
    """After a fit on an array. As in scikit-learn, only strings count as column names."""
    if any(isinstance(name, str) for name in names):
        raise ValueError(
            "X has column names, but the training data had none to align them with. "
            "Fit on a data frame, or pass an array."
        )
    return pd.DataFrame(frame).set_axis(range(len(names)), axis=1)


def _as_table(X: ArrayLike) -> ArrayLike:
    """Apply scikit-learn's rules on shape and type, which are stricter than the intake's."""
    X = in_memory(X)
    if isinstance(X, Mapping) or column_names(X) is not None or hasattr(X, "to_pandas"):
        return X
    if np.ma.isMaskedArray(X):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    array = check_array(X, dtype=None, ensure_all_finite=False)
    if array.dtype.kind in "US":
        return np.asarray(X, dtype=object)  # so that the intake names only the columns with text
    return array
