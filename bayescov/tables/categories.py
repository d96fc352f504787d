"""Ordered categories as numbers."""

from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from bayescov.numerics import ArrayLike
from bayescov.tables.containers import as_frame_or_array
from bayescov.tables.labels import column_names


def code_categories(data: ArrayLike) -> tuple[Any, dict[str, list[str] | None]]:
    """The table with numbers in place of ordered categories, and the labels of each such column.

    Categories that are increasing numbers stay as they are, and need no labels. Any others become
    their positions in the order, from zero.
    """
    data = as_frame_or_array(data)
    if isinstance(data, pd.DataFrame):
        ordered = [getattr(getattr(own, "pyarrow_dtype", own), "ordered", 0) for own in data.dtypes]
        found = {j: _unpacked(data.iloc[:, j].array) for j in np.flatnonzero(ordered).tolist()}
    elif (names := column_names(data)) is None or len(set(names)) < len(names):
        return data, {}  # repeated names are refused later
    else:
        columns = map(_categorical, nw.from_native(data, eager_only=True).iter_columns())
        found = {j: column for j, column in enumerate(columns) if column is not None}
    if not found:
        return data, {}
    if not isinstance(data, pd.DataFrame):
        data = pd.DataFrame(nw.from_native(data, eager_only=True).to_dict(as_series=False))
    data, labels = data.copy(), {}
    for j, column in found.items():
        levels = column.categories.tolist()
        plain = all(isinstance(level, Real) for level in levels) and levels == sorted(levels)
        numbers = np.append(levels if plain else np.arange(len(levels)), np.nan)
        data.isetitem(j, numbers[column.codes])
        labels[str(data.columns[j])] = None if plain else [*map(str, levels)]
    return data, labels


def _categorical(column: nw.Series[Any]) -> pd.Categorical | None:
    """Polars' Enum or an ordered Arrow dictionary, as pandas holds it."""
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(column.to_list(), column.dtype.categories)
    ordered = column.implementation.is_pyarrow() and nw.is_ordered_categorical(column)
    return _unpacked(column.to_native()) if ordered else None


def _unpacked(column: Any) -> pd.Categorical:
    """From pandas' own categories, or from an Arrow dictionary, which pandas may hold."""
    if isinstance(column, pd.Categorical):
        return column
    chunks = column.__arrow_array__() if hasattr(column, "__arrow_array__") else column
    whole = chunks.combine_chunks()
    names = [str(name) if isinstance(name, dict) else name for name in whole.dictionary.to_pylist()]
    return pd.Categorical.from_codes(whole.indices.fill_null(-1).to_numpy(), names)
