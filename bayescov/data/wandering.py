"""What the order of the rows shows at a glance: a sorted table, or columns that never settle."""

import numpy as np
from scipy.special import ndtri

from bayescov.data.parameters import Parameters
from bayescov.data.rows import Rows
from bayescov.data.sample import Sample
from bayescov.numerics import Array, Indices, Mask
from bayescov.tables.input_warnings import warn
from bayescov.tables.labels import listing

MOST_STEPS, FALSE_ALARMS = 256, 1e-4  # evenly spaced steps that are looked at; of independent rows
UNIT_ROOT_LIMIT = 16  # n(1 - ρ) is under this in about 97% of random walks
WANDERING_MEND = (
    "use lags=, or take the differences (of log prices, returns); "
    "if the rows are sorted by a group, add it to the model"
)


def sort_keys(values: Array, places: Indices) -> Mask:
    """The columns by which rows at these places seem sorted. One that counts time is not such."""
    with np.errstate(invalid="ignore"):
        highest, lowest = np.fmax.accumulate(values), np.fmin.accumulate(values)
        keys = ~(values < highest).any(axis=0) | ~(values > lowest).any(axis=0)
    for j in np.flatnonzero(keys):
        seen = ~np.isnan(values[:, j])
        rates = abs(np.diff(values[seen, j]) / np.diff(places[seen]))
        commonest = np.unique(values[seen, j], return_counts=True)[1].max(initial=0)
        varied = seen.mean() > 1 / 2 and commonest < 0.9 * seen.sum()
        keys[j] = varied and rates.max() > 5 * rates.min()
    # Sorting moves functions of one column in step. Running totals rise each at its own pace.
    steps = abs(np.diff(values[:, keys], axis=0))
    rising = (steps > 0).mean(axis=0) > 0.9
    if rising.sum() > 1:
        logs = np.log(steps[(steps[:, rising] > 0).all(axis=1)][:, rising])
        keys[np.flatnonzero(keys)[rising]] = np.corrcoef(logs.T).min() > 0.3
    return keys


def is_expanded(values: Array) -> bool:
    """Whether rows repeat, nearly always next to each other, as in a table made from counts."""
    runs = values[np.append(True, (values[1:] != values[:-1]).any(axis=1))]
    return 2 * len(runs) < len(values) and len(runs) < 1.1 * len(np.unique(runs, axis=0))


def without_keys(residuals: Array, seen: Mask, keys: Mask) -> Array:
    """What a smooth function of the sort keys leaves of the seen residuals; zero elsewhere."""
    values = np.where(seen, residuals, 0)
    units = values[:, keys] / np.maximum(abs(values[:, keys]).max(axis=0), np.finfo(float).tiny)
    ranks = np.vander(np.linspace(-1, 1, len(values)), 4)
    basis, left = np.hstack([units, units**2, units**3, ranks]), np.zeros(values.shape)
    patterns, which = np.unique(seen, axis=1, return_inverse=True)
    for i, own in enumerate(patterns.T):
        block = np.ix_(own, which.ravel() == i)
        left[block] = values[block] - basis[own] @ np.linalg.lstsq(basis[own], values[block])[0]
    explained = (left**2).sum(axis=0) < 1e-12 * (values**2).sum(axis=0)
    return left * ~explained


def wandering_columns(rows: Rows | None, sample: Sample) -> Mask:
    """The columns whose residuals are autocorrelated, and cannot be told from a random walk.

    With ρ = 1 - mean squared step / (2 variance), this is Sargan and Bhargava's test of a unit
    root. Columns by which the table is sorted are regressed out first. Among classes that share a
    covariance, those in which a column wanders must hold most of its variance. Ordinal levels
    are bounded, so a run of them is only serial dependence.
    """
    rows = None if sample.layout.is_latent else rows
    layout, regression = sample.layout, sample.regression
    squares, found = np.zeros((2, layout.n_classes, len(layout.columns)))
    if rows is None:
        return found[0] > 0
    at = Parameters(layout, [], sample.means, regression.slopes, regression.centres)
    for k in range(layout.n_classes):
        series = rows.members([k])
        if (n := len(series)) < ndtri(FALSE_ALARMS) ** 2:
            continue
        starts = np.arange(0, n - 1, 1 + n // MOST_STEPS)
        places = np.column_stack([starts, starts + 1]).ravel()
        residuals = rows.residuals(at, series[places])
        if rows.weights is not None:
            residuals[rows.weights[series[places]] == 0] = np.nan
        squares[k] = np.nansum(residuals**2, axis=0) * n / len(residuals)
        if not _wanders(residuals, n).any():
            continue
        distinct = np.unique(places)
        keys = sort_keys(rows.values[series[distinct]], distinct)
        if keys.any():
            seen = ~np.isnan(residuals)
            residuals = np.where(seen, without_keys(residuals, seen, keys), np.nan)
        found[k] = _wanders(residuals, n) & ~keys
    return (layout.sum_in_pools(found * squares) > layout.sum_in_pools(squares) / 2).any(axis=0)


def _wanders(residuals: Array, n: int) -> Mask:
    """From rows in pairs, each a row of a series of n and the row after it."""
    steps = residuals[1::2] - residuals[::2]
    seen = ~np.isnan(steps)
    count, levels = seen.sum(axis=0), np.where(seen, residuals[::2], 0)
    span = n * (1 - (seen.argmax(axis=0) + seen[::-1].argmax(axis=0)) / len(seen))
    with np.errstate(invalid="ignore", divide="ignore"):
        squares = (levels**2).sum(axis=0) - levels.sum(axis=0) ** 2 / count
        distance = (np.where(seen, steps, 0) ** 2).sum(axis=0) / (2 * squares)  # 1 - ρ
    correlated = (1 - distance) * np.sqrt(count) > -ndtri(FALSE_ALARMS / len(count))
    # A column that rarely changes, such as a rare item, can miss its few steps by chance.
    moves = np.count_nonzero(seen & (steps != 0), axis=0) > count / 10
    moves &= np.fmax.reduce(steps) > np.fmin.reduce(steps)  # row numbers have their own warning
    return correlated & moves & (span * distance < UNIT_ROOT_LIMIT)


def warn_of_wandering(rows: Rows | None, sample: Sample) -> None:
    if names := sample.layout.columns.where(wandering_columns(rows, sample)):
        warn(
            f"Column {listing(names)} wanders like a random walk or a trend, so its rows say "
            f"little of any fixed variance. For a time series, {WANDERING_MEND}."
        )
