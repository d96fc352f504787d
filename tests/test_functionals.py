"""One table of functionals, each against a plain formula and the paper's variance."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from numpy.linalg import eigvalsh, inv, slogdet
from support import ar, assert_same_law, fit, short_chains, simulate, table

import bayescov as bc
from bayescov import functionals as F
from bayescov.data.intake import read_sample
from bayescov.likelihoods.choice import likelihood_of

pytestmark = short_chains  # a few draws of the default prior serve most of these

P, N = 4, 60
U, V = np.array([1.0, -2, 0, 0.5]), np.array([0.3, 1, 2, -1])
UPPER, PAIRS = np.triu_indices(P), np.triu_indices(P, 1)


def scaled(m):
    return m / np.sqrt(np.outer(np.diag(m), np.diag(m)))


def entry_variance(m):
    return np.outer(np.diag(m), np.diag(m)) + m**2


def form_variance(m, u, v):
    return (u @ m @ v) ** 2 + (u @ m @ u) * (v @ m @ v)


def delta_method(value):
    """For functionals that the paper leaves out: by numerical gradients."""

    def variance(s):
        root, slopes = np.linalg.cholesky(s), []
        for step in 1e-6 * np.eye(P * P).reshape(-1, P, P):
            step = root @ (step + step.T) @ root.T / 2
            slopes.append((value(s + step) - value(s - step)) / 2e-6)
        return 2 * np.square(slopes).sum(axis=0)

    return value, variance


def r_squared(s):
    return s[0, 1:] @ np.linalg.solve(s[1:, 1:], s[0, 1:]) / s[0, 0]


def information(s):
    return (slogdet(s[:2, :2])[1] + slogdet(s[2:, 2:])[1] - slogdet(s)[1]) / 2


def slopes(s, y, on):
    return np.linalg.solve(s[np.ix_(on, on)], s[on, y])


def given_second(s):
    return scaled(np.delete(np.delete(s - np.outer(s[1], s[1]) / s[1, 1], 1, 0), 1, 1))


# (functional, its value at Σ, n times its variance at Σ)
FUNCTIONALS = [
    (F.covariance("a", "c"), lambda s: s[0, 2], lambda s: entry_variance(s)[0, 2]),
    (F.covariance(1, 1), lambda s: s[1, 1], lambda s: 2 * s[1, 1] ** 2),
    (F.covariance(), lambda s: s[UPPER], lambda s: entry_variance(s)[UPPER]),
    (F.precision("d", 1), lambda s: inv(s)[3, 1], lambda s: entry_variance(inv(s))[3, 1]),
    (F.precision(), lambda s: inv(s)[UPPER], lambda s: entry_variance(inv(s))[UPPER]),
    (F.correlation(0, -1), lambda s: scaled(s)[0, 3], lambda s: (1 - scaled(s)[0, 3] ** 2) ** 2),
    (F.correlation(), lambda s: scaled(s)[PAIRS], lambda s: (1 - scaled(s)[PAIRS] ** 2) ** 2),
    (
        F.partial_correlation(),
        lambda s: -scaled(inv(s))[PAIRS],
        lambda s: (1 - scaled(inv(s))[PAIRS] ** 2) ** 2,
    ),
    (F.quadratic_form(V), lambda s: V @ s @ V, lambda s: form_variance(s, V, V)),
    (F.quadratic_form(V, U), lambda s: U @ s @ V, lambda s: form_variance(s, U, V)),
    (
        F.quadratic_form(V, of="precision"),
        lambda s: V @ inv(s) @ V,
        lambda s: form_variance(inv(s), V, V),
    ),
    (
        F.quadratic_form(V, U, "precision"),
        lambda s: U @ inv(s) @ V,
        lambda s: form_variance(inv(s), U, V),
    ),
    (F.log_det(), lambda s: slogdet(s)[1], lambda s: 2 * P),
    (F.log_det("precision"), lambda s: -slogdet(s)[1], lambda s: 2 * P),
    (F.entropy(), lambda s: slogdet(2 * np.pi * np.e * s)[1] / 2, lambda s: P / 2),
    (F.eigenvalue(1), lambda s: eigvalsh(s)[-1], lambda s: 2 * eigvalsh(s)[-1] ** 2),
    (F.eigenvalue(3), lambda s: eigvalsh(s)[-3], lambda s: 2 * eigvalsh(s)[-3] ** 2),
    (F.eigenvalue(1, "precision"), lambda s: 1 / eigvalsh(s)[0], lambda s: 2 / eigvalsh(s)[0] ** 2),
    (F.r_squared("a"), r_squared, lambda s: 4 * r_squared(s) * (1 - r_squared(s)) ** 2),
    (
        F.mutual_information("a", "b"),
        lambda s: -np.log(1 - scaled(s)[0, 1] ** 2) / 2,
        lambda s: scaled(s)[0, 1] ** 2,
    ),
    (F.mutual_information(["a", "b"], (2, 3)), *delta_method(information)),
    (F.explained_variance(2), *delta_method(lambda s: eigvalsh(s)[2:].sum() / np.trace(s))),
    (F.regression("b"), *delta_method(lambda s: slopes(s, 1, [0, 2, 3]))),
    (F.regression("a", on=["d", "b"]), *delta_method(lambda s: slopes(s, 0, [3, 1]))),
    (F.partial_correlation("d", "a", given="b"), *delta_method(lambda s: given_second(s)[0, 2])),
    (
        F.partial_correlation(given=["b"]),
        *delta_method(lambda s: given_second(s)[np.triu_indices(3, 1)]),
    ),
    (F.min_variance_weights(), *delta_method(lambda s: inv(s).sum(0) / inv(s).sum())),
    (
        F.custom(pt.trace, "precision"),
        lambda s: np.trace(inv(s)),
        lambda s: 2 * (inv(s) ** 2).sum(),
    ),
    (F.custom(lambda s: s[0, 1:3]), lambda s: s[0, 1:3], lambda s: entry_variance(s)[0, 1:3]),
    (
        F.custom(lambda s: pt.linalg.eigvalsh(s)[-1]),
        lambda s: eigvalsh(s)[-1],
        lambda s: 2 * eigvalsh(s)[-1] ** 2,
    ),
]
DATA = table(N, P) * [1, 2, 0.5, 3]
ESTIMATE = DATA.cov(ddof=0).to_numpy()
each_functional = pytest.mark.parametrize(("functional", "value", "variance"), FUNCTIONALS)


@pytest.fixture(scope="module")
def trace():
    return fit(DATA, draws=30)


@each_functional
def test_draws_match_the_plain_formula(trace, functional, value, variance):
    covariances = inv(trace["posterior"]["precision"].values)
    expected = [[value(covariance) for covariance in chain] for chain in covariances]
    (draws,) = bc.derive(trace, functional)["posterior"].data_vars.values()
    np.testing.assert_allclose(draws, expected, rtol=1e-9)


@each_functional
def test_sampling_only_the_functional_gives_the_same_law(functional, value, variance):
    whole = bc.derive(fit(DATA[:12], seed=2), {"value": functional})
    only = fit(DATA[:12], functionals={"value": functional})
    assert_same_law(*(np.arcsinh(own["posterior"]["value"]) for own in (whole, only)))


@each_functional
def test_normal_is_the_papers(trace, functional, value, variance):
    rows = bc.summary(trace, functional)
    np.testing.assert_allclose(rows["bvm_center"], value(ESTIMATE))
    np.testing.assert_allclose(N * rows["bvm_sd"] ** 2, variance(ESTIMATE), rtol=1e-6)
    rows = bc.summary(trace, functional, truth=ar(P))
    np.testing.assert_allclose(rows["bvm_center"], value(ESTIMATE))
    np.testing.assert_allclose(N * rows["bvm_sd"] ** 2, variance(ar(P)), rtol=1e-6)
    np.testing.assert_allclose(rows["truth"], value(ar(P)), atol=1e-12)


@each_functional
def test_gradient_matches_finite_differences(functional, value, variance):
    point = likelihood_of(*read_sample(DATA)).fit().estimate
    gradient = functional.linearize(point)[0].matrices[0]
    matrix = point.matrices[0].get(gradient.of)
    to_covariance = inv if gradient.of == "precision" else np.asarray
    for noise in np.random.default_rng(0).standard_normal((3, P, P)):
        step = 1e-6 * (noise + noise.T)
        stated = (gradient.core * gradient.gram(step)).sum(axis=(1, 2))
        stated += gradient.log_det * (inv(matrix) * step).sum()
        change = value(to_covariance(matrix + step)) - value(to_covariance(matrix - step))
        np.testing.assert_allclose(stated, change / 2, rtol=1e-5)


@pytest.mark.parametrize("m", [1, 17, 40])
def test_eigenvalues_of_larger_matrices(m):
    trace = fit(simulate(100, ar(40)), draws=10)
    expected = eigvalsh(inv(trace["posterior"]["precision"].values))[..., -m]
    derived = bc.derive(trace, {"value": F.eigenvalue(m)})
    np.testing.assert_allclose(derived["posterior"]["value"], expected)


def count_eigenvalues_above(matrix, limit):
    """Exactly, by the signs of the pivots in rational arithmetic."""
    rest = np.vectorize(Fraction)(matrix) - Fraction(limit) * np.eye(len(matrix), dtype=int)
    count = 0
    while len(rest):
        count += rest[0, 0] > 0
        rest = rest[1:, 1:] - np.outer(rest[1:, 0], rest[0, 1:]) / rest[0, 0]
    return count


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_eigenvalues_stay_accurate_when_units_differ_widely(m):
    data = table(200, 4) * [1e-3, 1e9, 1e-9, 1e3]
    trace = fit(data, draws=3, chains=1)
    value = bc.derive(trace, {"v": F.eigenvalue(m, "precision")})["posterior"]["v"][0, 0].item()
    draw = trace["posterior"]["precision"].values[0, 0]
    assert count_eigenvalues_above(draw, value * (1 - 1e-7)) == m
    assert count_eigenvalues_above(draw, value * (1 + 1e-7)) == m - 1
    row = bc.summary(trace, F.eigenvalue(m)).iloc[0]
    assert count_eigenvalues_above(data.cov(ddof=0).values, row["bvm_center"] * (1 - 1e-7)) == m
    assert row["bvm_sd"] == pytest.approx(row["bvm_center"] * np.sqrt(2 / 200), rel=1e-6, abs=0)


def test_functionals_share_one_factorisation():
    seen = []

    class spy(F.log_det):
        def evaluate(self, matrices, columns):
            seen.append(matrices.factor)
            return super().evaluate(matrices, columns)

    bc.derive(fit(DATA, draws=5), [spy(), F.covariance(0, 1), spy()])
    assert seen[0] is seen[1]


def test_weights_are_aligned_by_name(trace):
    forms = [
        F.quadratic_form([0, 2, 0, -1]),
        F.quadratic_form({"d": -1, "b": 2}),
        F.quadratic_form(pd.Series([-1, 0, 2, 0], index=list("dcba"))),
    ]
    rows = bc.summary(trace, forms)
    assert list(rows.index) == ["quadratic_form", "quadratic_form_2", "quadratic_form_3"]
    assert rows["mean"].nunique() == 1


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: F.correlation("a", "bb"), ValueError, "no column 'bb'. Did you mean 'b'"),
        (lambda: F.correlation("a", "a"), ValueError, "two different columns"),
        (lambda: F.covariance("a"), TypeError, "two columns"),
        (lambda: F.covariance(0, 4), ValueError, "position 4"),
        (lambda: F.eigenvalue(0), ValueError, "counts from 1"),
        (lambda: F.eigenvalue(5), ValueError, "only 4"),
        (lambda: F.log_det("sigma"), ValueError, "of must be"),
        (lambda: F.quadratic_form([1, 2]), ValueError, "v needs one number for each column"),
        (lambda: F.quadratic_form({"z": 1}), ValueError, "no column 'z'"),
        (lambda: F.custom(np.linalg.det), TypeError, "pytensor.tensor"),
        (lambda: F.custom(lambda s: s), ValueError, "scalar or a vector"),
        (lambda: F.explained_variance(4), ValueError, "from 1 to 3"),
        (lambda: F.mutual_information(["a", "b"], "b"), ValueError, "overlap"),
        (lambda: F.log_det, TypeError, "Expected a functional"),
        (lambda: [], ValueError, "at least one"),
    ],
)
def test_bad_functionals_are_refused(trace, make, error, message):
    with pytest.raises(error, match=message):
        bc.derive(trace, make())
