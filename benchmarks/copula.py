"""The copula likelihood: its coverage, its speed beside R's samplers, and how its time grows.

    python benchmarks/copula.py [section ...]

The sections `tables` and `peers` need ORDINAL_CSVS, a folder with bfi.csv, ptsd.csv, gss.csv and
women_math.csv from R's psych and BGGM. `peers` also needs R, with sbgcop, BDgraph and BGGM.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from timing import ar, ar_rows, least_ess, run_sections, timed

import bayescov as bc
from bayescov import functionals as F
from bayescov.numerics.convergence import ess_and_r_hat

SKEWED = [[0.8], [0.2, 1.1], [0, 0.7, 1.3], [-0.2, 0.4, 0.9, 1.5]]
SWEEPS = {  # of each peer's two chains
    "ptsd": {"sbgcop": 6000, "bdgraph": 10_000, "BGGM": 8000, "BGGM-mixed": 16_000},
    "bfi": {"sbgcop": 5000, "bdgraph": 1000, "BGGM": 1000, "BGGM-mixed": 5000},
}


def items(latent, cuts=SKEWED):
    columns = (np.searchsorted(cuts[j % len(cuts)], own) for j, own in enumerate(latent.T))
    return np.column_stack([*columns]).astype(float)


def fit(X, draws=1000, chains=4):
    model = bc.covariance_model(X, likelihood=bc.Copula())
    return bc.sample(model, draws, chains, random_seed=1, progressbar=False)


def covered(seed, n, truth, cuts, empty):
    """The shares of one table's credible and confidence intervals that hold the truth.

    The second is among the confidence intervals that are given.
    """
    warnings.simplefilter("ignore")
    rng = np.random.default_rng([2027, seed])
    latent = rng.multivariate_normal(np.zeros(len(truth)), truth, n)
    X = np.where(rng.random(latent.shape) < empty, np.nan, items(latent, cuts))
    wanted = [F.correlation(), F.partial_correlation()]
    found = bc.summary(fit(X, draws=800, chains=1), wanted, 0.95, truth)
    inside = {
        kind: found["truth"].between(found[f"{kind}95_lb"], found[f"{kind}95_ub"])
        for kind in ("eti", "conf")
    }
    given = found["conf95_lb"].notna()
    inside |= {"conf": inside["conf"].astype(float).where(given), "given": given}
    return pd.DataFrame(inside).groupby(found.index.str.split("[").str[0]).mean().stack()


def coverage():
    loadings = np.linspace(0.5, 0.85, 12)
    factor = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    for title, (tables, *design) in {
        "2 to 5 levels, 500 × 10, a tenth empty": (200, 500, ar(10), SKEWED, 0.1),
        "the same, one factor, 500 × 12": (80, 500, factor, SKEWED, 0.1),
        "5 levels, 200 × 20": (50, 200, ar(20), SKEWED[3:], 0),
        "binary with 10% ones, 300 × 6": (120, 300, ar(6), [[1.28]], 0),
        "binary, AR(0.9), 1,000 × 3": (150, 1000, ar(3, 0.9), [[0]], 0),
        "2 to 5 levels, 60 × 4": (200, 60, ar(4), SKEWED, 0),
    }.items():
        jobs = (joblib.delayed(covered)(seed, *design) for seed in range(tables))
        found = 100 * pd.DataFrame(joblib.Parallel(-1)(jobs))
        print(title, found.agg(["mean", "sem"]).round(1).to_string(), sep="\n", flush=True)


def read(name):
    return pd.read_csv(Path(os.environ["ORDINAL_CSVS"]) / f"{name}.csv").iloc[:, :25]


def correlations(trace):
    return bc.derive(trace, {"r": F.correlation()})["posterior"]["r"].values


def tables():
    fit(read("ptsd"), draws=5)
    for name in ("bfi", "ptsd", "gss", "women_math"):
        seconds, trace = timed(lambda: fit(read(name)), 1, warm_up=False)
        series = [trace["posterior"][own].values for own in ("precision", "mu", "cut_points")]
        series = [own.reshape(4, 1000, -1) for own in (*series, correlations(trace))]
        ess, r_hat = ess_and_r_hat(np.moveaxis(np.concatenate(series, axis=-1), -1, 0))
        print(f"{name}: {seconds:.1f} s, least ESS {ess.min():.0f}, R-hat {r_hat.max():.3f}")


def run_peer(method, X, sweeps):
    """The second halves of two chains, one on each core, and half their time; None if one fails."""
    with tempfile.TemporaryDirectory() as folder:
        X.to_csv(table := Path(folder) / "table.csv", index=False)
        command = [
            "Rscript",
            Path(__file__).with_name("copula_peers.R"),
            method,
            table,
            str(sweeps),
        ]
        alone = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        runs = [
            subprocess.Popen(
                [*command, seed, Path(folder) / seed], stdout=subprocess.PIPE, env=alone
            )
            for seed in "12"
        ]
        printed = [run.communicate()[0] for run in runs]
        if any(run.returncode for run in runs):
            return None
        draws = [np.loadtxt(Path(folder) / seed, delimiter=",")[-sweeps // 2 :] for seed in "12"]
    return max(map(float, printed)) / 2, np.array(draws)


def peers():
    """The least ESS a second of the correlations, or for BDgraph of its edges' indicators."""
    for name, methods in SWEEPS.items():
        X = read(name).dropna()
        seconds, trace = timed(lambda: fit(X), 1, warm_up=lambda: fit(X, draws=5))
        ours = least_ess(correlations(trace)) / seconds
        print(f"{name}: {ours:,.0f} ESS/s ({seconds:.1f} s)")
        for method, sweeps in methods.items():
            if (result := run_peer(method, X, sweeps)) is None:
                print(f"  {method} failed", flush=True)
                continue
            rate, pace = least_ess(result[1]) / result[0], 2000 * result[0] / sweeps
            print(
                f"  {method}: {rate:.2f} ESS/s, {pace:.1f} ms a sweep: {ours / rate:,.0f} times",
                flush=True,
            )


def scaling():
    for n in (1000, 10_000, 100_000):
        X = items(ar_rows(n, 10))
        seconds, trace = timed(lambda: fit(X, draws=200), 1, warm_up=n == 1000)
        looked, _ = timed(lambda: bc.summary(trace, F.partial_correlation()), 1, warm_up=n == 1000)
        ess = least_ess(correlations(trace))
        print(f"{n:,} × 10: {seconds:.1f} s for 800 draws, ESS {ess:.0f}; summary {looked:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_sections([coverage, tables, peers, scaling], sys.argv[1:])
