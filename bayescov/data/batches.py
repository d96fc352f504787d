"""One pass over a table that comes in pieces: a Dask collection, or an iterator of batches."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import narwhals as nw
import pandas as pd

from bayescov.numerics import ArrayLike
from bayescov.numerics.blas import serial_blas
from bayescov.tables.classes import read_classes
from bayescov.tables.labels import Labels, column_names, in_memory
from bayescov.tables.table import read_table

if TYPE_CHECKING:
    from bayescov.data.moments import Moments

type Tally = dict[Hashable, "Moments"]  # by class, or under None if there are no labels

FAN_IN = 8  # partial results that one task merges


def tally(table: ArrayLike, y: ArrayLike) -> Tally:
    if hasattr(table, "to_delayed"):
        return _tally_with_dask(table, y)
    if hasattr(table, "collect_batches") and isinstance(y, str | int | None):
        table = iter(table.collect_batches())  # a Polars query
    if not isinstance(table, Iterator):
        return _tally_batch(table, y, is_batch=False)
    if not isinstance(y, Hashable) or isinstance(y, tuple):
        raise TypeError("With batches, y must name a column; or let each batch be a pair (X, y).")
    pairs = (batch if isinstance(batch, tuple) else (batch, y) for batch in table)
    return _merge(_tally_batch(*pair) for pair in pairs)


def _tally_batch(batch: ArrayLike, y: ArrayLike, is_batch: bool = True) -> Tally:
    from bayescov.data.moments import Moments, rounding_steps

    batch = in_memory(batch)
    if isinstance(y, str | int):
        names = column_names(batch)
        if names is None:
            raise TypeError("y can name a column only if the table is a data frame.")
        name, frame = names[Labels.of(names).index(y)], nw.from_native(batch, eager_only=True)
        batch, y = frame.drop([name]).to_native(), frame.get_column(name).to_native()
    table = read_table(batch, is_batch=is_batch)
    if not len(table.values):
        return {}
    parts: dict[Hashable, Any] = {None: table.values}
    groups, steps = [], rounding_steps(table.values)
    if y is not None:
        classes, codes = read_classes(y, table)
        parts = {name: table.values[codes == k] for k, name in enumerate(classes.tolist())}
        groups = [codes]
    table.warn_of_outliers(groups)
    summaries = {name: Moments.from_rows(rows, table.columns) for name, rows in parts.items()}
    return {name: replace(one, steps=steps) for name, one in summaries.items()}


def _merge(tallies: Iterable[Tally]) -> Tally:
    def add(total: Tally, more: Tally) -> Tally:
        return total | {
            key: total[key] + part if key in total else part for key, part in more.items()
        }

    return reduce(add, tallies, {})


def _tally_with_dask(table: Any, y: ArrayLike) -> Tally:
    import dask

    by_name = isinstance(y, str | int | None)
    if hasattr(table, "chunks"):
        pieces = table.rechunk(dict.fromkeys(range(1, table.ndim), -1)).to_delayed().ravel()
        labels = [y] * len(pieces)
        if not by_name:
            labels = dask.array.asarray(y).rechunk(table.chunks[:1]).to_delayed().ravel()
        tasks = list(map(dask.delayed(_tally_in_task), pieces, labels, strict=True))
    elif by_name or getattr(y, "npartitions", None) == table.npartitions:
        y = y.to_dask_dataframe() if hasattr(y, "chunks") else y
        # One query for both sides, since Dask would merge each one's partitions in its own way.
        options = {"meta": (None, object), "align_dataframes": False}
        tasks = table.map_partitions(_tally_in_task, y, **options).to_delayed()
    else:
        raise ValueError("y must name a column, or be a Dask series partitioned like the table.")
    tasks = list(map(dask.delayed(_merge), tasks))
    while len(tasks) > 1:
        tasks = [dask.delayed(_merge)(tasks[i : i + FAN_IN]) for i in range(0, len(tasks), FAN_IN)]
    return tasks[0].compute()


def _tally_in_task(batch: ArrayLike, y: ArrayLike) -> pd.Series:
    with serial_blas():  # Dask's own threads take the cores
        return pd.Series([_tally_batch(batch, y)])
