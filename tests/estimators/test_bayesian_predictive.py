"""The predictive densities and intervals, against SciPy, R and the PyMC model."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.datasets import load_iris

import bayescov as bc
from bayescov.models.model import original_problem

BOTH = pytest.mark.parametrize("kind", [bc.BayesianLDA, bc.BayesianQDA])
SHAPES = pytest.mark.parametrize("p", [2, 4, 45], ids=["fewer than classes", "tall", "wide"])


def table(p, counts=(7, 10, 13)):
    rng = np.random.default_rng(p)
    y = rng.permutation(np.repeat([0, 1, 2], counts))
    X = rng.standard_normal((len(y) + 5, p)) * rng.uniform(0.5, 2, p) + 3
    return X[5:] + 0.4 * y[:, None], y, X[:5]


def textbook_posterior(X, y, pooled, inverse_scale, b, loc, count):
    """Each class's (centre, count, Ψ, degrees of freedom), with full p × p matrices."""
    parts = [X[y == k] for k in range(3)]
    centres = [(part.sum(0) + count * loc[k]) / (len(part) + count) for k, part in enumerate(parts)]
    scatters = [
        (part - m).T @ (part - m) + count * np.outer(m - prior_mean, m - prior_mean)
        for part, m, prior_mean in zip(parts, centres, loc, strict=True)
    ]
    gains = [len(part) - (count == 0) for part in parts]
    if pooled:
        scatters, gains = [sum(scatters)] * 3, [sum(gains)] * 3
    return [
        (m, len(part) + count, inverse_scale + scatter, X.shape[1] + b - 1 + gain)
        for m, part, scatter, gain in zip(centres, parts, scatters, gains, strict=True)
    ]


def t_log_probabilities(posterior, y, rows):
    scores = []
    for (centre, count, matrix, dof), n in zip(posterior, np.bincount(y), strict=True):
        df = dof - len(centre) + 1
        law = stats.multivariate_t(centre, matrix * (count + 1) / (count * df), df)
        scores.append(law.logpdf(rows) + np.log(n))
    return np.transpose(scores) - np.logaddexp.reduce(scores)[:, None]


def scale_of(form, p):
    root = np.random.default_rng(1).standard_normal((p, 2 * p))
    dense = root @ root.T / p
    return {
        "scalar": (0.7, 0.7 * np.eye(p)),
        "diagonal": (np.diag(dense), np.diag(np.diag(dense))),
        "dense": (dense, dense),
    }[form]


@BOTH
@SHAPES
@pytest.mark.parametrize("form", ["scalar", "diagonal", "dense"])
def test_predictive_is_the_multivariate_t(kind, p, form):
    X, y, rows = table(p)
    given, scale = scale_of(form, p)
    loc = np.random.default_rng(2).normal(3, 1, (3, p))
    fitted = kind(bc.NormalWishart(b=2.5, scale=given, loc=loc, count=1.7)).fit(X, y)
    truth = textbook_posterior(X, y, kind is bc.BayesianLDA, np.linalg.inv(scale), 2.5, loc, 1.7)
    expected = t_log_probabilities(truth, y, rows)
    np.testing.assert_allclose(fitted.predict_log_proba(rows), expected, atol=1e-9)


@BOTH
def test_predictive_under_jeffreys_is_the_multivariate_t(kind):
    X, y, rows = table(4)
    truth = textbook_posterior(X, y, kind is bc.BayesianLDA, 0, 1 - 4, np.zeros((3, 4)), 0)
    found = kind(bc.Jeffreys()).fit(X, y).predict_log_proba(rows)
    np.testing.assert_allclose(found, t_log_probabilities(truth, y, rows), atol=1e-10)


def test_qda_under_jeffreys_matches_mass():
    # R's MASS 7.3-58.2: predict(qda(Species ~ ., iris, method = "mle"), method = "predictive").
    X, y = load_iris(return_X_y=True)
    versicolor = bc.BayesianQDA(bc.Jeffreys()).fit(X, y).predict_proba(X[[70, 83, 133]])[:, 1]
    np.testing.assert_allclose(versicolor, [0.3816198, 0.1911858, 0.6163836], atol=5e-8)


def model_log_probabilities(model, y, rows):
    problem = original_problem(model)
    sample, mean, laws = problem.sample, problem.mean, [t.sampler for t in problem.targets()]
    counts = sample.counts + mean.count
    centres = (sample.counts[:, None] * sample.means + mean.count * mean.loc) / counts[:, None]
    laws = [laws[sample.layout.pool_of(k)] for k in range(3)]
    posterior = [
        (centres[k], counts[k], laws[k].inverse_scale.covariance, laws[k].dof) for k in range(3)
    ]
    return t_log_probabilities(posterior, y, rows)


@BOTH
@pytest.mark.parametrize(
    ("prior", "p"),
    [
        (None, 4),
        (None, 45),
        (bc.Jeffreys(), 4),
        (bc.Wishart(), 4),
        (bc.Wishart(b=5), 45),
        (bc.Wishart(scale=2), 45),
        (bc.NormalWishart(loc=0, count=2), 45),
        (bc.NormalWishart(scale=scale_of("dense", 4)[0]), 4),
    ],
    ids=repr,
)
def test_a_prior_means_the_same_in_the_models(kind, prior, p):
    X, y, rows = table(p)
    fitted = kind(prior).fit(X, y)
    models = [fitted.to_pymc()]
    if prior is not None:
        models.append((bc.lda_model if kind is bc.BayesianLDA else bc.qda_model)(X, y, prior))
    for model in models:
        expected = model_log_probabilities(model, y, rows)
        np.testing.assert_allclose(fitted.predict_log_proba(rows), expected, atol=1e-6)


@BOTH
@SHAPES
def test_the_model_drops_constant_columns_and_keeps_separating_ones(kind, p):
    X, y, rows = table(p)
    fitted = kind().fit(np.c_[np.ones(30), X, y], y)
    rows, model = np.c_[rows, np.full(5, 0.5)], fitted.to_pymc()
    assert model.coords["feature"] == tuple(range(1, p + 2))
    found = fitted.predict_log_proba(np.c_[np.zeros(5), rows])
    np.testing.assert_allclose(found, model_log_probabilities(model, y, rows), atol=1e-5)


def normal_log_density(rows, means, precisions):
    """(rows, draws), up to a constant."""
    offsets = rows[:, None] - means
    distances = np.einsum("idp,dpq,idq->id", offsets, precisions, offsets, optimize=True)
    return (np.linalg.slogdet(precisions)[1] - distances) / 2


@BOTH
def test_draws_from_the_pymc_model_average_to_the_predictive(kind):
    X, y = load_iris(return_X_y=True)
    rows, fitted = X[[70, 83, 133]], kind().fit(X, y)
    idata = bc.sample(fitted.to_pymc(), draws=20_000, chains=1, random_seed=1, progressbar=False)
    draws = idata.posterior.to_dataset().isel(chain=0)
    first, second = (
        np.exp(normal_log_density(rows, part["mu"].values, part["precision"].values))
        for part in (draws.sel(group=1), draws.sel(group=2))
    )
    ratio = first.mean(axis=1) / second.mean(axis=1)
    error = (first - ratio[:, None] * second).std(axis=1) / second.mean(axis=1) / 20_000**0.5
    found = fitted.predict_proba(rows)
    assert (abs(found[:, 1] / found[:, 2] - ratio) < 4 * error).all()


@BOTH
@SHAPES
def test_intervals_match_draws_of_whole_matrices(kind, p):
    X, y, rows = table(p)
    size, rng, loc = 3000, np.random.default_rng(3), np.full((3, p), 3.4)
    truth = textbook_posterior(X, y, kind is bc.BayesianLDA, 200 * np.eye(p), 150, loc, 5)
    scores, precisions = [], None
    for (centre, count, matrix, dof), n in zip(truth, np.bincount(y), strict=True):
        if precisions is None or kind is bc.BayesianQDA:
            precisions = stats.wishart(dof, np.linalg.inv(matrix)).rvs(size, rng)
        roots = np.linalg.cholesky(count * precisions).mT
        means = centre + np.linalg.solve(roots, rng.standard_normal((size, p, 1)))[..., 0]
        scores.append(normal_log_density(rows, means, precisions) + np.log(n))
    probabilities = softmax(scores, axis=0).swapaxes(0, 1)

    fitted = kind(bc.NormalWishart(b=150, scale=1 / 200, loc=loc, count=5)).fit(X, y)
    ends = fitted.predict_proba_interval(rows, ci_prob=0.8, draws=size)
    below = (probabilities[..., None, :] < ends[..., None]).mean(axis=-1)
    assert abs(below - [0.1, 0.9]).max() < 4 * np.sqrt(2 * 0.1 * 0.9 / size)


@BOTH
def test_intervals_narrow_with_more_rows(kind):
    def width(n):
        X, y, rows = table(4, counts=(n, n, n))
        return np.diff(kind(bc.Jeffreys()).fit(X, y).predict_proba_interval(rows, 0.9)).mean()

    assert width(4000) < width(40) / 5  # a tenth, asymptotically


def test_interval_of_a_row_does_not_depend_on_the_others():
    X, y, _ = table(4)
    fitted = bc.BayesianLDA().fit(X, y)
    whole = fitted.predict_proba_interval(X)
    assert whole.shape == (30, 3, 2)
    np.testing.assert_allclose(fitted.predict_proba_interval(X[-1:]), whole[-1:])


@pytest.mark.parametrize(("name", "value"), [("ci_prob", 95), ("ci_prob", 0), ("draws", 1)])
def test_bad_interval_arguments_are_refused(name, value):
    X, y, rows = table(4)
    with pytest.raises(ValueError, match=name):
        bc.BayesianLDA().fit(X, y).predict_proba_interval(rows, **{name: value})


def test_other_priors_are_sent_to_the_model_builders():
    with pytest.raises(TypeError, match="qda_model"):
        bc.BayesianQDA(bc.TruncatedGaussian()).fit(*table(4)[:2])


def test_an_improper_posterior_is_refused():
    with pytest.raises(ValueError, match="too few rows in class 0"):
        bc.BayesianQDA(bc.Jeffreys()).fit(*table(8)[:2])
    with pytest.raises(ValueError, match="too few rows"):
        bc.BayesianLDA(bc.Jeffreys()).fit(*table(45)[:2])
