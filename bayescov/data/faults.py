"""What makes a table unusable, told by column with the likely mend."""

import re
from decimal import Decimal
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from bayescov.data.labels import Labels, listing
from bayescov.numerics import Array


def column_fault(name: int | str, series: nw.Series[Any]) -> str | None:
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


def refuse_gaps(values: Array, columns: Labels, allow_gaps: bool) -> None:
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


def refuse_joined(columns: Labels) -> None:
    """With decimal commas, such a file reads without error as one column of the last decimals."""
    for separator in ";\t|":
        if len(columns) == 1 and separator in str(columns.names[0]):
            raise ValueError(
                f"Column {columns.names[0]!r} holds several columns in one. Read the file with "
                f"sep={separator!r}, and decimal=',' for decimal commas; or rename the column."
            )


def refuse_saved_index(values: Array, columns: Labels) -> None:
    """Row numbers modelled as a measurement would change every function of the precision."""
    first = values[:, 0]
    if columns.names[0] in ("Unnamed: 0", "") and (first == np.round(first)).all():
        raise ValueError(
            f"Column {columns.names[0]!r} looks like saved row numbers. "
            "Read the file with index_col=0, or give the column a name to keep it."
        )
