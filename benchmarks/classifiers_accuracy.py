"""Held-out log loss and error of BayesianLDA and BayesianQDA, beside scikit-learn's."""

import pandas as pd
from classifiers_harness import BUNDLED, FILES, accuracy_arguments, compare, load, report, splits
from classifiers_peers import check_stand_in, shrunk, standardised, tuned_ridge

import bayescov as bc


def peers(wide):
    return {
        "LDA, auto": standardised(shrunk(pooled=True)),
        "LDA, tuned ridge": tuned_ridge(pooled=True, wide=wide),
        "QDA, auto": standardised(shrunk(pooled=False)),
        "QDA, tuned ridge": tuned_ridge(pooled=False, wide=wide),
    }


def main():
    arguments = accuracy_arguments(__doc__)
    check_stand_in()
    ours = {
        "BayesianLDA": bc.BayesianLDA(),
        "BayesianQDA": bc.BayesianQDA(),
        "BayesianLDA, by evidence": bc.BayesianLDA(bc.NormalWishart()),
        "BayesianQDA, by evidence": bc.BayesianQDA(bc.NormalWishart()),
    }
    results = []
    for name in arguments.only or BUNDLED + (list(FILES) if arguments.folder else []):
        X, y = load(name, arguments.folder)
        wide = X.shape[1] > len(X)
        results.append(compare(name, splits(X, y), ours, peers(wide), arguments.cache))
    report(pd.concat(results))


if __name__ == "__main__":
    main()
