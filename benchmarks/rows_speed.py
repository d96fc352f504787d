"""The speed of fits with empty cells, covariates and lags, from the table to 4,000 draws.

    python benchmarks/rows_speed.py [section ...]

The section `earlier_release` needs EARLIER, a folder that holds the package of release 0.2.0, and
`imputation` needs BFI_CSV, a copy of the `bfi` data of the R package psych.
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from timing import ar_rows, compare_rates, least_ess, pymc_sample, run_sections, timed

import bayescov as bc
from bayescov import functionals as F

FIT = """
import warnings, numpy as np, bayescov as bc
from timing import ar_rows, timed
warnings.simplefilter("ignore")
for n, p, share in {shapes}:
    X = ar_rows(n, p)
    X[np.random.default_rng(0).random(X.shape) < share / p] = np.nan
    def fit():
        return bc.sample(bc.covariance_model(X, bc.Jeffreys()), random_seed=1, progressbar=False)
    print(timed(fit, 15 if n * p < 5000 else 5)[0])
"""


def draws_of(model):
    posterior = bc.sample(model, random_seed=1, progressbar=False)["posterior"]
    return [posterior[name] for name in ("precision", "mu", "slopes") if name in posterior]


def earlier_release():
    """Under Jeffreys(), with gaps in a share of the rows. The two take turns, in new processes."""
    shapes = [(300, 7, 0.1), (2000, 30, 0.5), (300, 7, 0), (1000, 30, 0), (200_000, 50, 0)]
    folders, rounds = (Path(__file__).parents[1], os.environ["EARLIER"]), []
    for folder in folders * 2:
        paths = {"PYTHONPATH": f"{folder}{os.pathsep}{Path(__file__).parent}"}
        command = [sys.executable, "-P", "-c", FIT.format(shapes=shapes)]
        rounds.append(subprocess.check_output(command, env=os.environ | paths).split())
    ours, theirs = 1e3 * np.array(rounds, dtype=float).reshape(2, 2, -1).min(axis=0)
    for (n, p, share), own, other in zip(shapes, ours, theirs, strict=True):
        print(
            f"{n:,} × {p}, gaps {share}: {own:.1f} ms against {other:.1f}: {other / own:.2f} times"
        )


def by_hand(values, design):
    """A regression with flat coefficients and Jeffreys' prior, as a PyMC user would write it."""
    p, design = values.shape[1], np.column_stack([np.ones(len(values)), design])

    def run(draws):
        with pm.Model() as model:
            # PyMC has no Jeffreys prior, so a potential cancels a Wishart's own terms.
            omega = pm.Wishart("omega", nu=p + 1, V=np.eye(p))
            factor = pm.math.cholesky(omega)
            log_det = 2 * pm.math.log(pm.math.diag(factor)).sum()
            pm.Potential("jeffreys", (pm.math.diag(omega).sum() - (p + 1) * log_det) / 2)
            coefficients = pm.Flat("b", shape=(design.shape[1], p))
            pm.MvNormal("x", design @ coefficients, tau=omega, observed=values)
        posterior = pymc_sample(model, draws, var_names=["omega", "b"])["posterior"]
        return posterior["omega"], posterior["b"]

    return run


def imputation():
    """The peer's caches are filled by a short run first."""
    items = pd.read_csv(os.environ["BFI_CSV"]).iloc[:, :25]
    items = (items - items.mean()) / items.std()
    peer = by_hand(items.to_numpy(), np.empty((len(items), 0)))
    compare_rates("bfi", lambda: draws_of(bc.covariance_model(items, bc.Jeffreys())), pymc=peer)


def regression():
    Z = ar_rows(1000, 5, seed=1)
    X = ar_rows(1000, 20) + Z @ np.cos(np.arange(100)).reshape(5, 20)
    compare_rates(
        "5 covariates, 1,000 × 20",
        lambda: draws_of(bc.covariance_model(X, bc.Jeffreys(), covariates=Z)),
        pymc=by_hand(X, Z),
    )


def series(n, p):
    X = ar_rows(n, p)
    for t in range(2, n):
        X[t] += 0.5 * X[t - 1] - 0.2 * X[t - 2, ::-1]
    return X


def autoregression():
    X = series(1000, 10)
    compare_rates(
        "VAR(2), 1,000 × 10",
        lambda: draws_of(bc.covariance_model(X, bc.Jeffreys(), lags=2)),
        pymc=by_hand(X[2:], np.hstack([X[1:-1], X[:-2]])),
    )


def defaults():
    """The default prior's fit, and a summary of the log-determinant and all correlations."""
    rng, diary, short = np.random.default_rng(0), series(200, 8), ar_rows(1000, 4)
    diary[rng.random(200) < 0.15], short[:-50, 3] = np.nan, np.nan
    for title, arguments in {
        "5 covariates, 1,000 × 20": {"data": ar_rows(1000, 20), "covariates": ar_rows(1000, 5, 1)},
        "2 lags, 1,000 × 10": {"data": series(1000, 10), "lags": 2},
        "no lags, the same rows": {"data": series(1000, 10)},
        "weights, 1,000 × 20": {"data": ar_rows(1000, 20), "weights": 0.99 ** np.arange(1000)},
        "1 lag and missed days, 200 × 8": {"data": diary, "lags": 1},
        "one column in the last 50 rows of 1,000 × 4": {"data": short},
    }.items():
        seconds, draws = timed(lambda: draws_of(bc.covariance_model(**arguments)), 1)
        trace = bc.sample(bc.covariance_model(**arguments), 250, random_seed=1, progressbar=False)
        summary = timed(lambda: bc.summary(trace, [F.log_det(), F.correlation()]), 1)[0]
        print(
            f"{title}: fit {seconds:.2f} s, ESS {least_ess(*draws):,.0f}, summary {summary:.2f} s"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_sections([earlier_release, imputation, regression, autoregression, defaults], sys.argv[1:])
