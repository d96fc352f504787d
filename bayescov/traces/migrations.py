"""From each released format of a trace to the current one. Nothing else knows the old formats."""

from typing import Any

FORMAT_VERSION = 2


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a saved record, as the current format has them, without its version."""
    fields = dict(record)
    if (version := fields.pop("format")) > FORMAT_VERSION:
        raise ValueError("This trace was saved by a later bayescov. Upgrade to open it.")
    if version == 1:
        # Its groups are those of a format 2 model with no covariates, lags or weights.
        fields |= {"covariates": [], "lags": 0, "variables": ["precision", "mu"], "changed": False}
    return fields
