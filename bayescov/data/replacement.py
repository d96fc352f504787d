"""New values for one of a model's data variables, aligned with the model by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescov.data.intake import effective_weights, read_means
from bayescov.data.layout import Layout
from bayescov.numerics import Array, ArrayLike
from bayescov.tables.containers import as_frame_or_array, without_saved_index
from bayescov.tables.input_errors import describe_gaps
from bayescov.tables.labels import Labels, column_names, finite, in_memory, listing
from bayescov.tables.table import read_rows


def read_replacement(
    name: str, values: ArrayLike, layout: Layout, allow_gaps: bool, current: Mapping[str, Any]
) -> NDArray[Any]:
    """``name`` is the variable's in a trace; ``current`` holds the model's data by such names."""
    values = in_memory(values)
    if name == "y" and layout.classes:
        codes, labels = pd.factorize(np.asarray(values, dtype=object), use_na_sentinel=False)
        return np.array([*map(layout.classes.index, labels)], dtype=np.int32)[codes]
    if name == "covariates":
        return _rows(values, Labels.of(layout.covariates, "covariate"), name, allow_gaps=False)
    if name == "row_weights":
        return _weights(finite(values, name), current.get("y"), layout)
    if name == "sample_mean":
        return layout.by_class(read_means(values, layout, name))
    if name == "n":
        return layout.classes.vector(values, name) if layout.classes else finite(values, name)

    def read(table: ArrayLike) -> Array:
        if name == "scatter":
            return layout.columns.matrix(table, name)
        return _rows(table, layout.columns, "the new rows", allow_gaps)

    if name == "x" and layout.is_latent:
        return _same_levels(read(values), current["x"], layout.columns)
    if name == "x" or not layout.classes:
        return read(values)
    if isinstance(values, Mapping):
        return np.array([*map(read, values.values())])[layout.classes.order(values, name)]
    return np.array([*map(read, values)])


def _rows(table: ArrayLike, columns: Labels, what: str, allow_gaps: bool) -> Array:
    table = without_saved_index(as_frame_or_array(table))
    counts_up = columns.names == (*range(len(columns)),)
    if columns.are_positions or (counts_up and set(column_names(table) or ()) != set(columns)):
        table = np.asarray(table)  # the model has no names to align it with
    rows = np.array(read_rows(table, columns, what, allow_gaps=True), order="C")
    if not allow_gaps and np.isnan(rows).any():
        raise ValueError(
            f"In {what}: {describe_gaps(rows, columns)}, where the model was built with none. "
            "Build a new model from this table."
        )
    return rows


def _same_levels(new: Array, old: Array, columns: Labels) -> Array:
    pairs = zip(new.T, old.T, strict=True)
    unknown = np.array([not (np.isin(a, b) | np.isnan(a)).all() for a, b in pairs])
    if names := columns.where(unknown):
        raise ValueError(
            f"Column {listing(names)} has values that the copula has no level for. Build a new "
            "model from this table."
        )
    return new


def _weights(weights: Array, codes: ArrayLike, layout: Layout) -> Array:
    if weights.ndim != 1 or (weights < 0).any():
        raise ValueError("row_weights needs a number of zero or more for each row.")
    if codes is not None and len(codes) != len(weights):
        raise ValueError("Set y before row_weights, which are scaled within each class.")
    scaled = effective_weights(weights, codes, layout)
    return np.ones(len(weights)) if scaled is None else scaled
