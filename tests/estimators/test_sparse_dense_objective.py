"""SparseDenseLDA minimises (S2.1), judged with full p × p matrices and SciPy's optimisers."""

import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

import bayescov as bc

CLASSES = pytest.mark.parametrize("classes", [2, 4])
SHAPES = pytest.mark.parametrize("p", [12, 150], ids=["tall", "wide"])


def table(p, classes, n=43):
    rng = np.random.default_rng(p + classes)
    y = np.arange(n) % classes
    means = rng.standard_normal((classes, p)) * np.where(np.arange(p) < 3, 1.5, 0.2)
    noise = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return (means[y] + noise) * rng.uniform(0.5, 2, p), y


def moments(X, y, baseline=0):
    """Σ̂, and a row for each mean difference."""
    means = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
    covariance = (X - means[y]).T @ (X - means[y]) / (len(X) - len(means))
    if baseline is None:
        return covariance, means - X.mean(axis=0)
    return covariance, np.delete(means - means[baseline], baseline, axis=0)


def paper(lambda1=None, lambda2=None, baseline=0, **options):
    return bc.SparseDenseLDA(lambda1, lambda2, baseline, standardize=False, **options)


def group_lasso_violation(slope, delta, lambda1):
    sizes = np.linalg.norm(delta, axis=0)
    used = sizes > 0
    assert used.any()
    return max(
        abs(slope[:, used] - lambda1 * delta[:, used] / sizes[used]).max(),
        np.linalg.norm(slope[:, ~used], axis=0).max(initial=0) - lambda1,
    )


def assert_optimal(fitted, X, y, unit=1.0):
    covariance, differences = moments(X / unit, y, fitted.baseline)
    slope = differences - fitted.directions_ * unit @ covariance
    assert abs(slope - 2 * fitted.lambda2_ * fitted.dense_coef_ * unit).max() < 1e-6
    assert group_lasso_violation(slope, fitted.sparse_coef_ * unit, fitted.lambda1_) < 1e-6


def smallest_valid(X, y):
    with pytest.raises(ValueError, match="no minimum") as refusal:
        paper(lambda1=0).fit(X, y)
    return float(re.search(r"data is (\S+)\. ", str(refusal.value))[1])


@CLASSES
@SHAPES
@pytest.mark.parametrize("baseline", [0, 1, None])
@pytest.mark.parametrize("lambda2", [0.01, 1, 100])
def test_optimality_conditions(classes, p, baseline, lambda2):
    X, y = table(p, classes)
    assert_optimal(paper(None, lambda2, baseline).fit(X, y), X, y)


@CLASSES
@SHAPES
@pytest.mark.parametrize("estimator", [bc.SparseDenseLDA(), bc.SparseDenseLDACV(average=False)])
def test_optimality_conditions_on_standardised_columns(classes, p, estimator):
    X, y = table(p, classes)
    if isinstance(estimator, bc.SparseDenseLDACV):
        estimator.set_params(lambda1_fractions=[0.5, 0.2, 0.04])
    unit = np.sqrt(np.diag(moments(X, y)[0]) * (len(X) - classes) / len(X))
    assert_optimal(estimator.fit(X, y), X, y, unit)


def test_optimality_conditions_with_dependent_and_badly_scaled_columns():
    X, y = table(12, 4)
    X = np.column_stack([X, X[:, 0], X[:, 1] + X[:, 2]]) * np.geomspace(1e-4, 10, 14)
    assert_optimal(paper(0.01, 1).fit(X, y), X, y)


@CLASSES
@pytest.mark.parametrize("p", [38, 42, 90])
def test_optimality_conditions_with_columns_correlated_like_spectra(classes, p):
    X, y = table(p, classes)
    X += 40 * np.random.default_rng(0).standard_normal((len(X), 1))
    search = bc.SparseDenseLDACV(lambda1_fractions=[0.01], lambda2_multiples=[100], baseline=0)
    assert_optimal(search.set_params(standardize=False).fit(X, y), X, y)


@pytest.mark.parametrize(("n", "p"), [(30, 5), (9, 10)])
def test_solution_equals_a_general_minimisers(n, p):
    X, y = table(p, 3, n)
    fitted, (covariance, differences) = paper(None, 0.4).fit(X, y), moments(X, y)

    def objective(point):
        beta, delta = point.reshape(2, 2, p)
        slope = (beta + delta) @ covariance - differences
        sizes = np.sqrt((delta**2).sum(axis=0) + 1e-14)  # smoothed at zero, for BFGS
        value = ((slope - differences) * (beta + delta)).sum() / 2 + 0.4 * (beta**2).sum()
        gradient = [slope + 0.8 * beta, slope + fitted.lambda1_ * delta / sizes]
        return value + fitted.lambda1_ * sizes.sum(), np.ravel(gradient)

    found = optimize.minimize(objective, np.zeros(4 * p), jac=True, method="BFGS", tol=1e-10).x
    assert fitted.selected_features_
    np.testing.assert_allclose(
        np.ravel([fitted.dense_coef_, fitted.sparse_coef_]), found, atol=1e-5
    )


@CLASSES
@SHAPES
def test_large_lambda1_gives_ridge_lda(classes, p):
    X, y = table(p, classes)
    fitted, (covariance, differences) = paper(1e3, 0.7).fit(X, y), moments(X, y)
    assert fitted.selected_features_ == []
    ridge = np.linalg.solve(covariance + 1.4 * np.eye(p), differences.T).T
    np.testing.assert_allclose(fitted.directions_, ridge, atol=1e-10)


@CLASSES
@SHAPES
def test_large_lambda2_gives_the_group_lasso(classes, p):
    X, y = table(p, classes)
    fitted, (covariance, differences) = paper(None, 1e10).fit(X, y), moments(X, y)
    assert abs(fitted.dense_coef_).max() < 1e-9
    slope = differences - fitted.sparse_coef_ @ covariance
    assert group_lasso_violation(slope, fitted.sparse_coef_, fitted.lambda1_) < 1e-6


def test_no_lasso_penalty_gives_plain_lda():
    X, y = table(12, 4)
    covariance, differences = moments(X, y)
    plain = np.linalg.solve(covariance, differences.T).T
    np.testing.assert_allclose(paper(0, 1).fit(X, y).directions_, plain, atol=1e-6)


@pytest.mark.parametrize("p", [42, 45, 60, 400])
def test_the_smallest_valid_lambda1_solves_a_linear_programme(p):
    X, y = table(p, 2)
    covariance, (difference,) = moments(X, y)
    # The least t with |M - Σ̂w| ≤ t, over (w, t).
    constraints = np.column_stack([np.vstack([covariance, -covariance]), -np.ones(2 * p)])
    limits = np.r_[difference, -difference]
    truth = optimize.linprog(np.eye(p + 1)[-1], constraints, limits, bounds=(None, None)).fun
    assert truth <= smallest_valid(X, y) < 1.002 * truth  # the bounds' gap, and rounding up
    with pytest.raises(ValueError, match="no minimum"):
        paper(0.999 * truth).fit(X, y)


@CLASSES
@pytest.mark.parametrize("p", [45, 150])
def test_the_value_that_a_refusal_offers_works(classes, p):
    X, y = table(p, classes)
    assert_optimal(paper(smallest_valid(X, y)).fit(X, y), X, y)


def test_a_solver_that_stops_early_warns():
    for estimator in (bc.SparseDenseLDA(max_iter=1), bc.SparseDenseLDACV(max_iter=1)):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            estimator.fit(*table(150, 4))


def test_a_new_process_loads_the_kernels_from_disk():
    bc.SparseDenseLDA().fit(*table(12, 2))
    script = (
        "import numpy as np, bayescov as bc\n"
        "from bayescov.estimators.classifiers.sparse_dense.group_lasso import solve_path\n"
        "bc.SparseDenseLDACV().fit(np.eye(12, 30), np.arange(12) % 3)\n"
        "assert solve_path.stats.cache_hits and not solve_path.stats.cache_misses"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_error_falls_at_least_as_fast_as_the_theory_says():
    rng, p, sizes = np.random.default_rng(0), 30, np.array([800, 3200, 12_800, 51_200])
    theta, root = 1.0 * (np.arange(p) < 3) + 0.1, np.eye(p) + np.eye(p, k=1) / 3

    def error(n):
        y, rate = np.arange(n) % 2, np.sqrt(np.log(p) / n)
        X = rng.standard_normal((n, p)) @ root + np.outer(y, theta @ root.T @ root)
        return np.linalg.norm(paper(rate, rate).fit(X, y).directions_ - theta)

    errors = np.array([[error(n) for _ in range(12)] for n in sizes])
    scaled = errors / np.sqrt(p * np.log(p) / sizes)[:, None]
    assert scaled.mean(axis=1).max() < 2
    slopes = np.polyfit(np.log(sizes), np.log(errors), 1)[0]
    assert slopes.mean() < -0.5 + 3 * slopes.std(ddof=1) / np.sqrt(12)
