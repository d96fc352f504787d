"""Checks that what is given for each row pairs up with the table's rows."""

import numpy as np
import pandas as pd

from bayescov.numerics import Array, ArrayLike, Mask
from bayescov.tables.input_warnings import warn
from bayescov.tables.labels import in_memory, listing
from bayescov.tables.table import Table

MOST_LONG_STEPS = 0.08  # the share that holidays stay under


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


def check_times(table: Table, members: Mask) -> None:
    """If one series' index holds times, lags need them to be in order and evenly spaced."""
    if table.index is None:
        return
    times = table.index[members]
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    elif times.inferred_type in ("string", "date"):
        times = pd.to_datetime(times.astype(str), format="ISO8601", errors="coerce", utc=True)
    if not isinstance(times, pd.DatetimeIndex) or times.hasnans or len(times) < 3:
        return
    if not times.is_monotonic_increasing:
        raise ValueError(
            "lags= needs the rows in order of time, oldest first, but the table's index is not. "
            "Sort it with .sort_index()."
        )
    days = (times - times[0]) / pd.Timedelta(days=1)
    steps = np.diff(days)
    if (times.day_of_week < 5).all():  # a weekend is no gap between working days
        steps -= 2 * np.diff((days + times[0].day_of_week) // 7)
    if (share := np.mean(steps > 1.5 * np.quantile(steps, 0.25))) > MOST_LONG_STEPS:
        warn(
            f"lags= takes the rows to be evenly spaced, but {share:.0%} of the index's steps are "
            "longer. Give each missed time a row of empty cells, with .asfreq()."
        )


def read_weights(weights: ArrayLike, table: Table, used: Mask) -> Array:
    """The weights of the ``used`` rows."""
    if np.shape(weights := in_memory(weights))[1:] not in {(), (1,)} or not np.ndim(weights):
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
