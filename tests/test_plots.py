import html

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ar, class_table, fit, table

import bayescov as bc
from bayescov import functionals as F


def curve(collection, panel, label):
    return collection.viz["curves"][panel].sel(curve=label).item().get_xydata().T


@pytest.fixture(scope="module")
def trace():
    return fit(table(300))


def test_curves_are_the_posterior_and_its_normal(trace):
    row = bc.summary(trace, F.log_det()).iloc[0]
    normal = stats.norm(row["bvm_center"], row["bvm_sd"])
    draws = bc.derive(trace, F.log_det())["posterior"]["log_det"].values
    kde, ecdf, qq = (bc.plot_bvm(trace, F.log_det(), kind) for kind in ("kde", "ecdf", "qq"))
    x, y = curve(kde, "log_det", "normal approximation")
    np.testing.assert_allclose(y, normal.pdf(x))
    x, y = curve(kde, "log_det", "posterior")
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01)
    assert np.trapezoid(x * y, x) == pytest.approx(draws.mean(), abs=0.01)
    x, y = curve(ecdf, "log_det", "posterior")
    assert abs(y - normal.cdf(x)).max() == pytest.approx(row["ks"], abs=0.005)
    x, y = curve(qq, "log_det", "posterior")
    np.testing.assert_allclose(y, np.quantile(draws, stats.norm.cdf(x)))


@pytest.mark.parametrize("kind", ["kde", "ecdf", "qq"])
@pytest.mark.parametrize("backend", ["matplotlib", "plotly"])
def test_several_priors_share_a_figure(trace, backend, kind):
    traces = {"Jeffreys": trace, "Wishart": fit(table(300), bc.Wishart())}
    wanted = [F.log_det(), F.correlation()]
    collection = bc.plot_bvm(traces, wanted, kind, truth=ar(3), backend=backend)
    assert len(collection.viz["plot"].data_vars) == 4
    labels = collection.data["curve"].values.tolist()
    assert labels[:3] == ["Jeffreys", "Wishart", "normal approximation"]
    assert "truth" in labels


def test_fits_of_different_data_get_their_own_normals(trace):
    collection = bc.plot_bvm({"a": trace, "b": fit(table(50))}, F.log_det())
    assert "normal approximation, b" in collection.data["curve"]


def test_an_undefined_normal_leaves_the_posterior():
    collection = bc.plot_bvm(fit(table(5, 8)), F.log_det())
    assert np.isfinite(curve(collection, "log_det", "posterior")).all()
    assert "undefined" in collection.viz["plot"]["log_det"].item().get_title()


def test_too_many_pairs_show_the_worst_and_say_so():
    trace = fit(table(40, 12))
    collection = bc.plot_bvm(trace, F.correlation())
    worst = bc.summary(trace, F.correlation())["ks"].nlargest(12).index
    assert list(collection.viz["plot"].data_vars) == list(worst)
    assert "12 of 66" in collection.viz["figure"].item().get_suptitle()


def test_users_text_stays_text(tmp_path):
    names = [r"cost $\frac", "price $/kg", "<b>x</b>"]
    trace = fit(table().set_axis(names, axis=1))
    bc.plot_bvm({"$^$": trace}, F.correlation()).savefig(
        tmp_path / "a.png"
    )  # invalid as mathematics
    figure = bc.plot_bvm(trace, F.correlation(), backend="plotly").viz["figure"].item()
    titles = " ".join(annotation.text for annotation in figure.layout.annotations)
    assert "&lt;b&gt;x" in titles
    assert "$" not in titles
    assert "<b>" not in bc.summary(trace, F.correlation())._repr_html_()


def test_matrix_shows_means_and_marks_pairs_that_exclude_zero(trace):
    rows = bc.summary(trace, F.partial_correlation(), ci_prob=0.95)
    axes = bc.plot_matrix(trace, F.partial_correlation(), ci_prob=0.95).viz["plot"]
    axes = axes["partial_correlation"].item()
    np.testing.assert_allclose(axes.images[0].get_array()[np.triu_indices(3, 1)], rows["mean"])
    marked = {tuple(point) for point in axes.collections[0].get_offsets().round().tolist()}
    assert list(rows["eti95_lb"] > 0) == [True, False, True]
    assert marked == {(0, 1), (1, 0), (1, 2), (2, 1)}
    with pytest.raises(ValueError, match="needs all pairs"):
        bc.plot_matrix(trace, F.correlation(0, 1))


@pytest.mark.parametrize("backend", ["matplotlib", "plotly"])
def test_matrix_has_a_panel_a_class(backend):
    trace = bc.sample(bc.qda_model(*class_table()), random_seed=1)
    panels = bc.plot_matrix(trace, F.covariance(), backend=backend).viz["plot"]
    assert list(panels.data_vars) == ["covariance[u]", "covariance[v]"]
    gap = bc.plot_matrix(trace, F.difference(F.correlation(), "u", "v"), backend=backend)
    assert len(gap.viz["plot"].data_vars) == 1


def test_a_notebooks_table_leads_with_the_verdict_and_lists_the_reasons_below():
    rows = bc.summary(fit(table(30, 8)), {"<i>$a$": F.log_det(), "b": F.eigenvalue(8)})
    grid, notes = rows._repr_html_().split("</table>")
    assert grid.index("verdict") < grid.index("mean")
    assert "reason" not in grid
    assert all(html.escape(reason) in notes for reason in rows["reason"])
    assert "&lt;i&gt;$a$" in notes
    assert list(rows.columns[-2:]) == ["verdict", "reason"]
    for view in (rows[["reason"]], rows.T, rows.isna(), pd.concat([rows, rows], axis=1)):
        assert "reason" in view._repr_html_()
        assert "reason" in repr(view)
