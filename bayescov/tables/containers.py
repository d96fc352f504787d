"""From each library's tables to NumPy's arrays."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from bayescov.numerics import Array, ArrayLike
from bayescov.tables.input_errors import column_fault
from bayescov.tables.labels import Labels, column_names, in_memory, listing

SAVED_INDEX_NAMES = {"__null_dask_index__", *(f"__index_level_{level}__" for level in range(9))}


def as_frame_or_array(data: ArrayLike) -> Any:
    if isinstance(data, pd.DataFrame) or (type(data) is np.ndarray and data.ndim == 2):
        return data
    if sparse.issparse(data):
        raise TypeError("Sparse data are not supported. Convert them with .toarray().")
    if not isinstance(data, xr.DataArray) or data.ndim < 3:
        data = in_memory(data)
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping | pd.Series):
        return pd.DataFrame(list(data)).reset_index(drop=True)  # rows that name their columns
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


def without_saved_index(data: Any) -> Any:
    """Parquet holds a pandas index as columns, which only pandas turns back into an index."""
    if (names := column_names(data)) is None:
        return data
    saved = SAVED_INDEX_NAMES
    if nw.dependencies.is_pyarrow_table(data) and (known := data.schema.pandas_metadata):
        saved = saved | {name for name in known["index_columns"] if isinstance(name, str)}
    if not (found := saved.intersection(names)):
        return data
    return nw.from_native(data, eager_only=True).drop(found).to_native()


def frame_values(data: Any, columns: Labels) -> Array:
    """As float64. A frame of numbers is converted by its own library, often with no copy."""
    if isinstance(data, pd.DataFrame):
        dtypes = set(data.dtypes.tolist())
        if all(dtype.kind in "biuf" for dtype in dtypes):
            if all(isinstance(dtype, np.dtype) for dtype in dtypes):
                return data.to_numpy(dtype=np.float64)  # na_value would cost a pass
            return data.to_numpy(dtype=np.float64, na_value=np.nan)
    elif nw.dependencies.is_polars_dataframe(data):
        polars, dtypes = nw.dependencies.get_polars(), set(data.dtypes)
        if all(dtype.is_numeric() or dtype == polars.Boolean for dtype in dtypes):
            return (data if dtypes == {polars.Float64()} else data.cast(polars.Float64)).to_numpy()
    return _column_by_column(data, columns)


def _column_by_column(data: Any, columns: Labels) -> Array:
    frame = nw.from_native(data, eager_only=True)
    values = np.empty(frame.shape, order="F")
    faults: dict[str, list[int | str]] = {}
    for position, (name, series) in enumerate(zip(columns, frame.iter_columns(), strict=True)):
        if fault := column_fault(name, series):
            faults.setdefault(fault, []).append(name)
        elif series.dtype.is_numeric() or series.dtype == nw.Boolean:
            values[:, position] = series.cast(nw.Float64).to_numpy()
        else:
            values[:, position] = [np.nan if pd.isna(cell) else cell for cell in series.to_list()]
    if faults:
        raise TypeError(" ".join(f"Column {listing(of)} {fault}" for fault, of in faults.items()))
    return values
