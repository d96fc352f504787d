"""Held-out error of SparseDenseLDACV beside tuned linear classifiers, on simulations and tables."""

import numpy as np
import pandas as pd
from classifiers_harness import FILES, accuracy_arguments, compare, load, report, simulate, splits
from classifiers_peers import check_stand_in, tuned_logistic, tuned_ridge, tuned_svm

import bayescov as bc

P, REPLICATES = 300, 30
STRONG = np.arange(P) < 3
SIGNALS = {"sparse": 1.5 * STRONG, "dense": np.full(P, 0.18), "mixed": 1.2 * STRONG + 0.12}


def peers(wide):
    return {
        "shrinkage LDA": tuned_ridge(pooled=True, wide=wide, scoring="accuracy"),
        "L1 logistic": tuned_logistic(1.0),
        "elastic net": tuned_logistic(0.5),
        "SVM, one against the rest": tuned_svm(pairwise=False),
        "SVM, pairwise": tuned_svm(pairwise=True),
    }


def trials(name, folder):
    if name in FILES:
        return splits(*load(name, folder))
    rng, theta = np.random.default_rng(2024), SIGNALS[name]
    return [simulate(theta, 50, rng) + simulate(theta, 1000, rng) for _ in range(REPLICATES)]


def main():
    arguments = accuracy_arguments(__doc__)
    check_stand_in()
    ours = {
        "SparseDenseLDACV": bc.SparseDenseLDACV(),
        "SparseDenseLDACV, best point": bc.SparseDenseLDACV(average=False),
        "SparseDenseLDACV, linear rule": bc.SparseDenseLDACV(rule="linear"),
    }
    names = arguments.only or [*SIGNALS, *(FILES if arguments.folder else [])]
    for family in (SIGNALS, FILES):
        results = []
        for name in filter(family.__contains__, names):
            cases = trials(name, arguments.folder)
            n, p = cases[0][0].shape
            results.append(compare(name, cases, ours, peers(wide=p > n), arguments.cache))
        if results:
            report(pd.concat(results))


if __name__ == "__main__":
    main()
