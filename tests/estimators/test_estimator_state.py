"""What an estimator remembers of a fit: its columns, and nothing of a fit that failed."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import bayescov as bc

CLASSIFIERS = [bc.BayesianLDA, bc.BayesianQDA, bc.SparseDenseLDA, bc.SparseDenseLDACV]
EVERY = pytest.mark.parametrize("kind", [*CLASSIFIERS, bc.BayesianCovariance])
Y = np.arange(40) % 2
X = np.random.default_rng(0).standard_normal((40, 3)) * [1, 2, 3] + Y[:, None]


def outputs(estimator, rows):
    names = ["predict_proba", "predict_proba_interval", "transform", "mahalanobis"]
    found = [getattr(estimator, name)(rows) for name in names if hasattr(estimator, name)]
    return np.concatenate(found, axis=None)


@EVERY
def test_after_an_array_a_frame_without_string_names_is_read_by_position(kind):
    fitted = kind().fit(X, Y)
    labels = [[2, 0, 1], [10, 20, 30], [1, 1, 0], [0.5, 2.0, 1.0], [(1, 2), (1, 1), (0, 0)]]
    frames = [pd.DataFrame(X, columns=columns) for columns in labels]
    for frame in [*frames, xr.DataArray(frames[0])]:
        np.testing.assert_allclose(outputs(fitted, frame), outputs(fitted, X))
    with pytest.raises(ValueError, match="X has 2 features"):
        outputs(fitted, frames[0][[0, 1]])


@EVERY
def test_after_a_frame_integer_names_are_aligned(kind):
    frame = pd.DataFrame(X, columns=[2, 0, 1])
    fitted = kind().fit(frame, Y)
    np.testing.assert_allclose(outputs(fitted, frame[[0, 1, 2]]), outputs(fitted, X))


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_refused_fit_changes_nothing(kind):
    fitted, fresh = kind().fit(pd.DataFrame(X, columns=list("abc")), Y), kind()
    before = pickle.dumps(fitted)
    for estimator in (fitted, fresh):
        with pytest.raises(ValueError, match="constant"):
            estimator.fit(np.ones((30, 5)), np.arange(30) % 3 + 7)
    assert pickle.dumps(fitted) == before
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@EVERY
def test_an_interrupted_fit_changes_nothing(kind):
    class Interrupted(kind):
        interrupts = False

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if self.interrupts and name in ("means_", "directions_", "covariance_"):
                raise KeyboardInterrupt

    fitted = Interrupted().fit(X, Y)
    fitted.interrupts = True
    before = vars(fitted).copy()
    with pytest.raises(KeyboardInterrupt):
        fitted.fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), Y + 5)
    assert vars(fitted).keys() == before.keys()
    assert all(vars(fitted)[name] is value for name, value in before.items())


def test_a_warning_from_fit_names_the_callers_file():
    wide = np.random.default_rng(0).standard_normal((40, 80))
    with pytest.warns(ConvergenceWarning) as caught:
        bc.SparseDenseLDA(max_iter=1).fit(wide, Y)
    assert caught[0].filename == __file__
