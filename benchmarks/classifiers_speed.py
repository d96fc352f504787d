"""Fit plus predict_proba of the tuned Bayesian classifiers, beside scikit-learn's."""

from classifiers_harness import load
from classifiers_peers import shrunk, tuned_ridge
from timing import factor_table, race

import bayescov as bc


def contest(label, ours, peer, X, y):
    race(
        f"{label}, n = {len(X):,}, p = {X.shape[1]:,}",
        lambda: ours.fit(X, y).predict_proba(X),
        lambda: peer.fit(X, y).predict_proba(X),
        budget=3,
    )


def main():
    lda, qda, digits = bc.BayesianLDA(), bc.BayesianQDA(), load("digits", None)
    tuned_lda, tuned_qda = (tuned_ridge(pooled, wide=False) for pooled in (True, False))
    contest("LDA against shrinkage LDA", lda, shrunk(True), *factor_table(62, 2000))
    contest("QDA against tuned QDA, digits", qda, tuned_qda, *digits)
    contest("LDA against shrinkage LDA", lda, shrunk(True), *factor_table(100_000, 50))
    print("Other shapes:")
    for n, p, classes in [(150, 4, 3), (1000, 200, 5), (5000, 30, 26)]:
        X, y = factor_table(n, p, classes)
        contest(f"LDA against shrinkage LDA, K = {classes}", lda, shrunk(True), X, y)
        contest(f"LDA against tuned LDA, K = {classes}", lda, tuned_lda, X, y)
        contest(f"QDA against tuned QDA, K = {classes}", qda, tuned_qda, X, y)


if __name__ == "__main__":
    main()
