"""The one intake: any table becomes float64 rows with labelled columns, or is refused by name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import sparse

from bayescov.data.labels import Labels, column_names, listing
from bayescov.numerics import Array, ArrayLike, Indices, Mask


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
    data = _as_frame_or_array(data)
    names = column_names(data)
    columns = Labels.of(range(data.shape[1]) if names is None else names)
    if allow_no_rows and not data.shape[0]:
        return Table(np.empty(data.shape), columns, names is not None, np.ones(0, dtype=bool))
    if 0 in data.shape:
        raise ValueError(f"The table is empty: its shape is {data.shape}.")
    _refuse_joined(columns)
    if names is not None:
        values = _frame_values(data, columns)
    elif data.dtype.kind in "biuf":
        values = data.astype(np.float64, copy=False)
    else:
        values = _frame_values(pd.DataFrame(data), columns)

    kept = np.ones(len(values), dtype=bool)
    with np.errstate(invalid="ignore", over="ignore"):
        clean = np.isfinite(values.sum())
    if not clean:
        kept = ~np.isnan(values).all(axis=1)
        values = values[kept]
        if len(values) or not allow_no_rows:
            _refuse_gaps(values, columns, allow_gaps)
    _refuse_saved_index(values, columns)
    return Table(
        values, columns, names is not None, kept, not clean and bool(np.isnan(values).any())
    )


def read_rows(data: ArrayLike, columns: Labels, what: str) -> Array:
    """New rows for known columns: one row or many, aligned by name where they have names."""
    if isinstance(data, Mapping | pd.Series) or np.ndim(data) == 1:
        return columns.vector(data, what)[None]
    table = read_table(data)
    if not table.kept.all():
        empty = np.flatnonzero(~table.kept).tolist()
        raise ValueError(f"{what} has empty rows, at position {listing(empty)}. Drop them.")
    if table.named:
        return table.values[:, np.argsort(columns.positions(table.columns, what))]
    if len(table.columns) != len(columns):
        raise ValueError(f"{what} needs {len(columns)} columns, but has {len(table.columns)}.")
    return table.values


def read_classes(y: ArrayLike, table: Table) -> tuple[NDArray[Any], Indices]:
    """The sorted classes, and the position among them of each of the table's rows."""
    labels = np.asarray(y, dtype=object)
    if labels.shape not in {(len(table.kept),), (len(table.kept), 1)}:
        raise ValueError(
            f"y needs one label for each of {len(table.kept)} rows, but has shape {labels.shape}."
        )
    labels = labels.ravel()[table.kept]
    if (missing := pd.isna(labels)).any():
        rows = np.flatnonzero(table.kept)[missing].tolist()
        raise ValueError(f"y has no label at position {listing(rows)}. Label or drop those rows.")
    codes, classes = pd.factorize(labels, sort=True)
    return pd.Series(classes).infer_objects().to_numpy(), codes


def _as_frame_or_array(data: ArrayLike) -> Any:
    if sparse.issparse(data):
        raise TypeError("Sparse data are not supported. Convert them with .toarray().")
    if isinstance(data, xr.DataArray):
        data = data.to_pandas()
    if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data)
    native = nw.from_native(data, series_only=True, pass_through=True)
    if isinstance(native, nw.Series):
        return native.to_frame().to_native()
    if nw.dependencies.is_into_dataframe(data):
        return data
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError("The table's rows have different lengths.") from None
    if array.dtype.kind in "US":
        array = np.asarray(data, dtype=object)  # one word must not turn every number into text
    if array.ndim not in (1, 2):
        raise TypeError(
            "Expected a data frame or an array of rows by columns, "
            f"but got a {type(data).__name__} with {array.ndim} dimensions."
        )
    return array[:, None] if array.ndim == 1 else array


def _frame_values(data: Any, columns: Labels) -> Array:
    if isinstance(data, pd.DataFrame) and all(
        isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(data.dtypes)
    ):
        return data.to_numpy(dtype=np.float64)
    frame = nw.from_native(data, eager_only=True)
    values = np.empty(frame.shape, order="F")
    faults: dict[str, list[int | str]] = {}
    for position, (name, series) in enumerate(zip(columns, frame.iter_columns(), strict=True)):
        if fault := _fault(name, series):
            faults.setdefault(fault, []).append(name)
        elif series.dtype.is_numeric() or series.dtype == nw.Boolean:
            values[:, position] = series.cast(nw.Float64).to_numpy()
        else:
            values[:, position] = [np.nan if pd.isna(cell) else cell for cell in series.to_list()]
    if faults:
        raise TypeError(" ".join(f"Column {listing(of)} {fault}" for fault, of in faults.items()))
    return values


def _fault(name: int | str, series: nw.Series[Any]) -> str | None:
    """Why a column cannot be read as numbers, with the likely mend."""
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return None
    if series.dtype.is_temporal():
        return "holds dates or times. Drop it, or make it the index."
    if series.dtype in (nw.Categorical, nw.Enum):
        return "holds categories. Drop it, or convert it to numbers."
    cells = series.drop_nulls().to_list()
    others = [cell for cell in cells if not isinstance(cell, Real | Decimal | np.bool_)]
    if not others:
        return None
    if not all(isinstance(cell, str) for cell in others):
        return f"holds {type(others[0]).__name__} values, not real numbers. Drop or convert it."
    for separator in ";\t|":
        if separator in str(name) or all(separator in cell for cell in others):
            return f"holds several columns in one. Read the file with sep={separator!r}."
    words = [
        cell for cell in others if not re.fullmatch(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*", cell)
    ]
    if len(words) > len(cells) / 2:
        return "holds text. Drop it, or make it the index."
    if words and words[0] == cells[0] and len(words) <= 3:
        return (
            "has text above its numbers. Skip title or unit rows with skiprows=, "
            "or name a mark for empty cells with na_values=."
        )
    if words:
        return f"has text such as {words[0]!r} among its numbers. Mend it, or use na_values=."
    if any("," in cell for cell in others):
        return "holds numbers as text with commas. Read the file with decimal=',' or thousands=','."
    return "holds numbers as text. Convert it with astype(float)."


def _refuse_gaps(values: Array, columns: Labels, allow_gaps: bool) -> None:
    if not len(values):
        raise ValueError("The table is empty: no row has a value.")
    if infinite := columns.where(np.isinf(values).any(axis=0)):
        raise ValueError(f"Column {listing(infinite)} has infinite values. Mend or drop them.")
    empty = np.isnan(values).sum(axis=0)
    if blank := columns.where(empty == len(values)):
        raise ValueError(f"Column {listing(blank)} has no values. Drop it.")
    if empty.any() and not allow_gaps:
        raise ValueError(
            f"The table has {describe_gaps(values, columns)}. Fill them, drop their rows, or give "
            "the table to covariance_model, lda_model or qda_model, which model them."
        )


def describe_gaps(values: Array, columns: Labels) -> str:
    empty = np.isnan(values).sum(axis=0)
    counts = [
        f"{n} in {name!r}" for name, n in zip(columns.where(empty), empty[empty > 0], strict=True)
    ]
    return (
        f"{empty.sum():,} empty cells (NaN): {', '.join(counts[:30])}{', …' * (len(counts) > 30)}"
    )


def _refuse_joined(columns: Labels) -> None:
    """With decimal commas, such a file reads without error as one column of the last decimals."""
    for separator in ";\t|":
        if len(columns) == 1 and separator in str(columns.names[0]):
            raise ValueError(
                f"Column {columns.names[0]!r} holds several columns in one. Read the file with "
                f"sep={separator!r}, and decimal=',' for decimal commas; or rename the column."
            )


def _refuse_saved_index(values: Array, columns: Labels) -> None:
    """Row numbers modelled as a measurement would change every function of the precision."""
    first = values[:, 0]
    if columns.names[0] in ("Unnamed: 0", "") and (first == np.round(first)).all():
        raise ValueError(
            f"Column {columns.names[0]!r} looks like saved row numbers. "
            "Read the file with index_col=0, or give the column a name to keep it."
        )
