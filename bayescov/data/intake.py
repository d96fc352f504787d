"""A user's data, with or without class labels, as a layout and rows that a model owns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.rows import Rows
from bayescov.numerics import Array, ArrayLike, Indices, Mask
from bayescov.numerics.threads import copy
from bayescov.tables.alignment import check_times, read_weights
from bayescov.tables.arguments import require_integer
from bayescov.tables.categories import code_categories
from bayescov.tables.classes import read_classes
from bayescov.tables.covariates import read_covariates, take_columns
from bayescov.tables.input_errors import describe_gaps
from bayescov.tables.input_warnings import warn
from bayescov.tables.labels import Labels, finite, in_memory
from bayescov.tables.table import Table, read_rows, read_table

MOST_COLUMNS = 5000  # a model holds several p × p matrices, of 200 MB each at this width

type Data = tuple[Layout, Rows | tuple[Moments, ...]]


def read_sample(
    data: ArrayLike,
    covariates: ArrayLike = None,
    lags: int = 0,
    weights: ArrayLike = None,
    by_rank: bool = False,
) -> Data:
    """``by_rank`` says that only the order of a column's values will be used."""
    if isinstance(data, Moments):
        _refuse_without_rows(covariates, lags, weights)
        return Layout(_not_too_many(data.columns)), (data,)
    return _read_rows(data, None, True, covariates, lags, weights, by_rank)


def read_class_samples(
    X: ArrayLike,
    y: ArrayLike,
    pooled: bool,
    covariates: ArrayLike = None,
    lags: int = 0,
    weights: ArrayLike = None,
    by_rank: bool = False,
) -> Data:
    """From rows and their labels, or from a dict of each class's `Moments` and no labels."""
    if y is None:
        if not (isinstance(X, Mapping) and all(isinstance(part, Moments) for part in X.values())):
            raise TypeError("Pass the class labels as y, or a dict of each class's Moments as X.")
        _refuse_without_rows(covariates, lags, weights)
        classes = _two_or_more(Labels.of(X, "class"))
        columns = _not_too_many(next(iter(X.values())).columns)
        moments = tuple(part.aligned(columns) for part in X.values())
        if any(part.mean is None for part in moments):
            raise ValueError("Each class's Moments needs its mean: pass mean= to from_covariance.")
        return Layout(columns, classes, pooled), moments
    if isinstance(y, str):
        raise TypeError(f"y must be the labels, not a name. Pass X[{y!r}], and drop it from X.")
    return _read_rows(X, y, pooled, covariates, lags, weights, by_rank)


def _refuse_without_rows(covariates: ArrayLike, lags: int, weights: ArrayLike) -> None:
    if covariates is not None or lags or weights is not None:
        raise TypeError("covariates=, lags= and weights= need the table's rows, not its Moments.")


def _read_rows(
    X: ArrayLike,
    y: ArrayLike,
    pooled: bool,
    covariates: ArrayLike,
    lags: int,
    weights: ArrayLike,
    by_rank: bool,
) -> Data:
    require_integer(0, lags=lags)
    X, covariates = take_columns(_all_at_once(X), covariates, "covariates")
    if isinstance(weights, str):
        X, weights = take_columns(X, weights, "weights")
    X, categories = code_categories(X)
    table = read_model_table(X)
    values, used, initial = copy(table.values), table.kept, None
    layout, codes = Layout(table.columns, lags=int(lags)), None
    if y is not None:
        names, codes = read_classes(y, table)
        classes = _two_or_more(Labels.of(names.tolist(), "class"))
        layout = replace(layout, classes=classes, pooled=pooled)
    has_gaps, groups = table.has_gaps, [] if codes is None else [codes]
    if lags:
        values, codes, used, initial = _as_series(table, layout, in_memory(y), codes)
        has_gaps = bool(np.isnan(values).any() or np.isnan(initial).any())
    if covariates is not None:
        terms, covariates = read_covariates(covariates, table, used)
        layout = replace(layout, covariates=tuple(terms))
        Labels.of(["intercept", *layout.terms], "covariate")
        # The first rows of a series are given no covariates, and take those of the next.
        groups += list(
            covariates[(used.cumsum() - used).clip(0, len(covariates) - 1)][table.kept].T
        )
    table.warn_of_outliers(groups, by_rank=by_rank or bool(categories))
    if weights is not None:
        weights = effective_weights(read_weights(weights, table, used), codes, layout)
    covariates = covariates if layout.covariates else None
    return layout, Rows(values, has_gaps, codes, covariates, initial, weights, categories)


def _as_series(
    table: Table, layout: Layout, y: ArrayLike, kept_codes: Indices | None
) -> tuple[Array, Indices | None, Mask, Array]:
    """The rows after each series' initial ones, their classes and places, and the initial rows.

    A wholly empty row inside a series is a step of time, and stays.
    """
    values = np.full((len(table.kept), len(layout.columns)), np.nan)
    values[table.kept], codes = table.values, np.zeros(len(values), dtype=np.intp)
    if kept_codes is not None:
        labels = pd.Series(np.asarray(y, dtype=object).ravel())
        # An empty row with no label belongs to the series of the row above.
        labels = pd.factorize(labels.ffill())[0]
        lookup = np.full(labels.max() + 2, -1)
        lookup[labels[table.kept]] = kept_codes
        codes = lookup[labels]
    used, initial = np.zeros(len(values), dtype=bool), []
    for k in range(layout.n_classes):
        check_times(table, codes == k)
        seen = np.flatnonzero((codes == k) & table.kept)
        series = seen[0] + np.flatnonzero(codes[seen[0] : seen[-1] + 1] == k)
        if len(series) <= layout.lags:
            where = f"class {layout.classes.names[k]!r}" if layout.classes else "the table"
            raise ValueError(
                f"lags={layout.lags} needs more rows than the {len(series)} of {where}."
            )
        initial.append(values[series[: layout.lags]])
        used[series[layout.lags :]] = True
    return values[used], None if kept_codes is None else codes[used], used, np.array(initial)


def effective_weights(weights: Array, codes: Indices | None, layout: Layout) -> Array | None:
    """Scaled so that each class's sum is Kish's (Σw)² / Σw²; None if that makes them all one."""
    codes = np.zeros(len(weights), dtype=np.intp) if codes is None else codes
    weights = weights / (weights.max() or 1)
    if not (totals := np.bincount(codes, weights)).all():
        where = f" in class {layout.classes.where(totals == 0)[0]!r}" if layout.classes else ""
        raise ValueError(f"weights is zero for every row{where}.")
    weights *= (totals / np.bincount(codes, weights**2))[codes]
    return None if np.allclose(weights, 1, rtol=1e-12, atol=0) else weights


def read_means(values: ArrayLike, layout: Layout, what: str) -> Array:
    """A number, a vector or a row for each class, as a (classes, p) array."""
    shape = (layout.n_classes, len(layout.columns))
    if np.isscalar(values):
        return np.full(shape, finite(values, what))
    if is_by_class(values := in_memory(values)) and layout.classes:
        order = layout.classes.order(values, what)
        return np.array([layout.columns.vector(one, what) for one in values.values()])[order]
    rows = read_rows(values, layout.columns, what)
    if len(rows) not in (1, shape[0]):
        raise ValueError(f"{what} needs one row, or one for each class, but has {len(rows)}.")
    if layout.classes and len(rows) > 1 and isinstance(values, pd.DataFrame):
        index = values.index  # a range is only the rows' numbers, unless it lists the classes
        if not isinstance(index, pd.RangeIndex) or layout.classes.are_numbered(index):
            rows = rows[layout.classes.order(index, what)]
    return np.broadcast_to(rows, shape).copy()


def is_by_class(values: ArrayLike) -> bool:
    """Whether a dict holds a vector for each class, not a number for each column."""
    parts = values.values() if isinstance(values, Mapping) else ()
    return any(isinstance(part, Mapping) or np.ndim(part) for part in parts)


def read_model_table(data: ArrayLike) -> Table:
    """A table that a model can hold, which may have empty cells."""
    table = read_table(_all_at_once(data), allow_gaps=True)
    _not_too_many(table.columns)
    if table.has_gaps:
        gaps = describe_gaps(table.values, table.columns)
        warn(f"The table has {gaps}. They are modelled as missing at random.")
    return table


def _all_at_once(data: ArrayLike) -> ArrayLike:
    if hasattr(data, "to_delayed") or isinstance(data, Iterator):
        raise TypeError("Summarise a Dask collection or batches with Moments.from_data first.")
    return data


def _not_too_many(columns: Labels) -> Labels:
    if (p := len(columns)) > MOST_COLUMNS:
        raise ValueError(
            f"A model can have up to {MOST_COLUMNS:,} columns; with {p:,}, each of its "
            f"matrices would take {8 * p * p / 1e9:,.1f} GB. Select the columns that you need, "
            "or use a classifier such as BayesianLDA, which forms no such matrix."
        )
    return columns


def _two_or_more(classes: Labels) -> Labels:
    if len(classes) < 2:
        raise ValueError("Discriminant analysis needs at least two classes, but y has one.")
    return classes
