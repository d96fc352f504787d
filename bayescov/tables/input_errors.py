"""What makes a table unusable, told by column with the likely mend."""

import re
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from bayescov.numerics import Array
from bayescov.tables.labels import Labels, listing

GREATEST_SIZE = 1e140
SEPARATORS = ";\t|"
PLAIN = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")
DRESSED = re.compile(r"[-+−($€£¥\s]*[.,]?\d[\d.,]*[-)%$€£¥\s]*")


class Options(NamedTuple):
    """How a library spells each mend."""

    sep: str
    skip: str
    empty: str
    decimal: str
    commas: str
    cast: str


PANDAS = Options(
    "sep", "skiprows", "na_values", "decimal=','", "decimal=',' or thousands=','", "astype(float)"
)
POLARS = Options(
    "separator",
    "skip_rows",
    "null_values",
    "decimal_comma=True",
    "decimal_comma=True, or remove commas that mark thousands",
    "str.strip_chars().cast(float)",
)


def _options(data: object) -> Options:
    return POLARS if type(data).__module__.startswith("polars") else PANDAS


def column_fault(name: int | str, series: nw.Series[Any]) -> str | None:
    """Why a column cannot be read as numbers, with the likely mend."""
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return None
    if series.dtype.is_temporal():
        return "holds dates or times. Drop it, or make it the index."
    if series.dtype in (nw.Categorical, nw.Enum):
        return (
            "holds categories. Drop it, or convert it to numbers; categories that are marked as "
            "ordered can be modelled by likelihood=Copula()."
        )
    cells = series.drop_nulls().to_list()
    others = [cell for cell in cells if not isinstance(cell, Real | Decimal | np.bool_)]
    if not others:
        return None
    if not all(isinstance(cell, str) for cell in others):
        return f"holds {type(others[0]).__name__} values, not real numbers. Drop or convert it."
    return _text_fault(str(name), cells, others, _options(series.to_native()))


def _text_fault(name: str, cells: list[Any], texts: list[str], say: Options) -> str:
    for separator in SEPARATORS:
        if separator in name or all(separator in cell for cell in texts):
            return f"holds several columns in one. Read the file with {say.sep}={separator!r}."
    words = [cell for cell in texts if not PLAIN.fullmatch(cell)]
    if not words and any("," in cell for cell in texts):
        return f"holds numbers as text with commas. Read the file with {say.commas}."
    if not words:
        return f"holds numbers as text. Convert it with {say.cast}."
    if signs := [cell for cell in words if DRESSED.fullmatch(cell)]:
        mark = "% signs" if "%" in signs[0] else "currency or accounting signs"
        return f"holds numbers with {mark}. Rewrite them as plain numbers."
    if len(words) == len(cells):
        return "holds text. Drop it, or make it the index."
    if len(words) <= 3 and words == cells[: len(words)]:
        return (
            f"has text above its numbers. Skip title or unit rows with {say.skip}=, "
            f"or name a mark for empty cells with {say.empty}=."
        )
    return f"has text such as {words[0]!r} among its numbers. Mend it, or use {say.empty}=."


def refuse_gaps(values: Array, columns: Labels, allow_gaps: bool) -> None:
    if not len(values):
        raise ValueError("The table is empty: no row has a value.")
    _refuse_infinite(values, columns)
    empty = np.isnan(values).sum(axis=0)
    if blank := columns.where(empty == len(values)):
        # If only the data rows end in a separator, pandas moves every column under the wrong name.
        shifted = " If the file's rows end in a separator, give pandas index_col=False."
        last = blank == [columns.names[-1]] and isinstance(blank[0], str)
        hint = shifted * (last and not re.fullmatch(r"Unnamed: \d+|", str(blank[0])))
        raise ValueError(f"Column {listing(blank)} has no values. Drop it.{hint}")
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


def refuse_incomplete(rows: Array, columns: Labels, what: str) -> None:
    """New rows each get a result, so none can be left out."""
    if empty := np.flatnonzero(np.isnan(rows).all(axis=1)).tolist():
        raise ValueError(f"{what} has empty rows, at position {listing(empty)}. Drop them.")
    _refuse_infinite(rows, columns)
    if np.isnan(rows).any():
        raise ValueError(
            f"{what} has {describe_gaps(rows, columns)}. Fill them, or drop their rows."
        )


def _refuse_infinite(values: Array, columns: Labels) -> None:
    if infinite := columns.where(np.isinf(values).any(axis=0)):
        raise ValueError(f"Column {listing(infinite)} has infinite values. Mend or drop them.")


def refuse_misread(data: Any, columns: Labels) -> None:
    """With decimal commas, a wrong separator leaves one column, of the last decimals."""
    if len(columns) <= 1:
        # With index_col=0, the one column became the index.
        name = str(columns.names[0] if columns else getattr(getattr(data, "index", 0), "name", ""))
        say = _options(data)
        for separator in SEPARATORS:
            if separator in name:
                raise ValueError(
                    f"Column {name!r} holds several columns in one. Read the file with {say.sep}="
                    f"{separator!r}, and {say.decimal} for decimal commas; or rename the column."
                )
    if 0 in data.shape:
        raise ValueError(f"The table is empty: its shape is {data.shape}.")


def refuse_saved_index(values: Array, columns: Labels) -> None:
    """Row numbers modelled as a measurement would change every function of the precision."""
    first = values[:, 0]
    if columns.names[0] in ("Unnamed: 0", "") and (first == np.round(first)).all():
        raise ValueError(
            f"Column {columns.names[0]!r} looks like saved row numbers. "
            "Drop it (in pandas, read the file with index_col=0), or give it a name to keep it."
        )


def refuse_covariance_matrix(values: Array, columns: Labels, index: pd.Index | None) -> None:
    """Refuse a square table that is symmetric, or whose rows have its columns' names."""
    if len(values) != len(columns) or len(columns) < 2:
        return
    labelled = index is not None and set(index) == set(columns)
    named = labelled and isinstance(columns.names[0], str)
    if named or ((labelled or len(columns) > 2) and _is_symmetric(values)):
        raise ValueError(
            "The table looks like a covariance or correlation matrix, not like rows. Pass "
            "bayescov.Moments.from_covariance(table, n) to a model, where n is the number of rows "
            "behind it. If these are rows after all, shuffle them and reset their index."
        )


def _is_symmetric(values: Array) -> bool:
    """Or given by one triangle, as in print. A diagonal table is not counted."""
    below = np.tri(len(values), k=-1, dtype=bool)
    lower, upper = values[below], values.T[below]
    if np.isnan(lower).all() != np.isnan(upper).all():
        return True
    mirrored = np.allclose(lower, upper, rtol=1e-5, atol=0, equal_nan=True)
    return mirrored and bool(np.nan_to_num(lower).any())


def refuse_extreme_scales(ends: Array, columns: Labels) -> None:
    """Refuse columns whose squares, or their inverses, would overflow."""
    size = abs(ends).max(axis=0)
    if names := columns.where((size > GREATEST_SIZE) | ((size < 1 / GREATEST_SIZE) & (size > 0))):
        raise ValueError(
            f"Column {listing(names)} has values above {GREATEST_SIZE:g}, or none above "
            f"{1 / GREATEST_SIZE:g}, whose variance is beyond floating point. Rescale it."
        )
