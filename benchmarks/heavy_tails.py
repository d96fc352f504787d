"""The Student-t likelihood: its coverage, robustness, held-out fit and speed.

    python benchmarks/heavy_tails.py [section ...]

The section `stocks` needs STOCKS_CSV, a table of daily returns in basis points.
"""

import os
import sys
import warnings

import numpy as np
import pandas as pd
import pymc as pm
from timing import ar, ar_rows, compare_rates, least_ess, pymc_sample, run_sections, timed

import bayescov as bc
from bayescov import functionals as F

T = bc.StudentT()


def t_rows(n, p, nu=4, seed=0):
    squares = np.random.default_rng([seed, 1]).chisquare(nu, (n, 1))
    return ar_rows(n, p, seed) * np.sqrt((nu - 2) / squares)


def study(n=500, p=10, replicates=400, **options):
    """Mean coverage and width of each kind of scalar."""
    wanted = {
        **{f"variance[{j}]": F.covariance(j, j) for j in range(p)},
        "correlation": F.correlation(),
        "partial": F.partial_correlation(),
        "log det": F.log_det(),
    }
    found = bc.coverage(
        wanted,
        covariance=ar(p),
        n=n,
        replicates=replicates,
        draws=500,
        random_seed=2027,
        progressbar=False,
        **options,
    )
    found = found[found["interval"] != "normal"]
    kinds = found["functional"].str.split("[").str[0]
    return found.groupby([kinds, "interval"], sort=False)[["coverage", "width"]].mean()


def tenth_empty(rows, rng):
    return rng.random(rows.shape) < 0.1


def coverage():
    for title, options in {
        "t4, 500 × 10": {"tail_dof": 4},
        "the same, Gaussian likelihood": {"tail_dof": 4, "likelihood": None},
        "a tenth empty": {"tail_dof": 4, "missing": tenth_empty, "replicates": 200},
        "t4, 100 × 40": {"tail_dof": 4, "n": 100, "p": 40, "replicates": 100},
        "t4, 30 × 3": {"tail_dof": 4, "n": 30, "p": 3, "replicates": 200},
        "t8, 200 × 5": {"tail_dof": 8, "n": 200, "p": 5},
    }.items():
        found = 100 * study(**{"likelihood": T} | options)["coverage"]
        print(title, found.unstack(sort=False).T.round(1), sep="\n", flush=True)


def gaussian_rows():
    plain, robust = (study(replicates=100, likelihood=one)["width"] for one in (None, T))
    print("Width under StudentT() over the Gaussian's", (robust / plain).round(3), sep="\n")


def outliers():
    """2% of 500 × 10 Gaussian rows are replaced: by wide noise, or by a cluster far away."""
    kinds = {
        "scattered": lambda noise: 30 * noise,
        "clustered": lambda noise: noise + 20 * (-1) ** np.arange(10),
    }
    for title, spoil in kinds.items():
        errors = []
        for seed in range(20):
            clean = ar_rows(500, 10, seed)
            dirty = np.vstack(
                [clean[10:], spoil(np.random.default_rng([seed, 1]).normal(size=(10, 10)))]
            )
            fits = [(clean, None), (dirty, None), (dirty, T)]
            fits = [bc.BayesianCovariance(None, one, random_state=0).fit(X) for X, one in fits]
            sds = [np.sqrt(np.diag(fit.covariance_)) for fit in fits]
            first, *rest = (f.covariance_ / np.outer(s, s) for f, s in zip(fits, sds, strict=True))
            errors.append([abs(own - first).max() for own in rest])
        print(
            f"{title}: the worst correlation's shift, Gaussian and t: mean",
            np.mean(errors, axis=0).round(3),
            "greatest",
            np.max(errors, axis=0).round(3),
        )


def stocks():
    """Fitted to 500 days, and scored on the next 250. Cells beyond 25% are splits, and set to 0."""
    returns = pd.read_csv(os.environ["STOCKS_CSV"])
    returns = returns.mask(abs(returns) > 2500, 0)
    for p in (10, 50, 100):
        scores = [
            [
                bc.BayesianCovariance(likelihood=one, random_state=0)
                .fit(returns.iloc[end - 500 : end, :p])
                .score(returns.iloc[end : end + 250, :p])
                for one in (None, T)
            ]
            for end in (500, 750, 1000)
        ]
        print(
            f"{p} stocks: gain in log density a day", np.diff(scores).ravel().round(2), flush=True
        )


def fit(X, prior=None, draws=1000):
    model = bc.covariance_model(X, prior, likelihood=T)
    posterior = bc.sample(model, draws, random_seed=1, progressbar=False)["posterior"]
    return posterior["precision"], posterior["mu"], posterior["nu"]


def speed():
    X = t_rows(1000, 20)

    def by_hand(draws):
        with pm.Model() as model:
            sd = pm.Exponential.dist(1, shape=20)
            chol = pm.LKJCholeskyCov("chol", n=20, eta=2, sd_dist=sd, store_in_trace=False)[0]
            nu, mu = 2 + pm.Gamma("excess", 2, 0.1), pm.Flat("mu", shape=20)
            pm.MvStudentT("x", nu, mu=mu, chol=chol, observed=X)
        posterior = pymc_sample(model, draws)["posterior"]
        factor = np.zeros((*posterior["excess"].shape, 20, 20))
        factor[..., *np.tril_indices(20)] = posterior["chol"]
        excess = posterior["excess"].values[..., None, None]
        precision = np.linalg.inv(factor @ factor.mT) * excess / (excess + 2)
        return precision, posterior["mu"], posterior["excess"]

    seconds, draws = timed(lambda: fit(X, bc.Jeffreys()))
    print(f"Jeffreys(): {least_ess(*draws) / seconds:,.0f} ESS/s ({seconds:.2f} s)")
    compare_rates("The default prior, 1,000 × 20", lambda: fit(X), MvStudentT=by_hand)


def scaling():
    for n in (1000, 10_000, 100_000):
        X = t_rows(n, 10)
        seconds, draws = timed(lambda: fit(X, bc.Jeffreys(), 250), 1, warm_up=n == 1000)
        print(f"{n:,} × 10: {seconds:.2f} s for 1,000 draws, ESS {least_ess(*draws):.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_sections([coverage, gaussian_rows, outliers, stocks, speed, scaling], sys.argv[1:])
