"""Checks that what is given for each row pairs up with the table's rows."""

import numpy as np
import pandas as pd

from bayescov.numerics import Array, ArrayLike, Mask
from bayescov.tables.labels import listing
from bayescov.tables.table import Table


def refuse_reordered(labels: pd.Index, rows: pd.Index, what: str) -> None:
    """Either pairing may be meant: one side was shuffled alone, or its index was reset."""
    if labels.equals(rows) or labels.nlevels != rows.nlevels:
        return
    if labels.isin(rows).all() and rows.isin(labels).all():
        raise ValueError(
            f"{what} has the table's index in another order. Pass {what}.loc[X.index] to pair it "
            f"with the rows by index, or {what}.to_numpy() to pair them by position."
        )


def refuse_misaligned(given: ArrayLike, table: Table, what: str) -> None:
    """Refuse another number of rows, or another index, unless one index only counts the rows."""
    if len(given) != len(table.kept):
        raise ValueError(f"{what} has {len(given)} rows, but the table has {len(table.kept)}.")
    if not isinstance(given, pd.Series | pd.DataFrame) or table.index is None:
        return
    refuse_reordered(given.index, table.index, what)
    numbers = pd.RangeIndex(len(given))
    if (
        given.index.equals(table.index)
        or given.index.equals(numbers)
        or table.index.equals(numbers)
    ):
        return
    pairs = enumerate(zip(given.index, table.index, strict=True))
    if found := next(((i, a, b) for i, (a, b) in pairs if a != b), None):
        raise ValueError(
            f"{what} is not aligned with the table: row {found[0]} has the index {found[1]!r} in "
            f"one and {found[2]!r} in the other. Pass {what}.loc[X.index] to pair them by index, "
            f"or {what}.reset_index(drop=True) to pair them by position."
        )


def refuse_unordered_times(table: Table, members: Mask) -> None:
    """Lags of a series that runs backwards would predict the past."""
    times = table.index
    if isinstance(times, pd.DatetimeIndex | pd.PeriodIndex) and (
        not times[members].is_monotonic_increasing
    ):
        raise ValueError(
            "lags= needs the rows in order of time, oldest first, but the table's index is not. "
            "Sort it with .sort_index()."
        )


def read_weights(weights: ArrayLike, table: Table, used: Mask) -> Array:
    """The weights of the ``used`` rows."""
    if np.shape(weights)[1:] not in {(), (1,)} or not np.ndim(weights):
        raise ValueError(f"weights needs a number for each row, but has shape {np.shape(weights)}.")
    refuse_misaligned(weights, table, "weights")
    try:
        values = pd.array(np.ravel(weights), dtype="Float64").to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise TypeError(f"weights must hold numbers: {error}") from None
    for fault, found in {"empty or infinite": ~np.isfinite(values), "negative": values < 0}.items():
        if rows := np.flatnonzero(found & used).tolist():
            raise ValueError(
                f"weights is {fault} at position {listing(rows)}. "
                "Give each row a weight of zero or more."
            )
    return values[used]
