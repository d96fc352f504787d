"""The data sets and cross-validation that the classifier benchmarks share."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn import datasets
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold

BUNDLED = ["iris", "wine", "breast_cancer", "digits"]
FILES = {
    "sonar": "sonar.csv",
    "vowel": "vowel.csv",
    "colon": "colon_alon.csv.gz",
    "srbct": "srbct_khan.csv.gz",
}


def accuracy_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", nargs="?", type=Path, help=f"holds {', '.join(FILES.values())}")
    parser.add_argument("--only", nargs="+", help="the data sets to run")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' results")
    return parser.parse_args()


def load(name, folder):
    if name in BUNDLED:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    table = pd.read_csv(folder / FILES[name]).drop(columns="speaker", errors="ignore")
    y = table.pop("label").to_numpy(dtype=str)
    return np.log2(table.to_numpy()) if name == "colon" else table.to_numpy(), y


def splits(X, y):
    """Three repeats of five stratified folds, as training and held-out rows."""
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=2024)
    return [(X[train], y[train], X[test], y[test]) for train, test in folds.split(X, y)]


def held_out(model, X, y, X_new, y_new):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = clone(model).fit(X, y)
    scores = {"error %": 100 * np.mean(model.predict(X_new) != y_new)}
    if hasattr(model, "predict_proba"):
        scores["log loss"] = log_loss(y_new, model.predict_proba(X_new))
    return scores


def compare(name, trials, ours, peers, cache):
    """Every model's scores on every trial. Our own are never read from the cache."""
    cached = Memory(cache, verbose=0).cache(held_out)
    return pd.DataFrame(
        {"data": name, "model": label, "trial": number}
        | (held_out if label in ours else cached)(model, *trial)
        for label, model in (ours | peers).items()
        for number, trial in enumerate(trials)
    )


def report(results):
    for score, digits in (("log loss", 3), ("error %", 2)):
        table = results.pivot_table(score, "model", "data", sort=False)
        print(f"\n{score}\n{table.assign(mean=table.mean(axis=1)).round(digits).to_string()}")


def simulate(theta, counts, rng):
    """Two Gaussian classes with Σ = I, whose discriminant direction is ``theta``."""
    y = np.repeat([0, 1], counts)
    return rng.standard_normal((len(y), len(theta))) + np.outer(y, theta), y
