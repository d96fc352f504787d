"""Class labels, paired with the rows of a table."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayescov.numerics import ArrayLike, Indices
from bayescov.tables.alignment import refuse_reordered
from bayescov.tables.input_warnings import warn_of_labels_among_columns
from bayescov.tables.labels import in_memory, listing
from bayescov.tables.table import Table

MANY_LABELS = 5000  # for fewer, starting a Polars query costs more than it saves


def read_classes(y: ArrayLike, table: Table) -> tuple[NDArray[Any], Indices]:
    """The sorted classes, and the position among them of each of the table's rows."""
    if isinstance(y := in_memory(y), pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not (isinstance(y, pd.Series | np.ndarray) or nw.dependencies.is_polars_series(y)):
        y = np.asarray(y, dtype=object)  # so that numbers among words stay numbers
    if y.shape not in {(len(table.kept),), (len(table.kept), 1)}:
        raise ValueError(
            f"y needs one label for each of {len(table.kept)} rows, but has shape {y.shape}."
        )
    if isinstance(y, pd.Series) and table.index is not None:
        refuse_reordered(y.index, table.index, "y")
    codes, distinct = _encode(y)
    if (missing := (codes < 0) & table.kept).any():
        rows = np.flatnonzero(missing).tolist()
        raise ValueError(f"y has no label at position {listing(rows)}. Label or drop those rows.")
    if not table.kept.all():
        codes, used = pd.factorize(codes[table.kept])
        distinct = distinct[used]
    ranks, classes = pd.factorize(np.asarray(distinct, dtype=object), sort=True)
    classes, codes = pd.Series(classes).infer_objects().to_numpy(), ranks[codes]
    if table.named and classes.dtype.kind in "biuf":
        warn_of_labels_among_columns(table.values, table.columns, classes, codes)
    return classes, codes


def _encode(y: Any) -> tuple[Indices, Any]:
    """Codes, -1 where empty, and the labels they stand for. Avoids an object for each row."""
    if isinstance(y, pd.Series):
        return y.array.factorize()
    if nw.dependencies.is_polars_series(y):
        polars = nw.dependencies.get_polars()
        if len(y) > MANY_LABELS and y.dtype in (polars.String, polars.Categorical, polars.Enum):
            distinct = y.drop_nulls().unique().cast(str)
            codes = y.cast(polars.Enum(distinct)).to_physical().cast(int).fill_null(-1)
            return codes.to_numpy(), distinct.to_numpy()
        y = np.array(y.to_list()) if y.has_nulls() else y  # NumPy would make integers floats
    return pd.factorize(np.asarray(y).ravel())
