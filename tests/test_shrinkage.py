"""The shrinkage prior and its sampler, against the prior as its docstring states it."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import softmax
from support import (
    Z_LIMIT,
    ar,
    assert_same_law,
    assert_same_posterior,
    class_table,
    fit,
    mean_and_error,
    plain_nuts,
    short_chains,
    shrinkage_prior,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F
from bayescov.models.distributions.shrinkage import ShrinkagePrecision

pytestmark = pytest.mark.filterwarnings("ignore:The table has .* empty cells")


def light_tailed(precision):
    """Summaries that have a variance however few the rows."""
    covariance, (i, j) = np.linalg.inv(precision), np.triu_indices(precision.shape[-1], 1)
    parts = [np.linalg.slogdet(precision)[1][..., None]]
    for side in (covariance, precision):
        sd = np.sqrt(np.einsum("...ii->...i", side))
        parts += [np.log(sd), side[..., i, j] / (sd[..., i] * sd[..., j])]
    return np.concatenate(parts, axis=-1)


def test_the_posterior_is_the_prior_weighted_by_the_likelihood():
    n, size, rng = 5, 1_000_000, np.random.default_rng(0)
    X = np.sqrt(n) * np.eye(n, 3) @ np.linalg.cholesky(ar(3, 0.7)).T
    # The scales' prior is too wide to draw from, so they come from a narrower law and are weighted.
    proposal = stats.multivariate_t(np.full(3, -0.3), 0.2 * np.eye(3) + 0.4, df=4)
    log_scales = proposal.rvs(size, random_state=rng)
    precision, spread = shrinkage_prior(rng, size, 3, n, log_scales)
    log_likelihood = (n * np.linalg.slogdet(precision)[1] - np.tensordot(precision, X.T @ X)) / 2
    prior = stats.multivariate_normal(cov=4 * np.eye(3) + 4)
    weights = softmax(log_likelihood + prior.logpdf(log_scales) - proposal.logpdf(log_scales))
    assert 1 / (weights @ weights) > 2000
    kept = weights > 1e-12
    values = np.column_stack([light_tailed(precision[kept]), np.log(spread[kept])])

    posterior = fit(X, bc.Shrinkage(sd=[1, 1, 1]), mean=0, draws=10_000)["posterior"]
    draws = np.dstack([light_tailed(posterior["precision"].values), np.log(posterior["spread"])])
    centre = weights[kept] @ values
    for power in (1, 2):
        terms = (values - centre) ** power
        expected = weights[kept] @ terms
        own_error = np.sqrt(weights[kept] ** 2 @ (terms - expected) ** 2)
        found, error = mean_and_error((draws - centre) ** power)
        assert np.all(abs(found - expected) <= Z_LIMIT * np.hypot(error, own_error))


def test_prior_draws_follow_the_stated_prior():
    model = bc.covariance_model(table(12), bc.Shrinkage(sd=[1, 1, 1]), mean=0)
    drawn = pm.draw(model["precision"], 3000, random_seed=1, mode="FAST_COMPILE")
    stated, _ = shrinkage_prior(np.random.default_rng(0), 20_000, 3, 12)
    assert_same_law(light_tailed(drawn)[None], light_tailed(stated)[None])


def test_the_density_of_the_precision_integrates_to_one():
    # Ω = (a, c; c, b) with log a, log b and atanh of the correlation drawn from a Cauchy law.
    proposal, rng = stats.cauchy(scale=0.5), np.random.default_rng(0)
    free = proposal.rvs((3, 40_000), random_state=rng)
    inside = (abs(free) < [[14], [14], [7]]).all(axis=0)
    (a, b), r = np.exp(free[:2, inside]), np.tanh(free[2, inside])
    omega = np.array([[a, r * np.sqrt(a * b)], [r * np.sqrt(a * b), b]]).T
    law = ShrinkagePrecision.dist(np.array([0.2, -0.3]), 0.3, 0.002, np.zeros(2))
    density = np.exp(pm.logp(law, omega).eval(mode="FAST_COMPILE"))
    ratios = np.zeros(len(inside))
    ratios[inside] = density * (a * b) ** 1.5 * (1 - r**2) / proposal.pdf(free[:, inside]).prod(0)
    assert abs(ratios.mean() - 1) <= Z_LIMIT * stats.sem(ratios) < 0.15


@pytest.mark.parametrize("builder", [bc.lda_model, bc.qda_model])
def test_the_coordinates_for_nuts_reach_every_precision(builder):
    model, rng = builder(*class_table(p=4), bc.Shrinkage()), np.random.default_rng(0)
    variable = model["precision"]
    transform, batch = model.rvs_to_transforms[variable], variable.type.shape[:-2]
    omega = stats.wishart(6, np.eye(4)).rvs(batch or 1, random_state=rng)
    free = transform.forward(pt.as_tensor(omega), *variable.owner.inputs)
    given = {model["spread"]: np.full(batch, 0.4), model["log_scale"]: rng.normal(size=(*batch, 4))}
    back = transform.backward(free, *variable.owner.inputs).eval(given, mode="FAST_COMPILE")
    np.testing.assert_allclose(back, omega, atol=1e-9)


@pytest.mark.slow
def test_empty_cells_and_a_prior_on_the_means_agree_with_nuts():
    data = table(25).mask(np.random.default_rng(0).random((25, 3)) < [0, 0.2, 0.3])
    model = bc.covariance_model(data, bc.Shrinkage(), bc.NormalMean(0.5, 0.3))
    ours = bc.sample(model, 3000, random_seed=1, progressbar=False)
    assert ours.attrs["sampler"] == "shrinkage-gibbs with data augmentation"
    assert_same_posterior(ours, plain_nuts(model, target_accept=0.99))


@pytest.mark.parametrize("n", [5, 20])
def test_units_origin_and_column_order_change_only_the_labels_and_units(n):
    data, units = table(n, 6), np.array([1e-9, 1, 1e6, 3, 0.1, 50])
    moved = ((data + np.array([0, 1e6, -30, 1, 0, 0])) * units)[list("cfabed")]
    first, second = (
        fit(one, bc.Shrinkage(), seed=s)["posterior"] for s, one in enumerate([data, moved])
    )
    restored = second["precision"].sel(feature=list(data), feature_bis=list(data)).values
    assert_same_law(
        light_tailed(first["precision"].values), light_tailed(restored * np.outer(units, units))
    )


def test_dependent_columns_leave_the_others_alone():
    data = table(60, 6)
    wanted = [F.covariance("a", "a"), F.correlation("c", "d"), F.quadratic_form({"a": 1, "b": 1})]
    plain, trace = bc.summary(fit(data), wanted), fit(data.eval("total = a + b"))
    assert trace.attrs["prior"] == "Shrinkage()"
    assert (abs(bc.summary(trace, wanted)["mean"] - plain["mean"]) < plain["sd"]).all()
    residual = bc.summary(trace, F.quadratic_form({"a": 1, "b": 1, "total": -1}))
    assert 0 < residual["mean"].item() < 1e-7
    assert "drop one of the dependent" in bc.summary(trace, F.precision(0, 0))["reason"].item()


def test_a_column_that_is_constant_in_one_class_gets_almost_no_variance_there():
    X, y = class_table((30, 30))
    trace = bc.sample(bc.qda_model(X.assign(c=X.c * (y == "v")), y), random_seed=1)
    constant, varied = bc.summary(trace, F.covariance("c", "c"))["mean"]
    assert constant < 1e-7
    assert varied == pytest.approx(X.c[y == "v"].var(), rel=np.sqrt(2 / 30))


def test_a_slow_chain_is_thinned_until_what_was_asked_for_converges():
    X = simulate(15, ar(30, 0.95))
    whole, quick = fit(X), fit(X, functionals=F.covariance(0, 1))
    assert whole.attrs["thinning"] > 2 * quick.attrs["thinning"]
    rows = bc.summary(whole, [F.covariance(0, 1), F.log_det(), F.eigenvalue(1)])
    assert "unconverged" not in set(rows["verdict"])


@short_chains
def test_the_rotation_stays_orthogonal_through_a_long_run():
    # The sampler adds up log det Σ from D and Λ, which holds only if det Γ is ±1.
    trace = fit(table(4, 5), bc.Shrinkage(), draws=30_000, chains=1)
    found = -np.linalg.slogdet(trace["posterior"]["precision"].values)[1]
    assert np.median(abs(found - trace["sample_stats"]["log_det"].values)[:, -1000:]) < 1e-10


@pytest.mark.filterwarnings("ignore:The chains mixed poorly")
def test_what_the_prior_learns_is_in_the_trace():
    X, y = class_table((200, 200), p=6)
    X[y == "u"] = np.random.default_rng(0).normal(size=(200, 6)) * [1, 1, 1, 1, 1, 100]
    posterior = bc.sample(bc.qda_model(X, y), random_seed=1)["posterior"].dataset
    typical = posterior.median(["chain", "draw"])
    assert typical["spread"].sel(group="u") < typical["spread"].sel(group="v") / 2
    scales = np.exp(typical["log_scale"].sel(group="u"))
    np.testing.assert_allclose(scales, [1, 1, 1, 1, 1, 100], rtol=Z_LIMIT / np.sqrt(2 * 200))


def test_only_the_first_run_compiles_and_it_says_so_and_gives_the_same_draws(tmp_path):
    script = """
import numpy as np, bayescov as bc
model = bc.covariance_model(np.random.default_rng(0).normal(size=(50, 20)))
print(bc.sample(model, 50, random_seed=1)["posterior"]["precision"].values[-1, -1].sum().hex())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.check_output(
            [sys.executable, "-Wignore", "-c", script], env=environment, text=True
        )
        for _ in range(2)
    )
    assert first.count("Compiling the sampler") == 1
    assert "Compiling" not in second
    assert first.split()[-1] == second.split()[-1]


def test_a_bad_sd_is_refused():
    with pytest.raises(ValueError, match="sd must be"):
        bc.covariance_model(table(), bc.Shrinkage(sd=[1, 0, 1]))


@short_chains
def test_few_complete_rows_do_not_start_the_chain_at_a_singular_matrix():
    X = simulate(30, np.eye(20), seed=1)
    X[np.random.default_rng(6).random(X.shape) < 0.05] = np.nan
    first_draws = fit(X, draws=50)["posterior"]["precision"].values
    assert np.median(np.linalg.eigvalsh(first_draws)[..., -1]) < 10  # the truth's is 1
