"""Coverage of 95% confidence intervals on rows with covariates, lags, weights, dependence or gaps.

    python benchmarks/rows_coverage.py [tables a cell] [words that a cell's title must have ...]

A line gives each kind of scalar's coverage in %, averaged over the scalars of that kind, and in
brackets the share of them that had an interval, if under 99%.
"""

import sys
import warnings
from functools import partial

import joblib
import numpy as np
from scipy.signal import lfilter
from timing import ar

import bayescov as bc
from bayescov import functionals as F


def noise(rng, n, sigma):
    return rng.standard_normal((n, len(sigma))) @ np.linalg.cholesky(sigma).T


def factors(p):
    """Three strong factors, so that each column's R² is near 0.75."""
    loadings = np.random.default_rng(1).normal(size=(p, 3))
    return loadings @ loadings.T + np.diag(0.25 * (loadings**2).sum(axis=1) + 0.05)


def usual(p, last=False):
    i, j = (p - 1, p - 2) if last else (0, 1)
    return {
        "variance": F.covariance(i, i),
        "correlation": F.correlation(i, j) if last else F.correlation(),
        "partial": F.partial_correlation(i, j) if last else F.partial_correlation(),
        "ω_ii": F.precision(i, i),
        "R²": F.r_squared(i),
        "log det": F.log_det(),
        "regression": F.regression(i, on=[j, p // 2]),
        "given": F.partial_correlation(i, j, given=p // 2),
    }


# Each case takes a generator, and returns the builder's arguments, Σ and any true coefficients.


def with_covariates(rng, p, n=200):
    Z, slopes = rng.normal(size=(n, 5)), np.cos(np.arange(6 * p)).reshape(6, p)
    X = slopes[0] + Z @ slopes[1:] + noise(rng, n, ar(p))
    return {"data": X, "covariates": Z}, ar(p), slopes


def with_lag(rng, p, n=200, own=0.5, gaps=0.0):
    transition, X = own * np.eye(p) + 0.2 * np.eye(p, k=1), noise(rng, n + 100, ar(p))
    for t in range(1, len(X)):
        X[t] += X[t - 1] @ transition
    X = np.where(rng.random((n, p)) < gaps, np.nan, X[100:])
    return {"data": X, "lags": 1}, ar(p), np.vstack([np.zeros(p), transition])


def with_weights(rng, p, n=400):
    return {"data": noise(rng, n, ar(p)), "weights": 0.985 ** np.arange(n)[::-1]}, ar(p), None


def dependent(rng, phi, sigma=None, moving_average=False, n=300):
    """Each column is its own filter of innovations with covariance sigma."""
    sigma = np.eye(len(phi)) if sigma is None else sigma
    filters = [([1, one], [1]) if moving_average else ([1], [1, -one]) for one in phi]
    columns = zip(filters, noise(rng, n + 100, sigma).T, strict=True)
    X = np.column_stack([lfilter(*own, column) for own, column in columns])[100:]
    gain = 1 + np.outer(phi, phi) if moving_average else 1 / (1 - np.outer(phi, phi))
    return {"data": X}, sigma * gain, None


def persistent_factor(rng, p, n=300):
    factor = lfilter([0.6], [1, -0.8], rng.normal(size=n + 100))[100:, None]
    return {"data": factor + rng.normal(size=(n, p))}, np.eye(p) + 1, None


def short_history(rng, sigma, seen, n=300):
    X = noise(rng, n, sigma)
    X[:-seen, -1] = np.nan
    return {"data": X}, sigma, None


def scattered(rng, sigma, share, n=200):
    X = noise(rng, n, sigma)
    return {"data": np.where(rng.random(X.shape) < share, np.nan, X)}, sigma, None


def selected(rng, sigma, n=200):
    """Cells go missing mostly where the first column is high."""
    X = noise(rng, n, sigma)
    X[:, 1:][rng.random((n, len(sigma) - 1)) < np.where(X[:, :1] > 0.4, 0.5, 0.08)] = np.nan
    return {"data": X}, sigma, None


def lognormal(rng, n=5000, sd=1.25):
    X = np.column_stack([rng.lognormal(0, sd, n), rng.normal(size=(n, 3))])
    return {"data": X}, np.diag([np.exp(sd**2) * np.expm1(sd**2), 1, 1, 1]), None


def cells():
    for p in (10, 40):
        yield f"5 covariates, p = {p}", partial(with_covariates, p=p), usual(p)
        yield f"one lag, p = {p}", partial(with_lag, p=p), usual(p)
        yield f"decaying weights, p = {p}", partial(with_weights, p=p), usual(p)
    yield "one lag of 0.7, p = 5, n = 60", partial(with_lag, p=5, n=60, own=0.7), usual(5)
    yield "one lag, p = 5, a tenth empty", partial(with_lag, p=5, gaps=0.1), usual(5)
    for p in (5, 30):
        mixed = np.linspace(0.8, 0, p)
        yield f"serial AR(0.8), p = {p}", partial(dependent, phi=np.full(p, 0.8)), usual(p)
        yield f"serial AR(0.8 to 0), p = {p}", partial(dependent, phi=mixed, sigma=ar(p)), usual(p)
        moving = partial(dependent, phi=mixed, sigma=ar(p), moving_average=True)
        yield f"serial MA(0.8 to 0), p = {p}", moving, usual(p)
    yield "serial common factor, p = 10", partial(persistent_factor, p=10), usual(10)
    for name, truth in {"AR(0.5)": ar, "identity": np.eye, "factors": factors}.items():
        for seen in (20, 40):
            case = partial(short_history, sigma=truth(10), seen=seen)
            yield f"short history of {seen} in 300 × 10, {name}", case, usual(10, last=True)
        case = partial(scattered, sigma=truth(20), share=0.2)
        yield f"a fifth empty in 200 × 20, {name}", case, usual(20)
    yield "empty where a column is high, 200 × 10", partial(selected, sigma=ar(10)), usual(10, True)
    yield "half empty in 100 × 10", partial(scattered, sigma=ar(10), share=0.5, n=100), usual(10)
    yield "lognormal column, n = 5,000", lognormal, {"variance": F.covariance(0, 0)}


def replicate(case, wanted, seed):
    """For each kind, the shares of its scalars that are covered, and that have an interval."""
    warnings.simplefilter("ignore")
    arguments, sigma, coefficients = case(np.random.default_rng([2027, seed]))
    wanted = wanted | ({} if coefficients is None else {"coefficients": F.coefficients()})
    model = bc.covariance_model(**arguments, prior=bc.Wishart())
    trace = bc.sample(model, draws=2, chains=1, random_seed=0, progressbar=False)
    rows = bc.summary(trace, wanted, ci_prob=0.95, truth=sigma)
    kinds = rows.index.str.split("[").str[0]
    if coefficients is not None:
        rows.loc[kinds == "coefficients", "truth"] = coefficients.ravel()
    rows["covered"] = rows["truth"].between(rows["conf95_lb"], rows["conf95_ub"])
    rows["given"] = rows["conf95_lb"].notna()
    found = rows.groupby(kinds, sort=False)[["covered", "given"]].mean()
    if "lags" in arguments:
        own = rows[kinds == "coefficients"][len(sigma) :: len(sigma) + 1]
        found.loc["own lag"] = own[["covered", "given"]].mean()
    return found


if __name__ == "__main__":
    tables, words = int(sys.argv[1]) if sys.argv[1:] else 400, sys.argv[2:]
    for title, case, wanted in cells():
        if words and not any(word in title for word in words):
            continue
        jobs = (joblib.delayed(replicate)(case, wanted, seed) for seed in range(tables))
        total = sum(joblib.Parallel(-1)(jobs))
        shown = (
            f"{kind} {100 * covered / max(given, 1e-9):.1f}"
            + f" [{given / tables:.0%}]" * (given < 0.99 * tables)
            for kind, (covered, given) in total.iterrows()
        )
        print(f"{title}: {', '.join(shown)}", flush=True)
