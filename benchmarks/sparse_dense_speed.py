"""SparseDenseLDACV beside scikit-learn's shrinkage LDA, its path beside skglm, and growth with p.

skglm is in the ``bench`` dependency group.
"""

import tracemalloc
from functools import partial

import numpy as np
from classifiers_peers import shrunk, tuned_svm
from numba import float64
from scipy.linalg import null_space
from skglm.datafits import Quadratic, QuadraticMultiTask
from skglm.penalties import L1, L2_1
from skglm.solvers import AndersonCD, MultiTaskBCD
from timing import factor_table, race, timed

import bayescov as bc
from bayescov.estimators.classifiers.sparse_dense.objective import Objective, Settings
from bayescov.estimators.classifiers.training import Training
from bayescov.numerics.threads import serial_blas

TOLERANCE = 1e-6  # on the optimality conditions, relative to the largest λ₁, for both solvers


class Tilted(Quadratic):
    """‖Xw‖²/2n - L'w. No response y gives this linear term, as L is outside X's row space."""

    def __init__(self, linear):
        self.linear = linear

    def get_spec(self):
        return ("Xty", float64[:]), ("linear", float64[::1])

    def params_to_dict(self):
        return {"linear": self.linear}

    def initialize(self, X, y):
        self.Xty = len(X) * self.linear

    def value(self, y, w, Xw):
        return (Xw**2).sum() / (2 * len(Xw)) - (self.linear * w).sum()


class TiltedMultiTask(QuadraticMultiTask):
    def __init__(self, linear):
        self.linear = linear

    def get_spec(self):
        return ("XtY", float64[:, :]), ("linear", float64[:, ::1])

    def params_to_dict(self):
        return {"linear": self.linear}

    def initialize(self, X, Y):
        self.XtY = len(X) * self.linear

    def value(self, Y, W, XW):
        # skglm passes only the working set's rows where it wants a value to log.
        tilt = (self.linear * W).sum() if len(W) == len(self.linear) else 0.0
        return (XW**2).sum() / (2 * len(XW)) - tilt


def skglm_path(design, linear, lambda1s):
    options = {"tol": TOLERANCE * lambda1s[0], "fit_intercept": False}
    if len(linear) == 1:
        solver, datafit, penalty = AndersonCD(**options), Tilted(linear[0]), L1
    else:
        solver, datafit, penalty = MultiTaskBCD(**options), TiltedMultiTask(linear.T.copy()), L2_1
    coef, path = np.zeros_like(datafit.linear), []
    for lambda1 in lambda1s:
        fitted = design @ coef
        coef = solver.solve(design, 0 * fitted, datafit, penalty(lambda1), coef, fitted)[0]
        path.append(coef.T.copy())
    return np.reshape(path, (-1, *linear.shape))


def race_paths(n, p, classes, points):
    data = Training.of(*factor_table(n, p, classes))
    contrasts = null_space(data.counts[None])
    objective = Objective.of(data, Settings(contrasts, contrasts, True, TOLERANCE, 100_000))
    lambda2 = objective.unit_lambda2
    lambda1s = objective.lambda1_at(np.linspace(1, 0.04, points), lambda2)
    weights, linear = objective.group_lasso(lambda2)
    design = np.asfortranarray(np.sqrt(len(weights) * weights)[:, None] * objective.basis)
    ours = partial(objective.solve, lambda1s, lambda2)
    peer = partial(skglm_path, design, linear, lambda1s)
    np.testing.assert_allclose(ours().sparse, peer(), atol=1e-3 * abs(peer()).max())
    race(f"{points} λ₁ against skglm, n = {n}, p = {p:,}, K = {classes}", ours, peer)


def growth():
    for p in (3125, 6250, 12_500, 25_000, 50_000):
        fit = partial(bc.SparseDenseLDACV().fit, *factor_table(62, p))
        time = timed(fit)[0]
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"p = {p:6,}: {1e3 * time:5.0f} ms, {1e6 * time / p:4.1f} µs a column; "
            f"{peak / 1e6:4.0f} MB, {peak / p / 1e3:.1f} kB a column"
        )


def main():
    for name, peer, n, p, classes in [
        ("shrinkage LDA", shrunk(pooled=True), 62, 2000, 2),
        ("shrinkage LDA", shrunk(pooled=True), 62, 2000, 4),
        ("tuned SVM", tuned_svm(pairwise=True), 62, 2000, 2),
        ("tuned SVM", tuned_svm(pairwise=True), 150, 4, 3),
        ("tuned SVM", tuned_svm(pairwise=True), 400, 5000, 3),
    ]:
        X, y = factor_table(n, p, classes)
        label = f"Tuned fit against {name}, n = {n}, p = {p:,}, K = {classes}"
        race(label, partial(bc.SparseDenseLDACV().fit, X, y), partial(peer.fit, X, y), budget=3)
    for shape in [(62, 2000, 2, 8), (62, 2000, 4, 8), (62, 2000, 2, 50), (300, 10_000, 3, 8)]:
        with serial_blas():  # as inside fit
            race_paths(*shape)
    growth()


if __name__ == "__main__":
    main()
