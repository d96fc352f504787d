"""Numbers that are probably not measurements. Honest data can look the same, so these only warn."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescov.numerics import Array, Indices
from bayescov.tables.input_errors import PLAIN
from bayescov.tables.labels import Labels, listing

FEWEST_ROWS = 10  # in fewer, such patterns arise by chance
SEARCHED_CELLS = 2**17  # a search of every cell would triple the cost of reading a large table
MARKS = np.array([-99999, -9999, -999.9, -999, -99.99, -99.9, -99, -9, 99, 999, 9999, 99999])
PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def warn(message: str) -> None:
    """Warn at the user's own line, whichever entry point was called."""
    warnings.warn(message, skip_file_prefixes=(PACKAGE,), stacklevel=2)


def warn_of_total_row(values: Array, sums: Array) -> None:
    """One row of totals would dominate every covariance."""
    if len(values) < FEWEST_ROWS:
        return
    for end, row in (("first", values[0]), ("last", values[-1])):
        # Saved cells are rounded, and some columns may have no total.
        totals = np.count_nonzero(abs(sums - 2 * row) < 1e-3 * abs(row))
        if totals > max(1, len(row) / 2):
            warn(f"The table's {end} row is the sum of the others. If it holds totals, drop it.")


def warn_of_empty_cell_codes(values: Array, columns: Labels) -> None:
    """A customary mark for an empty cell, further from its column's values than they spread."""
    head = values[: max(SEARCHED_CELLS // len(columns), 100)]
    if len(head) < FEWEST_ROWS or (head.min() > -9 and head.max() < 99):
        return
    ends = np.array([np.fmin.reduce(head), np.fmax.reduce(head)])
    found: dict[float, list[int | str]] = {}
    for end, position in np.argwhere((ends[..., None] == MARKS).any(axis=-1)):
        mark, column = ends[end, position], head[:, position]
        rest = column[~np.isin(column, MARKS) & ~np.isnan(column)]
        if len(rest) and abs(rest - mark).min() > np.ptp(rest) > 0:
            found.setdefault(mark, []).append(columns.names[position])
    for mark, names in found.items():
        warn(
            f"Column {listing(names)} holds {mark:g}, far from its other values. "
            "If that marks an empty cell, replace it with NaN."
        )


def warn_of_row_numbers(values: Array, columns: Labels) -> None:
    first, n = values[:, 0], len(values)
    ends = n >= FEWEST_ROWS and first[0] in (0, 1) and first[-1] == first[0] + n - 1
    if ends and (np.diff(first) == 1).all():
        warn(f"Column {columns.names[0]!r} counts the rows. If it is no measurement, drop it.")


def warn_of_missing_header(values: Array, columns: Labels) -> None:
    """A file with no header loses its first row to the names. Years or wavelengths run in order."""
    numbers = all(isinstance(name, str) and PLAIN.fullmatch(name) for name in columns)
    if len(values) < FEWEST_ROWS or not numbers:
        return
    names, head = pd.to_numeric(np.array(columns.names), errors="coerce"), values[:100]
    typical = (np.fmin.reduce(head) <= names) & (names <= np.fmax.reduce(head))
    if typical.mean() > 0.5 and not (np.diff(names) > 0).all():
        warn(
            f"The column names {listing(columns, 3)} look like a row of data. "
            "If the file has no header, read it with header=None (Polars: has_header=False)."
        )


def warn_of_labels_among_columns(
    values: Array, columns: Labels, classes: NDArray[Any], codes: Indices
) -> None:
    """Such a column separates the classes perfectly, even under cross-validation."""
    if len(values) < FEWEST_ROWS or len(classes) < 2:
        return
    step = len(values) // FEWEST_ROWS
    for position in np.flatnonzero((classes[codes[::step]] == values[::step].T).all(axis=1)):
        if (values[:, position] == classes[codes]).all():
            warn(
                f"Column {columns.names[position]!r} equals y. If it is the labels, drop it from X."
            )
