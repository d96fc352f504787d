"""A user's data, with or without class labels, as a `Sample` that owns its rows."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from bayescov.data.classes import read_classes
from bayescov.data.completion import summarise
from bayescov.data.doubts import warn
from bayescov.data.faults import describe_gaps
from bayescov.data.labels import Labels, finite, from_xarray
from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.sample import Sample
from bayescov.data.table import Table, read_rows, read_table
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.threads import copy

MOST_COLUMNS = 5000  # a model holds several p × p matrices, of 200 MB each at this width


def one_sample(data: ArrayLike) -> Sample:
    if isinstance(data, Moments):
        return Sample(Layout(_not_too_many(data.columns)), (data,))
    table = read_model_table(data)
    return summarise(Layout(table.columns), copy(table.values))


def class_samples(X: ArrayLike, y: ArrayLike, pooled: bool) -> Sample:
    """From rows and their labels, or from a dict of each class's `Moments` and no labels."""
    if y is None:
        if not (isinstance(X, Mapping) and all(isinstance(part, Moments) for part in X.values())):
            raise TypeError("Pass the class labels as y, or a dict of each class's Moments as X.")
        classes = _two_or_more(Labels.of(X, "class"))
        columns = _not_too_many(next(iter(X.values())).columns)
        moments = tuple(part.aligned(columns) for part in X.values())
        if any(part.mean is None for part in moments):
            raise ValueError("Each class's Moments needs its mean: pass mean= to from_covariance.")
        return Sample(Layout(columns, classes, pooled), moments)
    if isinstance(y, str):
        raise TypeError(f"y must be the labels, not a name. Pass X[{y!r}], and drop it from X.")
    table = read_model_table(X)
    names, codes = read_classes(y, table)
    layout = Layout(table.columns, _two_or_more(Labels.of(names.tolist(), "class")), pooled)
    return summarise(layout, copy(table.values), codes)


def read_means(values: ArrayLike, layout: Layout, what: str) -> Array:
    """A number, a vector or a row for each class, as a (classes, p) array."""
    shape = (layout.n_classes, len(layout.columns))
    if np.isscalar(values):
        return np.full(shape, finite(values, what))
    if is_by_class(values := from_xarray(values)) and layout.classes:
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
    if hasattr(data, "to_delayed") or isinstance(data, Iterator):
        raise TypeError("Summarise a Dask collection or batches with Moments.from_data first.")
    table = read_table(data, allow_gaps=True)
    _not_too_many(table.columns)
    if table.has_gaps:
        gaps = describe_gaps(table.values, table.columns)
        warn(f"The table has {gaps}. They are modelled as missing at random.")
    return table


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
