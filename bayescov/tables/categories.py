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
        ordered = [getattr(dtype, "ordered", False) for dtype in data.dtypes]
        found = {j: data.iloc[:, j].array for j in np.flatnonzero(ordered).tolist()}
    elif column_names(data) is None:
        return data, {}
    else:
        columns = enumerate(nw.from_native(data, eager_only=True).iter_columns())
        found = {
            j: pd.Categorical(own.to_list(), own.cat.get_categories().to_list())
            for j, own in columns
            if own.dtype == nw.Enum
            or (own.implementation.is_pyarrow() and nw.is_ordered_categorical(own))
        }
    if not found:
        return data, {}
    if not isinstance(data, pd.DataFrame):
        data = pd.DataFrame(nw.from_native(data, eager_only=True).to_dict(as_series=False))
    data, labels = data.copy(), {}
    for j, column in found.items():
        names = column.categories.tolist()
        plain = all(isinstance(name, Real) for name in names) and names == sorted(names)
        numbers = np.append(names if plain else np.arange(len(names)), np.nan)
        data.isetitem(j, numbers[column.codes])
        labels[str(column_names(data)[j])] = None if plain else [*map(str, names)]
    return data, labels
