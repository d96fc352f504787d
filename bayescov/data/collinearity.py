"""Columns that are dependent but for rounding, such as a rounded total and its items."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from bayescov.data.moments import rounding_steps
from bayescov.data.rows import Rows
from bayescov.data.sample import Sample
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.tables.input_warnings import warn
from bayescov.tables.labels import listing

LEAST_INFLATION, FALSE_ALARMS = 50, 1e-3  # 1 / (1 - R²) of such a column; over all columns
LEAST_SHARE, MOST_SHARE = 0.4, 3  # of its residual variance that rounding explains
LEAST_PARTIAL = 0.7  # the partial correlation with it of the other columns involved
THREE_DIGITS = 1e-5  # the share of a column's variance that rounding adds, if it cannot be seen


def rounding_variances(
    rows: Rows | None, sample: Sample, factorised: Sequence[Matrices] = ()
) -> Array:
    """(pools, p): each nearly dependent column's part of the rounding error, or else zero.

    Rounding to steps of h adds h²/12. A column is nearly dependent if the others predict it almost
    exactly, and their rounding and its own explain much of the error. A step that would explain
    far more than all of it is that of exact levels. Multiples of the scatters that are already
    ``factorised`` spare that work.
    """
    data = sample.scatter
    found = np.zeros((len(data.dof), data.p))
    for pool, (scatter, dof) in enumerate(
        zip(factorised or data.factorised, data.dof, strict=True)
    ):
        if (spare := dof - data.p + 1) < 1 or not scatter.is_definite:
            continue
        sizes = np.sqrt(np.diag(data.matrices[pool]))
        factor = scatter.factor * np.sqrt(np.diag(scatter.covariance))[:, None]  # of correlations
        inflation, luck = np.vecdot(factor, factor), chdtri(spare, 1 - FALSE_ALARMS / data.p) / dof
        if not (suspects := np.flatnonzero(inflation * luck > LEAST_INFLATION)).size:
            continue
        steps = sample.moments[0].steps if rows is None else rounding_steps(rows.values)
        noise = THREE_DIGITS if steps is None else dof * (steps / sizes) ** 2 / 12
        squares = (factor[suspects] @ factor.T) ** 2 / inflation[suspects, None]
        shares = squares * noise * np.sqrt(luck * spare / dof)
        rounded = shares.sum(axis=1, where=shares < MOST_SHARE) > LEAST_SHARE
        involved = (squares[rounded] / inflation > LEAST_PARTIAL**2).any(axis=0)
        found[pool] = involved * sizes**2 / (inflation * dof * max(involved.sum(), 1))
    return found


def describe_collinearity(sample: Sample, variances: Array) -> str:
    names = listing(sample.layout.columns.where(variances.any(axis=0)))
    return f"columns {names} are nearly dependent, as a rounded total is with its items"


def warn_of_collinearity(rows: Rows | None, sample: Sample) -> None:
    if not sample.layout.is_latent and (variances := rounding_variances(rows, sample)).any():
        warn(
            f"The {describe_collinearity(sample, variances)}, or shares that add up to one. "
            "Partial correlations and the determinant then reflect the rounding. Drop one of them."
        )
