"""Covariates as columns of numbers. Text and categories become indicators."""

from collections.abc import Hashable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from bayescov.numerics import Array, ArrayLike, Mask
from bayescov.tables.alignment import refuse_misaligned
from bayescov.tables.containers import as_frame_or_array, without_saved_index
from bayescov.tables.input_errors import DRESSED, column_fault
from bayescov.tables.labels import Labels, column_names, in_memory, listing
from bayescov.tables.table import Table


def take_columns(data: ArrayLike, given: ArrayLike, what: str) -> tuple[Any, Any]:
    """The table without the columns that ``given`` names, and those columns.

    If ``given`` holds values rather than names, both are returned as they are.
    """
    keys = [given] if isinstance(given, str | int) else given
    keys = keys.tolist() if isinstance(keys, np.ndarray) and keys.dtype.kind in "UO" else keys
    if not isinstance(keys, list | tuple | pd.Index) or not all(map(_could_be_name, keys)):
        return data, given
    frame = as_frame_or_array(data)
    frame = pd.DataFrame(frame) if (names := column_names(frame)) is None else frame
    columns = Labels.of(names or range(frame.shape[1]))
    if len(keys) == frame.shape[0] and not (len(set(keys)) == len(keys) and set(keys) < {*columns}):
        return data, given
    if not len(keys):
        return data, None
    taken = columns.positions(keys, what, complete=False).tolist()
    if not (rest := [j for j in range(len(columns)) if j not in taken]):
        raise ValueError(f"{what} names every column, and leaves none to model.")
    frame = nw.from_native(frame, eager_only=True)
    return frame[:, rest].to_native(), frame[:, taken].to_native()


def _could_be_name(key: object) -> bool:
    return isinstance(key, str | int | np.integer | tuple)


def read_covariates(covariates: ArrayLike, table: Table, used: Mask) -> tuple[list[str], Array]:
    """The names of the design columns, and their values in the ``used`` rows."""
    if isinstance(covariates, pd.Categorical):
        covariates = pd.Series(covariates)
    covariates = in_memory(covariates)
    unnamed = getattr(covariates, "name", "named") in (None, "")
    frame = without_saved_index(as_frame_or_array(covariates))
    refuse_misaligned(frame, table, "covariates")
    if (names := column_names(frame)) is None or unnamed:
        frame = pd.DataFrame(frame) if names is None else frame
        names = [f"covariate {j}" for j in range(frame.shape[1])]
    Labels.of(names, "covariate")
    terms: list[tuple[str, Array]] = []
    for name, series in zip(names, nw.from_native(frame).iter_columns(), strict=True):
        terms += _terms(name, series, used)
    values = np.array([values for _, values in terms], dtype=np.float64).reshape(-1, used.sum())
    return [name for name, _ in terms], np.ascontiguousarray(values.T)


def _terms(name: Hashable, series: nw.Series[Any], used: Mask) -> list[tuple[str, Array]]:
    """A covariate's own numbers, or an indicator of each of its levels but the first."""
    cells = pd.Series(series.to_list(), dtype=object)[used]
    if empty := cells.index[cells.isna()].tolist():
        raise ValueError(
            f"The covariate {name!r} has {len(empty)} empty cells, at position {listing(empty)}. "
            "Fill them, drop those rows, or model it as one of the data's columns."
        )
    if not (fault := column_fault(str(name), series)):
        if not np.isfinite(values := cells.to_numpy(np.float64)).all():
            raise ValueError(f"The covariate {name!r} has infinite values. Mend or drop them.")
        return [(str(name), values)]
    if series.dtype.is_temporal():
        raise TypeError(f"The covariate {name!r} holds dates or times. Convert it to numbers.")
    texts = cells.map(str)
    levels = sorted(set(texts))
    if series.dtype in (nw.Categorical, nw.Enum):
        if isinstance(native := series.to_native(), pd.Series) or series.dtype == nw.Enum:
            known = (
                native.cat.categories if isinstance(native, pd.Series) else native.dtype.categories
            )
            levels = [str(level) for level in known if str(level) in levels]
    elif _are_measurements(levels):
        raise TypeError(f"The covariate {name!r} {fault} If they are codes, make it a category.")
    if len(levels) == 1:
        raise ValueError(f"The covariate {name!r} is constant. Drop it.")
    if len(levels) > max(len(cells) / 2, 2):
        raise ValueError(
            f"The covariate {name!r} has {len(levels)} levels in {len(cells)} rows, like an "
            "identifier. Drop it, or merge its levels."
        )
    return [(f"{name}={level}", (texts == level).to_numpy(np.float64)) for level in levels[1:]]


def _are_measurements(levels: list[str]) -> bool:
    """Whether text is mostly numbers, and more than a few codes."""
    numbers = [level for level in levels if DRESSED.fullmatch(level)]
    return len(numbers) > len(levels) / 2 and (
        len(numbers) > 12 or not all(map(str.isdecimal, numbers))
    )
