"""scikit-learn's classifiers as the benchmarks run them: on standardised input, and tuned."""

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis as QDA
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

SHRINKAGES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99]
INNER = StratifiedKFold(5, shuffle=True, random_state=0)


class WideShrinkage(ClassifierMixin, BaseEstimator):
    """scikit-learn's LDA or QDA with a fixed shrinkage, by a thin SVD.

    A grid search of the originals takes hours at p = 2,000. This stands in for them in accuracy
    studies only, and `check_stand_in` compares the two.
    """

    def __init__(self, pooled=True, shrinkage=0.5):
        self.pooled = pooled
        self.shrinkage = shrinkage

    def fit(self, X, y):
        self.classes_, codes, self.counts_ = np.unique(y, return_inverse=True, return_counts=True)
        self.means_ = np.array([X[codes == k].mean(axis=0) for k in range(len(self.classes_))])
        rows = X - self.means_[codes]
        groups = [rows] if self.pooled else [rows[codes == k] for k in range(len(self.classes_))]
        spectra = [np.linalg.svd(group / len(group) ** 0.5, False)[1:] for group in groups]
        self.spectra_ = spectra * len(self.classes_) if self.pooled else spectra
        return self

    def predict_proba(self, X):
        scores = []
        for mean, (singular, basis) in zip(self.means_, self.spectra_, strict=True):
            floor = self.shrinkage * (singular**2).sum() / X.shape[1]
            gain = (1 - self.shrinkage) * singular**2 / floor
            inside = ((X - mean) @ basis.T) ** 2 @ (gain / (1 + gain))
            distance = (((X - mean) ** 2).sum(axis=1) - inside) / floor
            scores.append(-(distance + np.log1p(gain).sum() + X.shape[1] * np.log(floor)) / 2)
        return softmax(np.transpose(scores) + np.log(self.counts_), axis=1)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def check_stand_in():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 80)), rng.integers(3, size=40)
    for pooled in (True, False):
        pair = WideShrinkage(pooled, 0.3), shrunk(pooled, 0.3)
        np.testing.assert_allclose(
            *(model.fit(X[:40], y).predict_proba(X[40:]) for model in pair), atol=1e-9
        )


def shrunk(pooled, shrinkage="auto"):
    if pooled:
        return LDA(solver="lsqr", shrinkage=shrinkage)
    return QDA(solver="eigen", shrinkage=shrinkage, tol=0)  # the default tol refuses real tables


def standardised(model):
    return make_pipeline(StandardScaler(), model)


def tuned_ridge(pooled, wide, scoring="neg_log_loss"):
    model = WideShrinkage(pooled) if wide else shrunk(pooled)
    return standardised(GridSearchCV(model, {"shrinkage": SHRINKAGES}, scoring=scoring, cv=INNER))


def tuned_logistic(l1_ratio):
    search = LogisticRegressionCV(
        alphas=np.geomspace(30, 0.01, 10),
        l1_ratios=(l1_ratio,),
        solver="saga",
        scoring="neg_log_loss",
        cv=INNER,
        tol=1e-3,
        max_iter=500,
        random_state=0,
    )
    return standardised(search)


def tuned_svm(pairwise):
    """With one machine for each pair of classes, or one for each class against the rest."""
    model = SVC(kernel="linear") if pairwise else LinearSVC(random_state=0)
    return standardised(GridSearchCV(model, {"C": np.geomspace(1e-4, 10, 6)}, cv=INNER))
