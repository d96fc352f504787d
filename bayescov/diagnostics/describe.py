"""Showing what the defaults resolved to."""

from typing import Any

from bayescov.traces.groups import read_record
from bayescov.traces.record import RECORD_DIM, Record


def describe(fit: Any) -> Record:
    """The resolved priors of a model or trace.

    The result prints every hyperparameter, and holds them in the dicts ``prior`` and ``mean``.
    """
    if hasattr(fit, "free_RVs") and RECORD_DIM in fit.coords:
        return Record.from_json(fit.coords[RECORD_DIM][0])
    return read_record(fit)
