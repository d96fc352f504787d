"""What must hold for any table."""

import numpy as np
import pandas as pd
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from support import fit, short_chains

import bayescov as bc
from bayescov import functionals as F

pytestmark = short_chains  # a few draws of the default prior serve most of these

quick = settings(max_examples=15, derandomize=True, database=None, deadline=None)
priors = st.sampled_from([None, bc.Wishart(), bc.NormalWishart(b=0.5)])
tall_priors = priors | st.just(bc.Jeffreys())
UNITLESS = ["bvm_center", "bvm_sd", "conf89_lb", "conf89_ub"]


@st.composite
def tables(draw, spare_rows=8):
    p = draw(st.integers(2, 5))
    n = draw(st.integers(max(2, p + spare_rows), 60))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    letters = st.characters(categories=["L", "N", "P", "S"])
    names = draw(
        st.lists(st.text(letters, min_size=1, max_size=6), min_size=p, max_size=p, unique=True)
    )
    return pd.DataFrame(
        rng.normal(size=(n, p)) @ (np.eye(p) + 0.3 * rng.normal(size=(p, p))), columns=names
    )


def unitless(data, prior, names):
    wanted = [F.correlation(*names[:2]), F.partial_correlation(*names[:2]), F.r_squared(names[0])]
    # R-hat ranks two values that are equally far from the median, so rounding can move it.
    rows = bc.summary(fit(data, prior, draws=50), wanted).drop(columns="r_hat")
    # The default's chain amplifies rounding errors; test_shrinkage.py compares its laws instead.
    return rows if prior else rows[UNITLESS]


@quick
@given(tables(), tall_priors, st.randoms(use_true_random=False))
def test_row_and_column_order_do_not_matter(data, prior, random):
    names = list(data)
    expected = unitless(data, prior, names)
    by_rows = data.iloc[random.sample(range(len(data)), len(data))]
    pd.testing.assert_frame_equal(unitless(by_rows, prior, names), expected)
    by_columns = unitless(data[random.sample(names, len(names))], prior, names)
    pd.testing.assert_frame_equal(by_columns[UNITLESS], expected[UNITLESS])


@quick
@given(tables(), tall_priors, st.data())
def test_units_and_origin_do_not_matter(data, prior, more):
    def each(low, high):
        return np.array([more.draw(st.floats(low, high)) for _ in data])

    moved = (data + each(-1e5, 1e5)) * 10 ** each(-12, 12)
    pd.testing.assert_frame_equal(
        *(unitless(d, prior, list(data)) for d in (data, moved)), rtol=1e-4
    )


@quick
@given(tables(spare_rows=-3), priors)
def test_draws_are_symmetric_and_positive_definite(data, prior):
    draws = fit(data, prior, draws=20)["posterior"]["precision"].values
    np.testing.assert_array_equal(draws, draws.mT)
    assert np.linalg.eigvalsh(draws).min() > 0


@quick
@given(tables(), st.data())
def test_moments_merge_in_any_grouping(data, more):
    i, j = sorted(more.draw(st.sets(st.integers(1, len(data) - 1), min_size=2, max_size=2)))
    a, b, c = map(bc.Moments.from_data, (data[:i], data[i:j], data[j:]))
    for total in ((a + b) + c, c + (a + b), a + (c + b)):
        np.testing.assert_allclose(total.scatter, (len(data) - 1) * data.cov(), atol=1e-10)
        np.testing.assert_allclose(total.mean, data.mean(), atol=1e-12)


@quick
@given(tables(), priors)
def test_traces_survive_netcdf(data, prior):
    trace = fit(data, prior, draws=10)
    for kept in (trace, bc.derive(trace, [F.correlation(*data.columns[:2]), F.covariance()])):
        assert xr.load_datatree(kept.to_netcdf(engine="h5netcdf")).identical(kept)
