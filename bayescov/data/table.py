"""The one intake: any table becomes float64 rows with labelled columns, or is refused by name."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescov.data.containers import as_frame_or_array, frame_values
from bayescov.data.faults import refuse_gaps, refuse_joined, refuse_saved_index
from bayescov.data.labels import Labels, column_names, listing
from bayescov.numerics import Array, ArrayLike, Mask


@dataclass(frozen=True)
class Table:
    """Rows as read. ``values`` may be the user's own array, so it is never written to."""

    values: Array
    columns: Labels
    named: bool  # whether the columns came with names
    kept: Mask  # which of the given rows were not wholly empty
    has_gaps: bool = False


def read_table(data: ArrayLike, allow_gaps: bool = False, allow_no_rows: bool = False) -> Table:
    """Read a data frame, array or nested list, leaving out wholly empty rows."""
    data = as_frame_or_array(data)
    names = column_names(data)
    columns = Labels.of(range(data.shape[1]) if names is None else names)
    if allow_no_rows and not data.shape[0]:
        return Table(np.empty(data.shape), columns, names is not None, np.ones(0, dtype=bool))
    if 0 in data.shape:
        raise ValueError(f"The table is empty: its shape is {data.shape}.")
    refuse_joined(columns)
    if names is not None:
        values = frame_values(data, columns)
    elif data.dtype.kind in "biuf":
        values = data.astype(np.float64, copy=False)
    else:
        values = frame_values(pd.DataFrame(data), columns)

    kept = np.ones(len(values), dtype=bool)
    clean = np.isfinite(np.einsum("ij->j", values)).all()
    if not clean:
        kept = ~np.isnan(values).all(axis=1)
        values = values[kept]
        if len(values) or not allow_no_rows:
            refuse_gaps(values, columns, allow_gaps)
    refuse_saved_index(values, columns)
    return Table(
        values, columns, names is not None, kept, not clean and bool(np.isnan(values).any())
    )


def read_rows(data: ArrayLike, columns: Labels, what: str) -> Array:
    """New rows for known columns: one row or many, aligned by name where they have names."""
    # np.ndim would convert a whole Polars or PyArrow table.
    if isinstance(data, Mapping) or len(getattr(data, "shape", None) or np.shape(data)) == 1:
        return columns.vector(data, what)[None]
    table = read_table(data)
    if not table.kept.all():
        empty = np.flatnonzero(~table.kept).tolist()
        raise ValueError(f"{what} has empty rows, at position {listing(empty)}. Drop them.")
    if table.named and table.columns != columns:
        return table.values[:, np.argsort(columns.positions(table.columns, what))]
    if len(table.columns) != len(columns):
        raise ValueError(f"{what} needs {len(columns)} columns, but has {len(table.columns)}.")
    return table.values
