"""The one intake: any table becomes float64 rows with labelled columns, or is refused by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescov.numerics import Array, ArrayLike, Mask
from bayescov.numerics.linalg import extremes
from bayescov.tables.containers import as_frame_or_array, frame_values, without_saved_index
from bayescov.tables.input_errors import (
    refuse_covariance_matrix,
    refuse_extreme_scales,
    refuse_gaps,
    refuse_incomplete,
    refuse_misread,
    refuse_saved_index,
)
from bayescov.tables.input_warnings import warn, warn_of_missing_header, warn_of_row_numbers
from bayescov.tables.labels import Labels, column_names, in_memory, listing
from bayescov.tables.outliers import are_marks, explained_by, find_outliers


@dataclass(frozen=True)
class Table:
    """Rows as read. ``values`` may be the user's own array, so it is never written to."""

    values: Array
    columns: Labels
    named: bool  # whether the columns came with names
    kept: Mask  # which of the given rows were not wholly empty
    has_gaps: bool = False
    index: pd.Index | None = None  # of the given rows, if pandas held them
    ends: Array = field(default_factory=lambda: np.empty(0))  # each column's least and greatest
    is_batch: bool = False  # of a longer table

    def warn_of_outliers(
        self, groups: Sequence[NDArray[Any]] = (), usual: Array | None = None, by_rank: bool = False
    ) -> None:
        """Unless the rows' ``groups`` explain them, or they are near a ``usual`` range.

        Columns that are read ``by_rank`` can be misled only by marks for empty cells.
        """
        found = find_outliers(self.values, self.ends)
        if by_rank:
            found = {j: rows for j, rows in found.items() if are_marks(self.values[rows, j])}
        if usual is not None:
            is_new = (abs(self.ends - usual.mean(axis=0)) > np.ptp(usual, axis=0)).any(axis=0)
            found = {j: rows for j, rows in found.items() if is_new[j]}
        if not (named := [j for j, rows in found.items() if not explained_by(rows, groups)]):
            return
        rows, names = found[named[0]], [self.columns.names[j] for j in named]
        values = ", ".join(f"{value:g}" for value in np.unique(self.values[rows, named[0]])[:3])
        places = listing(np.flatnonzero(self.kept)[rows].tolist()) + " of a batch" * self.is_batch
        warn(
            f"A few rows dominate the variance of column {listing(names)}: {names[0]!r} holds "
            f"{values} at position {places}. Replace marks for empty cells with NaN, and drop rows "
            "of totals."
        )


def read_table(data: ArrayLike, allow_gaps: bool = False, is_batch: bool = False) -> Table:
    """Read a data frame, array or nested list to learn from, leaving out wholly empty rows.

    The caller warns of outliers, once it knows the rows' classes and covariates.
    """
    table = _convert(data, allow_no_rows=is_batch)
    if not len(table.values):
        return table
    if not is_batch:
        refuse_covariance_matrix(table.values, table.columns, table.index)
    if not np.isfinite(ends := extremes(table.values)).all():
        kept = ~np.isnan(table.values).all(axis=1)
        values = table.values if kept.all() else table.values[kept]
        table = replace(table, values=values, kept=kept, has_gaps=bool(np.isnan(values).any()))
        if is_batch and not len(values):
            return table
        refuse_gaps(values, table.columns, allow_gaps)
        ends = np.array([np.nanmin(values, axis=0), np.nanmax(values, axis=0)])
    refuse_saved_index(table.values, table.columns)
    refuse_extreme_scales(ends, table.columns)
    warn_of_row_numbers(table.values, table.columns)
    warn_of_missing_header(table.values, table.columns)
    return replace(table, ends=ends, is_batch=is_batch)


def read_rows(
    data: ArrayLike,
    columns: Labels,
    what: str,
    allow_gaps: bool = False,
    usual: Array | None = None,
) -> Array:
    """New rows for known columns: one row or many, aligned by name where they have names.

    ``usual`` holds the extremes of the rows that were learned from.
    """
    data = in_memory(data)
    # np.ndim would convert a whole Polars or PyArrow table.
    if isinstance(data, Mapping) or len(getattr(data, "shape", None) or np.shape(data)) == 1:
        return columns.vector(data, what)[None]
    table = _convert(data)
    values = _aligned(table, columns, what)
    if not np.isfinite(ends := extremes(values)).all():
        refuse_incomplete(np.where(np.isnan(values) & allow_gaps, 0, values), columns, what)
        ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    replace(table, values=values, columns=columns, ends=ends).warn_of_outliers(usual=usual)
    return values


def _convert(data: ArrayLike, allow_no_rows: bool = False) -> Table:
    data = without_saved_index(as_frame_or_array(data))
    names = column_names(data)
    columns = Labels.of(range(data.shape[1]) if names is None else names)
    index = data.index if isinstance(data, pd.DataFrame) else None
    if allow_no_rows and not data.shape[0]:
        values = np.empty(data.shape)
    else:
        refuse_misread(data, columns)
        if names is None and data.dtype.kind in "biuf":
            values = data.astype(np.float64, copy=False)
        else:
            values = frame_values(pd.DataFrame(data) if names is None else data, columns)
    return Table(values, columns, names is not None, np.ones(len(values), dtype=bool), index=index)


def _aligned(table: Table, columns: Labels, what: str) -> Array:
    if table.named and table.columns != columns:
        refuse_saved_index(table.values, table.columns)
        if set(table.columns) > set(columns):
            extra = listing(name for name in table.columns if name not in columns.names)
            raise ValueError(f"In {what}: The model has no column {extra}. Drop it.")
        return table.values[:, columns.order(table.columns, what)]
    if len(table.columns) != len(columns):
        raise ValueError(f"{what} needs {len(columns)} columns, but has {len(table.columns)}.")
    return table.values
