"""Simulated data, and comparisons whose tolerance is the Monte Carlo error."""

import warnings

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import bayescov as bc

# 4.5 standard errors give a false alarm once in 150,000 comparisons.
Z_LIMIT = 4.5

ENDS = ["conf95_lb", "conf95_ub"]

empty_cells = pytest.mark.filterwarnings("ignore:The table has .* empty cells")
short_chains = pytest.mark.filterwarnings("ignore:The chains mixed poorly")
pressed_bound = pytest.mark.filterwarnings("ignore:The data press against")


def ar(p, rho=0.5):
    return rho ** abs(np.subtract.outer(np.arange(p), np.arange(p)))


def simulate(n, covariance, seed=0, mean=0.0):
    noise = np.random.default_rng(seed).standard_normal((n, len(covariance)))
    return mean + noise @ np.linalg.cholesky(covariance).T


def table(n=60, p=3, seed=0, mean=0.0):
    return pd.DataFrame(simulate(n, ar(p), seed, mean), columns=list("abcdefghijkl"[:p]))


def class_table(counts=(40, 60), p=3, seed=0):
    parts = [table(n, p, seed + k, 0.5 * k) * (1 + 0.3 * k) for k, n in enumerate(counts)]
    return pd.concat(parts, ignore_index=True), np.repeat(list("uvw")[: len(counts)], counts)


def heavy_tailed(rows, nu, seed=0):
    """Centred Gaussian rows as t rows with the same covariance."""
    squares = np.random.default_rng([seed, 1]).chisquare(nu, (len(rows), 1))
    return rows * np.sqrt((nu - 2) / squares)


def autoregression(n, transition, seed=0, covariance=None):
    """Stationary rows x_t = x_{t-1} transition + e_t, with AR(0.5) columns of e by default."""
    rows = simulate(n + 200, ar(len(transition)) if covariance is None else covariance, seed)
    for t in range(1, len(rows)):
        rows[t] += rows[t - 1] @ transition
    return rows[200:]


def draw(model, seed=1, **options):
    return bc.sample(model, random_seed=seed, progressbar=False, **options)


def fit(data, prior=None, mean=None, seed=1, **options):
    return draw(bc.covariance_model(data, prior, mean), seed, **options)


def plain_nuts(model, draws=1500, seed=2, **options):
    options |= {"quiet": True, "compute_convergence_checks": False}
    return pm.sample(draws, chains=2, model=model, random_seed=seed, **options)


def shrinkage_prior(rng, size, p, dof, log_scales=None):
    """Precisions and spreads under Shrinkage(sd=ones), from its docstring and SciPy alone."""
    spread, t = stats.halfnorm(scale=2).rvs((size, 1), random_state=rng), stats.t(2)
    reach = t.cdf(12 / (3 * spread)) - 0.5
    upper_mass = 3 * reach / t.pdf(0)  # the two halves have the same density at zero
    is_upper = rng.random((size, p)) < upper_mass / (upper_mass + 0.5 / stats.norm.pdf(0))
    upper = 3 * spread * t.ppf(0.5 + reach * rng.random((size, p)))
    logs = np.where(is_upper, upper, -spread * abs(rng.standard_normal((size, p))))
    is_outlier = rng.random((size, p)) < max(0.002 * (1 - p / dof), 1e-6)
    logs = np.where(is_outlier, rng.normal(0, 4, (size, p)), logs)
    if log_scales is None:
        log_scales = rng.normal(0, 2, (size, p)) + rng.normal(0, 2, (size, 1))
    rotations = stats.special_ortho_group(p).rvs(size, random_state=rng)
    half = rotations / np.exp(log_scales[..., None] + logs[:, None] / 2)
    return half @ half.mT, spread[:, 0]


def mean_and_error(draws):
    """Of (chain, draw, ...) values. ArviZ's error allows for autocorrelation."""
    draws = np.asarray(draws, dtype=float)
    series = draws.reshape(*draws.shape[:2], -1)
    scale = series.std(axis=(0, 1))
    unit = xr.DataArray(series / np.where(scale > 0, scale, 1), dims=["chain", "draw", "series"])
    error = az.mcse(unit, method="mean").values * scale
    return draws.mean(axis=(0, 1)), error.reshape(draws.shape[2:])


def assert_mean(draws, expected):
    mean, error = mean_and_error(draws)
    assert np.all(abs(mean - expected) <= Z_LIMIT * error), (mean, expected, error)


def assert_moments(draws, mean, variance):
    assert_mean(draws, mean)
    assert_mean((np.asarray(draws) - mean) ** 2, variance)


def assert_same_law(first, second):
    """Equal means and variances of two samplers' (chain, draw, ...) values."""
    centre = np.mean(np.asarray(first), axis=(0, 1))
    for power in (1, 2):
        (a, error_a), (b, error_b) = (
            mean_and_error((np.asarray(draws) - centre) ** power) for draws in (first, second)
        )
        assert np.all(abs(a - b) <= Z_LIMIT * np.hypot(error_a, error_b)), (power, a, b)


def assert_same_posterior(first, second):
    for name in first["posterior"]:
        assert_same_law(first["posterior"][name], second["posterior"][name])


def assert_covers(build, wanted, covariance, tables, within=None, truths=None):
    """Each functional's 95% confidence intervals, over its scalars and over simulated tables.

    ``build`` takes a generator, and returns arguments of `covariance_model`. The coverage must lie
    ``within`` a range, or by default within binomial error of 95%.
    """
    rng, covered = np.random.default_rng(0), []
    for _ in range(tables):
        model = bc.covariance_model(**build(rng), prior=bc.Wishart())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The chains mixed poorly")
            rows = bc.summary(draw(model, draws=2, chains=1), wanted, 0.95, covariance)
        kinds = rows.index.str.split("[").str[0]
        for kind, values in (truths or {}).items():
            rows.loc[kinds == kind, "truth"] = values
        covered.append(rows["truth"].between(*rows[ENDS].values.T).groupby(kinds).mean())
    error, found = Z_LIMIT * np.sqrt(0.95 * 0.05 / tables), pd.DataFrame(covered).mean()
    assert found.between(*(within or (0.95 - error, 0.95 + error))).all(), found


def log_density(model, **values):
    """The model's joint log density at constrained values, without compiling."""
    free = pm.model.transform.conditioning.remove_value_transforms(model)
    function = free.compile_logp(mode="FAST_COMPILE")
    return float(function(values))
