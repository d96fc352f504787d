"""Columns that are dependent but for rounding, such as a rounded total and its items."""

import numpy as np
from scipy.special import chdtri

from bayescov.data.rows import Rows
from bayescov.data.sample import Sample
from bayescov.numerics import Array
from bayescov.tables.input_warnings import warn
from bayescov.tables.labels import listing

LEAST_INFLATION, FALSE_ALARMS = 50, 1e-3  # 1 / (1 - R²) of such a column; over all columns
LEAST_SHARE = 0.4  # of its residual variance that rounding explains
FINEST_ROUNDING = 1e-5  # of a column's variance; that of about three digits
MOST_ROWS = 1000  # in which the steps between values are looked for


def rounding_variances(rows: Rows | None, sample: Sample) -> Array:
    """(pools, p): the variance that rounding adds to each nearly dependent column, or else zero.

    Rounding to steps of h adds h²/12. A column is nearly dependent if the others predict it almost
    exactly, and their rounding and its own explain much of the error.
    """
    data = sample.scatter
    found = np.zeros((len(data.dof), data.p))
    for pool, (scatter, dof) in enumerate(zip(data.factorised, data.dof, strict=True)):
        if (spare := dof - data.p + 1) < 1 or not scatter.is_definite:
            continue
        sizes = np.sqrt(np.diag(scatter.covariance))
        factor = scatter.factor * sizes[:, None]  # of the inverse of the correlations
        inflation, luck = np.vecdot(factor, factor), chdtri(spare, 1 - FALSE_ALARMS / data.p) / dof
        if not (suspects := np.flatnonzero(inflation * luck > LEAST_INFLATION)).size:
            continue
        steps = np.zeros(data.p) if rows is None else _steps(rows.values[:MOST_ROWS])
        noise = np.maximum(dof * (steps / sizes) ** 2 / 12, FINEST_ROUNDING)
        shares = (factor[suspects] @ factor.T) ** 2 @ noise / inflation[suspects]
        named = suspects[shares * luck**0.5 * (spare / dof) ** 0.5 > LEAST_SHARE]
        found[pool, named] = (noise * sizes**2 / dof)[named]
    return found


def _steps(values: Array) -> Array:
    """The least distance between two of a column's values, beyond the error of floating point."""
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    real = gaps > 1e-12 * np.fmax.reduce(abs(values))
    return np.nan_to_num(gaps.min(axis=0, where=real, initial=np.inf), posinf=0)


def describe_collinearity(sample: Sample, variances: Array) -> str:
    names = listing(sample.layout.columns.where(variances.any(axis=0)))
    return f"columns {names} are nearly dependent, as a rounded total is with its items"


def warn_of_collinearity(rows: Rows | None, sample: Sample) -> None:
    if (variances := rounding_variances(rows, sample)).any():
        warn(
            f"The {describe_collinearity(sample, variances)}, or shares that add up to one. "
            "Partial correlations and the determinant then reflect the rounding. Drop one of them."
        )
