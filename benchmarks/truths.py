"""True covariances, and the peers' estimates of them, for the studies of the default prior.

DATA is a folder with french_monthly.csv (Kenneth French's portfolios, after a date, four factors
and the riskless rate), bfi.csv (R's psych), sonar.csv (mlbench), ptsd.csv (BGGM) and
stock_returns.csv.gz (huge's stockdata, as daily log returns in basis points).
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from sklearn.covariance import ledoit_wolf
from sklearn.datasets import load_breast_cancer
from timing import ar


def spiked(p):
    vectors = np.linalg.qr(np.random.default_rng(0).standard_normal((p, p))).Q
    return vectors * [20, 6, *[1] * (p - 3), 0.1] @ vectors.T


def equicorrelated(p, rho=0.5):
    return rho + (1 - rho) * np.eye(p)


def simulated_truths(p):
    return {
        "identity": np.eye(p),
        "AR(0.5)": ar(p),
        "AR(0.9)": ar(p, 0.9),
        "spiked": spiked(p),
        "equicorrelated": equicorrelated(p),
        "blocks": block_diag(*(equicorrelated(p // 5, rho) for rho in (0, 0.2, 0.4, 0.6, 0.8))),
    }


def french(folder):
    return pd.read_csv(Path(folder) / "french_monthly.csv").iloc[:, 6:].to_numpy()


def stocks(folder):
    """A move of over 25% in a day is taken to be a split."""
    returns = pd.read_csv(Path(folder) / "stock_returns.csv.gz").to_numpy(float)
    return np.where(abs(returns) > 2500, 0, returns)


def real_truths(folder):
    def read(name, columns):
        numbers = pd.read_csv(Path(folder) / f"{name}.csv").select_dtypes("number")
        return numbers.iloc[:, :columns].dropna().to_numpy(float)

    tables = {
        "French portfolios": french(folder),
        "bfi": read("bfi", 25),
        "breast cancer": load_breast_cancer().data,
        "sonar": read("sonar", 40),
        "stocks": stocks(folder)[:, :35],
        "ptsd": read("ptsd", 20),
    }
    return {name: np.corrcoef(table.T) for name, table in tables.items()}


def linear_shrinkage(X):
    """Ledoit and Wolf (2004), with the unbiased divisor."""
    return ledoit_wolf(X)[0] * len(X) / (len(X) - 1)


def quadratic_inverse_shrinkage(X):
    """Ledoit and Wolf (2022), for more rows than columns."""
    p, ratio = X.shape[1], X.shape[1] / (len(X) - 1)
    values, vectors = np.linalg.eigh(np.cov(X.T))
    inverse, width = 1 / values, (ratio**2 / p) ** 0.35
    smoothed = (inverse / (inverse * (1 - 1j * width) - inverse[:, None])).mean(axis=1)
    shrunk = values / abs(1 - ratio + ratio * smoothed) ** 2
    return vectors * (shrunk * values.sum() / shrunk.sum()) @ vectors.T


def standardised(estimate):
    """A peer applied to standardised columns, which it needs if their units differ."""

    def scaled(X):
        sd = X.std(axis=0)
        return estimate(X / sd) * np.outer(sd, sd)

    return scaled
