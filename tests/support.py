"""Simulated data, and comparisons whose tolerance is the Monte Carlo error."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import bayescov as bc

# 4.5 standard errors give a false alarm once in 150,000 comparisons.
Z_LIMIT = 4.5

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


def fit(data, prior=None, mean=None, seed=1, **options):
    model = bc.covariance_model(data, prior, mean)
    return bc.sample(model, random_seed=seed, progressbar=False, **options)


def plain_nuts(model, draws=1500, seed=2):
    return pm.sample(
        draws, chains=2, model=model, random_seed=seed, quiet=True, compute_convergence_checks=False
    )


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


def log_density(model, **values):
    """The model's joint log density at constrained values, without compiling."""
    free = pm.model.transform.conditioning.remove_value_transforms(model)
    function = free.compile_logp(mode="FAST_COMPILE")
    return float(function(values))
