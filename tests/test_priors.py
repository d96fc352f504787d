"""One table of priors, each facing the same checks in every model."""

from itertools import cycle
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from support import ar, assert_same_posterior, class_table, plain_nuts, short_chains, table

import bayescov as bc
from bayescov import functionals as F

DENSE = ar(4, -0.4) * np.outer([1.4, 1, 0.7, 1], [1.4, 1, 0.7, 1])
CYCLE = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")]


def documented_prior():
    """The user's own prior that the manual shows."""
    manual = (Path(__file__).parents[1] / "docs/priors.md").read_text(encoding="utf-8")
    scope = {"__name__": __name__}
    exec(manual.split("## Your own prior")[1].split("```python")[1].split("```")[0], scope)
    return scope["LearnedScale"]()


# name: (prior, the sampler that it should get, whether it adapts to the data's units)
PRIORS = {
    "jeffreys": (bc.Jeffreys(), "wishart", True),
    "wishart": (bc.Wishart(), "wishart", True),
    "wishart-dense": (bc.Wishart(b=2.5, scale=DENSE), "wishart", False),
    "normal-wishart": (bc.NormalWishart(loc=0.3, count=5), "wishart", False),
    "gaussian": (bc.TruncatedGaussian(), "wishart-proposal", True),
    "gaussian-paper": (bc.TruncatedGaussian(bound=10), "wishart-proposal", False),
    "gaussian-covariance": (bc.TruncatedGaussian(on="covariance"), "wishart-proposal", True),
    "band": (bc.GWishart(bandwidth=1), "g-wishart", True),
    "star": (bc.GWishart(graph=[(0, 1), (0, 2), (0, 3)], b=2.5, scale=DENSE), "g-wishart", False),
    "cycle": (bc.GWishart(graph=CYCLE), "g-wishart-gibbs", True),
    "lkj": (bc.LKJ(), "wishart-proposal", True),
    "shrinkage": (bc.Shrinkage(), "shrinkage-gibbs", True),
    "own": (documented_prior(), "nuts", False),
}
BUILDERS = {
    "covariance": lambda prior, X, y: bc.covariance_model(X, prior),
    "lda": lambda prior, X, y: bc.lda_model(X, y, prior),
    "qda": lambda prior, X, y: bc.qda_model(X, y, prior),
}
DIRECT = [name for name, (_, sampler, _) in PRIORS.items() if sampler != "nuts"]


def priors(keep=lambda row: True):
    """Those that need NUTS are slow."""
    return [
        pytest.param(name, marks=[] if name in DIRECT else [pytest.mark.slow])
        for name, row in PRIORS.items()
        if keep(row)
    ]


def build(name, kind, scale=1.0, shift=0.0):
    X, y = class_table(p=4)
    return BUILDERS[kind](PRIORS[name][0], X * scale + shift, y)


@pytest.mark.parametrize("kind", BUILDERS)
@pytest.mark.parametrize("name", priors())
def test_draws_are_labelled_symmetric_and_positive_definite(name, kind):
    trace = bc.sample(build(name, kind), random_seed=1, progressbar=False)
    precision = trace["posterior"]["precision"]
    assert trace.attrs["sampler"] == PRIORS[name][1]
    group = ("group",) if kind == "qda" else ()
    assert precision.dims == ("chain", "draw", *group, "feature", "feature_bis")
    assert precision["feature"].values.tolist() == list("abcd")
    np.testing.assert_allclose(precision.values, precision.values.mT, atol=1e-14)
    assert np.linalg.eigvalsh(precision.values).min() > 0
    assert np.isfinite(bc.summary(trace, [F.log_det(), F.correlation()])["ks"]).all()


@pytest.mark.parametrize("kind", ["covariance", "qda"])
@pytest.mark.parametrize("name", priors(lambda row: row[2]))
def test_units_and_origin_change_only_the_units_of_the_answer(name, kind):
    scale, shift = np.array([1e-9, 1.0, 1e6, 3]), np.array([0.0, 1e6, -3e7, 1])
    before, after = (
        bc.sample(build(name, kind, *change), random_seed=1, progressbar=False)
        for change in [(), (scale, shift)]
    )
    restored = after.copy(deep=True)
    restored["posterior"]["precision"].values *= np.outer(scale, scale)
    restored["posterior"]["mu"].values[:] = (after["posterior"]["mu"].values - shift) / scale
    if name == "shrinkage":  # whose chain amplifies rounding errors, so that only its law is kept
        restored["posterior"]["log_scale"].values -= np.log(scale)
        assert_same_posterior(before, restored)
    elif name in DIRECT:
        for variable in ("precision", "mu"):
            np.testing.assert_allclose(
                restored["posterior"][variable], before["posterior"][variable], atol=1e-6
            )
    else:
        assert_same_posterior(before, restored)


@pytest.mark.parametrize("kind", ["covariance", "qda"])
@pytest.mark.parametrize("name", [name for name in PRIORS if name != "shrinkage"])  # many to one
def test_transforms_are_bijections_with_the_right_jacobian(name, kind):
    model, rng = build(name, kind), np.random.default_rng(0)
    start = pm.initial_point.make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    for variable, origin in zip(model.free_RVs, start, strict=True):
        transform = model.rvs_to_transforms[variable]
        if not type(transform).__module__.startswith("bayescov"):
            continue
        origin = origin.eval(mode="FAST_COMPILE")
        np.testing.assert_allclose(origin, 0, atol=1e-6)
        flat = pt.vector()
        free = flat.reshape(origin.shape)
        value = transform.backward(free)
        entries = value[..., *np.tril_indices(4)] if variable.name == "precision" else value
        weights = pt.vector()
        row = pytensor.function(
            [flat, weights], pt.grad(entries.ravel() @ weights, flat), mode="FAST_COMPILE"
        )
        point = 2 * rng.standard_normal(origin.size)
        size = entries.size.eval({flat: point}, mode="FAST_COMPILE")
        jacobian = np.array([row(point, pick) for pick in np.eye(size)])
        jacobian = jacobian[abs(jacobian).sum(axis=1) > 0]  # structural zeros are not coordinates
        stated = (
            transform.log_jac_det(free)
            .sum()
            .eval({flat: point}, mode="FAST_COMPILE", on_unused_input="ignore")
        )
        assert stated == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-8)
        back = transform.forward(value).eval({flat: point}, mode="FAST_COMPILE")
        np.testing.assert_allclose(back.ravel(), point, atol=1e-6)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(("name", "kind"), list(zip(PRIORS, cycle(BUILDERS))))  # each compiles
def test_sampler_agrees_with_nuts_and_pymc_accepts_both_traces(name, kind):
    model = build(name, kind)
    ours = bc.sample(model, random_seed=1, progressbar=False)
    theirs = plain_nuts(model, **({"target_accept": 0.99} if name == "shrinkage" else {}))
    assert_same_posterior(ours, theirs)
    assert not theirs["sample_stats"]["diverging"].any()
    with model:
        for trace in (ours, theirs):
            pm.compute_log_likelihood(trace, progressbar=False)
            replicates = pm.sample_posterior_predictive(trace, random_seed=3, progressbar=False)
            x = replicates["posterior_predictive"]["x"]
            assert x.sizes["row"] == 100
            np.testing.assert_allclose(x.std(["chain", "draw", "row"]), 1.2, atol=0.3)
            assert np.isfinite(bc.summary(trace, F.log_det())["ks"]).all()
        assert az.loo(ours).elpd == pytest.approx(az.loo(theirs).elpd, abs=1)
        assert len(az.compare({"ours": ours, "theirs": theirs})) == 2
        if name == "jeffreys":
            with pytest.raises(ValueError, match="improper"):
                pm.sample_prior_predictive(5)
        else:
            prior = pm.sample_prior_predictive(20, random_seed=4)["prior"]["precision"].values
            assert np.linalg.eigvalsh(prior).min() > 0
            assert len(np.unique(prior[..., 0, 0])) == prior[..., 0, 0].size


@short_chains
@pytest.mark.parametrize("name", priors())
def test_one_column_and_moments_work(name):
    prior = PRIORS[name][0]
    data = table(p=4)
    rows, moments = (
        bc.sample(bc.covariance_model(given, prior), 50, random_seed=1, progressbar=False)
        for given in (data, bc.Moments.from_data(data))
    )
    assert rows["posterior"].equals(moments["posterior"])
    assert (
        bc.summary(rows, F.entropy())
        .loc[:, :"ks"]
        .equals(bc.summary(moments, F.entropy()).loc[:, :"ks"])
    )
    if PRIORS[name][2] and name != "cycle":
        single = bc.sample(bc.covariance_model(data["a"], prior), random_seed=1, progressbar=False)
        row = bc.summary(single, F.covariance("a", "a")).iloc[0]
        assert abs(row["mean"] - data["a"].var()) < row["sd"]
