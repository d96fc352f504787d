"""The classifiers inside scikit-learn's tools, which encode labels and route groups."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayescov as bc

KINDS = [bc.BayesianLDA, bc.BayesianQDA, bc.SparseDenseLDA, bc.SparseDenseLDACV]
Y, GROUPS = np.arange(72) % 3, np.arange(72) // 12
X = np.random.default_rng(0).standard_normal((72, 4)) + np.eye(3, 4)[Y]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("names", "container"), [(["b", "c", "a"], dict), ([2, 3, 1], pd.Series), ([0, 1, -1], dict)]
)
def test_named_priors_follow_their_classes_when_labels_are_encoded(kind, names, container):
    def calibrated(priors):
        outer = CalibratedClassifierCV(kind(priors=priors), cv=2, ensemble=False)
        return outer.fit(X, np.array(names)[Y]).predict_proba(X)

    with pytest.warns(UserWarning, match=f"0 is {names[2]!r}, 1 is {names[0]!r}"):
        found = calibrated(container(dict(zip(names, [0.1, 0.2, 0.7], strict=True))))
    np.testing.assert_allclose(found, calibrated([0.7, 0.1, 0.2]))


@pytest.mark.parametrize("names", [[2, 0, 1], ["2", "0", "1"], [2.0, 0.0, 1.0]])
def test_priors_that_name_the_codes_need_no_warning(names):
    fitted = bc.BayesianLDA(priors=dict(zip(names, [0.7, 0.1, 0.2], strict=True))).fit(X, Y)
    np.testing.assert_allclose(fitted.priors_, [0.1, 0.2, 0.7])


@pytest.mark.parametrize(
    ("names", "y"),
    [
        ("abc", pd.Series(Y)),
        ("abc", Y + 1),
        ("abcd", Y),
        (["a", 1, 2], Y),
        ([str(k) for k in range(12)], np.arange(72) % 12),
    ],
)
def test_priors_whose_classes_cannot_be_told_are_refused(names, y):
    with pytest.raises(ValueError, match="priors"):
        bc.BayesianLDA(priors=dict.fromkeys(names, 1 / len(names))).fit(X, y)


def test_boolean_masks_are_splits():
    masks = [(np.not_equal(GROUPS, k), np.equal(GROUPS, k)) for k in range(6)]
    indices = [tuple(map(np.flatnonzero, split)) for split in masks]
    lists = [(train.tolist(), test.tolist()) for train, test in masks]
    expected = bc.SparseDenseLDACV(cv=indices).fit(X, Y).predict_proba(X)
    for cv in (masks, lists):
        np.testing.assert_allclose(bc.SparseDenseLDACV(cv=cv).fit(X, Y).predict_proba(X), expected)


@pytest.mark.parametrize(
    "wrap", [lambda one: one, lambda one: make_pipeline(StandardScaler(), one)]
)
@pytest.mark.parametrize("inner", [3, StratifiedKFold(3), GroupKFold(2)], ids=str)
def test_routed_groups_reach_only_a_splitter_that_uses_them(inner, wrap):
    outer, options = GroupKFold(2), {"params": {"groups": GROUPS}, "return_estimator": True}
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(wrap(bc.SparseDenseLDACV(cv=inner)), X, Y, cv=outer, **options)
    for found, (train, _) in zip(results["estimator"], outer.split(X, Y, GROUPS), strict=True):
        groups = GROUPS[train] if isinstance(inner, GroupKFold) else None
        expected = bc.SparseDenseLDACV(cv=inner).fit(X[train], Y[train], groups)
        np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_a_request_for_groups_under_another_name_is_kept():
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = bc.SparseDenseLDACV(cv=GroupKFold(2)).set_fit_request(groups="site")
        results = cross_validate(estimator, X, Y, cv=2, params={"site": GROUPS})
    assert np.isfinite(results["test_score"]).all()
