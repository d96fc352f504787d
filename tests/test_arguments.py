"""Every form of an argument gives the answer of its plain array, or a message."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ar, class_table, fit, short_chains

import bayescov as bc
from bayescov import functionals as F

pytestmark = short_chains  # a few draws of the default prior serve most of these

X, y = class_table((40, 50, 60))
MEANS = X.groupby(y).mean()
SHUFFLED = MEANS.loc[list("wuv"), list("cab")]


def sampled(model):
    return bc.sample(model, draws=50, random_seed=1, progressbar=False)


def draws_of(trace, functional):
    return bc.derive(trace, {"value": functional})["posterior"]["value"].values


@pytest.mark.parametrize(
    "means",
    [
        xr.DataArray(SHUFFLED),
        xr.DataArray(MEANS.to_numpy()),
        SHUFFLED.to_dict("index"),
        {name: MEANS.loc[name].to_numpy() for name in "wuv"},
        [SHUFFLED.loc[name] for name in "uvw"],
    ],
)
def test_class_means_go_by_their_labels(means):
    for given in ([bc.Wishart(), means], [bc.NormalWishart(loc=means)]):
        record = bc.describe(bc.lda_model(X, y, *given))
        np.testing.assert_array_equal(record.known_mean or record.mean["loc"], MEANS)


@pytest.mark.parametrize("kind", [int, float, str])
def test_a_reversed_range_names_numbered_classes(kind):
    labels = pd.factorize(y)[0].astype(kind)
    model = bc.lda_model(X, labels, bc.Wishart(), MEANS.reset_index(drop=True)[::-1])
    np.testing.assert_array_equal(bc.describe(model).known_mean, MEANS)


def test_a_prior_mean_may_have_any_keys():
    prior = bc.NormalWishart(loc=dict(zip(np.arange(3), [4, 5, 6], strict=True)))
    assert bc.describe(bc.covariance_model(X.to_numpy(), prior)).mean["loc"] == [[4, 5, 6]]


def test_one_and_zero_name_boolean_classes():
    moments = {True: bc.Moments.from_data(X[:40]), False: bc.Moments.from_data(X[40:])}
    trace = sampled(bc.qda_model(moments))
    by_number, by_name = (F.difference(F.log_det(), *pair) for pair in [(1, 0), (True, False)])
    np.testing.assert_array_equal(draws_of(trace, by_number), draws_of(trace, by_name))


def test_new_rows_in_a_list_go_by_their_names():
    trace, row = sampled(bc.lda_model(X, y)), X.iloc[0]
    listed, plain = (F.discriminant(z, ("u", "w")) for z in ([row[::-1]], [row.tolist()]))
    np.testing.assert_array_equal(draws_of(trace, listed), draws_of(trace, plain))


def test_a_labelled_covariance_names_its_moments():
    assert list(bc.Moments.from_covariance(xr.DataArray(X.cov()), 150).columns) == list("abc")


@pytest.mark.parametrize(("p", "classes"), [(3, 2), (3, 3), (2, 3)])
def test_each_class_gets_its_own_truth(p, classes):
    trace = sampled(bc.qda_model(*class_table((40, 50, 60)[:classes], p)))
    truths = [(k + 1) * ar(p) for k in range(classes)]
    labelled = xr.DataArray(truths, {"group": list("uvw")[:classes]}, ["group", "i", "j"])
    for truth in (tuple(truths), labelled[::-1], (truths, np.eye(classes, p))):
        found = bc.summary(trace, F.covariance(0, 0), truth=truth)["truth"]
        assert found.tolist() == list(range(1, classes + 1))


def test_two_covariances_that_could_be_means_are_refused():
    with pytest.raises(ValueError, match="two covariances, or a covariance and the means"):
        bc.summary(sampled(bc.qda_model(*class_table(p=2))), F.log_det(), truth=(ar(2), ar(2)))


@pytest.mark.parametrize("means", [[1, 2, 3], {0: 1, 1: 2, 2: 3}])
def test_a_study_does_not_take_one_mean_for_many_classes(means):
    with pytest.raises(ValueError, match="a row for each class"):
        bc.coverage(F.log_det(), covariance=np.eye(3), means=means, n=10)


def test_wrapped_draws_go_by_their_names():
    posterior = fit(X, draws=20)["posterior"]
    precision, mu = posterior["precision"][0], posterior["mu"][0]
    frames = [draw.to_pandas().iloc[::-1, ::-1] for draw in precision]
    for means in (mu.to_pandas().iloc[:, ::-1], [draw.to_pandas()[::-1] for draw in mu]):
        wrapped = bc.from_draws(X, frames, mean=means)["posterior"]
        np.testing.assert_allclose(wrapped["precision"][0], precision, rtol=1e-12)
        np.testing.assert_array_equal(wrapped["mu"][0], mu)


def test_draws_whose_labels_could_be_positions_are_refused():
    numbered = pd.DataFrame(X.to_numpy())
    with pytest.raises(ValueError, match="could be positions"):
        bc.from_draws(numbered[[2, 0, 1]], fit(numbered, draws=20)["posterior"]["precision"])


def test_a_graph_is_as_it_was_given_each_time_it_is_used():
    growing = nx.path_graph("abc")
    priors = [bc.GWishart(graph=zip("ab", "bc", strict=True)), bc.GWishart(graph=growing)]
    growing.add_edge("a", "c")
    for prior in priors * 2:
        assert bc.describe(bc.covariance_model(X, prior)).edges == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    "make",
    [
        lambda values: bc.Wishart(scale=values),
        lambda values: bc.NormalWishart(loc=values),
        lambda values: bc.GWishart(1, scale=values),
        lambda values: bc.LKJ(sd=values),
        lambda values: bc.TruncatedGaussian(units=values),
    ],
)
def test_a_prior_keeps_the_values_it_was_given(make):
    prior = make(values := np.ones(3))
    values *= 2
    found, expected = (bc.covariance_model(X, one) for one in (prior, make(np.ones(3))))
    assert bc.describe(found) == bc.describe(expected)


@pytest.mark.parametrize(
    "make",
    [F.quadratic_form, F.discriminant, lambda values: F.mutual_information(3, values)],
)
def test_a_functional_keeps_the_values_it_was_given(make):
    p = 3 if isinstance(make, type) else 5
    trace, functional = sampled(bc.lda_model(*class_table(p=p))), make(values := [0, 1, 2])
    values[0] = 4
    np.testing.assert_array_equal(draws_of(trace, functional), draws_of(trace, make([0, 1, 2])))
