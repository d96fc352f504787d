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
PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def warn(message: str) -> None:
    """Warn at the user's own line, whichever entry point was called."""
    warnings.warn(message, skip_file_prefixes=(PACKAGE,), stacklevel=2)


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
