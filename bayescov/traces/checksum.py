"""Whether the data in a trace are still those that its posterior was fitted to."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import xarray as xr
from xxhash import xxh3_64

from bayescov.numerics.threads import blocks
from bayescov.traces.record import Record

ATTRIBUTE = "data_checksum"
HASHED = ("x", "y", "covariates", "initial", "row_weights", "n", "scatter", "sample_mean")


def checksum(data: Mapping[str, Any]) -> str:
    """A hash of the data variables' values. Saved traces depend on it, so it must never change."""
    hashed = xxh3_64()
    for name in (name for name in HASHED if name in data):
        values = np.ravel(np.asarray(data[name], dtype="<f8"))
        for part in (values[block] for block in blocks(len(values), 4)):  # each stays in the cache
            # A file need not keep a NaN's sign.
            hashed.update(np.where(np.isnan(part), np.nan, part) if np.isnan(part.max()) else part)
    return hashed.hexdigest()


def is_stale(trace: xr.DataTree, record: Record, data: Mapping[str, Any]) -> bool:
    """Whether ``data`` were edited or replaced after the fit.

    PyMC's ``extend_inferencedata`` replaces the record together with the data. Our own traces keep
    the checksum at their root too, and PyMC's say when their posterior was drawn.
    """
    if ATTRIBUTE in trace.attrs:
        return bool(trace.attrs[ATTRIBUTE] != checksum(data))
    drawn = trace["posterior"].attrs.get("created_at")
    then = datetime.fromisoformat(drawn).timestamp() if drawn else np.inf
    fitted = next((old for when, old in record.replaced if when > then), record.checksum)
    return fitted not in (None, checksum(data))
