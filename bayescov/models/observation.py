"""The observed variables of a PyMC model."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from bayescov.data.layout import Layout
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.copula import CopulaRows
from bayescov.models.distributions.copula import add_ordinal_rows
from bayescov.models.distributions.gaussian import (
    FactorNormal,
    IncompleteNormal,
    ScatterMatrix,
    covariance_of,
)
from bayescov.models.distributions.student import FactorStudentT, IncompleteStudentT, add_nu
from bayescov.numerics import Array


def add_statistics(
    layout: Layout, data: dict[str, Any], mean: Any, precision: Any, factor: Any
) -> None:
    """Observe each class's scatter and, unless there is no ``mean``, its sample mean."""
    n, dims = data["n"], (*layout.mean_dims, "feature_bis")
    ScatterMatrix("scatter", precision, n - 1, observed=data["scatter"], dims=dims)
    if mean is not None:
        factor = pt.sqrt(n)[..., None, None] * factor
        FactorNormal("sample_mean", mean, factor, observed=data["sample_mean"], dims=dims[:-1])


def add_rows(
    likelihood: Likelihood, data: dict[str, Any], mean: Any, slopes: Any, factor: Any
) -> None:
    """Observe each row given the rows before it, with its log density times its weight."""
    layout, rows = likelihood.layout, likelihood.rows
    assert rows is not None
    mean = pt.as_tensor(mean)
    if layout.terms:
        mean, factor = _regress(likelihood, data, mean, slopes, factor)
    elif layout.classes:
        mean, factor = mean[data["y"]], factor if layout.pooled else factor[data["y"]]
    if isinstance(likelihood, CopulaRows):
        add_ordinal_rows(likelihood, data["x"], mean, factor, 0 if layout.pooled else data["y"])
        return
    arguments = "x", mean, factor, data.get("row_weights", 1.0)
    observed = {"observed": data["x"], "dims": ("row", "feature")}
    if tails := likelihood.sample.tails:
        nu = add_nu(tails, layout)
        student = IncompleteStudentT if rows.has_gaps else FactorStudentT
        student(*arguments, nu if layout.pooled else nu[data["y"]], **observed)
    else:
        (IncompleteNormal if rows.has_gaps else FactorNormal)(*arguments, **observed)


def _regress(
    likelihood: Likelihood, data: dict[str, Any], mean: Any, slopes: Any, factor: Any
) -> tuple[Any, Any]:
    """Each row's mean, and the Cholesky factor of its precision."""
    layout, design, x = likelihood.layout, likelihood.design, data["x"]
    fixed, filtered = len(layout.covariates), layout.lags and design.rows.has_gaps
    means, factors = pt.zeros_like(x), pt.zeros((x.shape[0], *factor.shape[-2:]))
    for k in range(layout.n_classes):
        own, at = (pt.eq(data["y"], k).nonzero()[0], k) if layout.classes else (slice(None), ...)
        pool = ... if layout.pooled else k
        loc = mean[at] - data["centres"][at] @ slopes[pool] + pt.zeros_like(x[own])
        if fixed:
            loc += data["covariates"][own] @ slopes[pool][:fixed]
        if filtered:
            prior = design.origins[k], likelihood.variances
            series = x[own], data["initial"][at], layout.lags
            loc, own_factors = _filter(*series, prior, loc, slopes[pool][fixed:], factor[pool])
            factors = factors[own].set(own_factors)
        elif layout.lags:
            history = pt.concatenate([data["initial"][at], x[own]])
            lags = [history[layout.lags - lag : -lag] for lag in range(1, layout.lags + 1)]
            loc += pt.concatenate(lags, axis=1) @ slopes[pool][fixed:]
        means = means[own].set(loc)
    return means, factors if filtered else factor if layout.pooled else factor[data["y"]]


def _filter(
    x: Any,
    initial: Any,
    lags: int,
    prior: tuple[Array, Array],
    drift: Any,
    slopes: Any,
    factor: Any,
) -> tuple[Any, Any]:
    """Kalman's filter: each row's mean and precision factor, given the cells seen before it.

    The state is the latest rows, newest first. An empty cell of the ``initial`` rows has the mean
    and variance of its column in ``prior``.
    """
    p = len(prior[0])
    size, newest = lags * p, np.eye(p, lags * p)
    transition = pt.concatenate([slopes.T, np.eye(size - p, size)])
    noise = newest.T @ covariance_of(factor) @ newest

    def step(row: Any, shift: Any, state: Any, spread: Any, transition: Any, noise: Any) -> Any:
        state = transition @ state + shift @ newest
        spread = transition @ spread @ transition.T + noise
        seen = 1.0 * ~pt.isnan(row)
        cross = spread[:p] * seen[:, None]
        gain = pt.linalg.solve(cross[:, :p] * seen + pt.diag(1 - seen), cross)
        error = (pt.where(pt.isnan(row), 0, row) - state[:p]) * seen
        return state + error @ gain, spread - cross.T @ gain, state[:p], spread[:p, :p]

    empty = pt.isnan(initial[::-1])
    start = pt.where(empty, prior[0], initial[::-1]).ravel(), pt.diag((empty * prior[1]).ravel())
    start = pt.specify_shape(start[0], size), pt.specify_shape(start[1], (size, size))
    *_, means, covariances = pytensor.scan(
        step, [x, drift], [*start, None, None], [transition, noise], return_updates=False
    )
    return means, pt.linalg.cholesky(covariance_of(pt.linalg.cholesky(covariances)))
