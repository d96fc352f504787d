import html
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats
from support import ar, class_table, fit, short_chains, simulate, table

import bayescov as bc
from bayescov import functionals as F
from bayescov.diagnostics.plots.figures import plain

pytestmark = short_chains  # a few draws of the default prior serve most of these


def curve(collection, panel, label):
    return collection.viz["curves"][panel].sel(curve=label).item().get_xydata().T


def marks(axes, marker):
    lines = [line for line in axes.lines if line.get_marker() == marker]
    return {tuple(point) for line in lines for point in line.get_xydata().round().tolist()}


def drawn(collection):
    """The first panel, laid out as it would be saved."""
    figure = collection.get_viz("figure")
    figure.draw_without_rendering()
    return figure.axes[0]


def overlap(artists):
    boxes = [artist.get_window_extent() for artist in artists]
    return any(a.overlaps(b) for a, b in combinations(boxes, 2))


def questions(p):
    names = [
        f"How satisfied were you with the service of branch {i} over the last year, all told?"
        for i in range(p)
    ]
    return pd.DataFrame(simulate(90, ar(p)), columns=names)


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
    assert "<b>x" not in bc.summary(trace, F.correlation())._repr_html_()


def test_matrix_shows_means_and_marks_pairs_that_exclude_zero(trace):
    rows = bc.summary(trace, F.partial_correlation(), ci_prob=0.95)
    axes = bc.plot_matrix(trace, F.partial_correlation(), ci_prob=0.95).viz["plot"]
    axes = axes["partial_correlation"].item()
    np.testing.assert_allclose(axes.images[0].get_array()[np.triu_indices(3, 1)], rows["mean"])
    marked = marks(axes, "o")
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


def test_a_fit_is_known_by_its_marker_in_the_panel_and_in_the_legend(trace):
    fits = dict.fromkeys("abcdefgh", trace)
    axes = drawn(bc.plot_bvm(fits, F.log_det()))
    shapes = [line.get_marker() for line in axes.lines]
    assert len(set(shapes[:8])) == 8
    assert [line.get_marker() for line in axes.figure.legends[0].legend_handles] == shapes
    traces = bc.plot_bvm(fits, F.log_det(), backend="plotly").get_viz("figure").data
    assert (
        len({(one.marker.symbol, one.line.color) for one in traces if "markers" in one.mode}) == 8
    )


def test_long_names_leave_the_overlay_its_size(trace):
    data = questions(3)
    long = fit(data)
    usual = drawn(bc.plot_bvm(trace, F.correlation())).bbox.size
    for fits in (long, dict.fromkeys(data, long)):
        np.testing.assert_allclose(drawn(bc.plot_bvm(fits, F.correlation())).bbox.size, usual, 0.25)
    layout = bc.plot_bvm(long, F.correlation(), backend="plotly").get_viz("figure").layout
    lines = max(title.text.count("<br>") + 1 for title in layout.annotations)
    assert layout.margin.t > 16 * lines > 100  # plotly's own margin is 100


@pytest.mark.parametrize("name", ["curve", "point", "plot_axis"])
def test_a_functional_may_have_any_name(trace, name):
    assert drawn(bc.plot_bvm(trace, {name: F.log_det()})).get_title().startswith(f"{name}\n")


def test_matrix_marks_show_the_sign_and_the_title_the_exact_level():
    trace = fit(table(300) * [1, 1, -1])
    collection = bc.plot_matrix(trace, F.partial_correlation(), ci_prob=0.995)
    assert marks(drawn(collection), "o") == {(0, 1), (1, 0)}
    assert marks(drawn(collection), "_") == {(1, 2), (2, 1)}
    assert "99.5%" in collection.get_viz("figure").get_suptitle()


@pytest.mark.parametrize("p", [3, 14, 60])
def test_matrix_keeps_long_names_whole_and_apart(p):
    data = questions(p)
    trace = fit(data, draws=50)
    axes = drawn(bc.plot_matrix(trace, F.correlation()))
    assert not overlap(axes.get_xticklabels())
    assert not overlap(axes.get_yticklabels())
    assert axes.get_yticklabels()[0].get_text().split() == data.columns[0].split()
    bc.plot_matrix(trace, F.correlation(), backend="plotly")


@pytest.mark.parametrize("unit", [1e-6, 30, 1e6])
def test_matrix_numbers_fit_their_cells_in_any_unit(unit):
    trace = fit(table(60, 12) * unit, draws=50)
    axes = drawn(bc.plot_matrix(trace, F.covariance()))
    numbers = [text.get_text() for text in axes.texts]
    assert max(text.get_window_extent().width for text in axes.texts) < axes.bbox.width / 12
    np.testing.assert_allclose(np.array(numbers, float), axes.images[0].get_array().ravel(), 0.05)
    figure = bc.plot_matrix(trace, F.covariance(), backend="plotly").get_viz("figure")
    assert list(figure.data[-1].text) == numbers


def test_names_borrow_characters_from_another_font():
    # Of matplotlib's own fonts only STIX has this kana. A missing glyph warns, which fails a test.
    X, y = class_table()
    X = X.add_prefix("の")
    trace = fit(X)
    drawn(bc.plot_bvm({"の": trace}, F.correlation()))
    assert "のa" in drawn(bc.plot_matrix(trace, F.correlation())).get_xticklabels()[0].get_text()
    axes = bc.plot_direction(bc.SparseDenseLDA(0.01, 100).fit(X, "の" + y))
    axes.figure.draw_without_rendering()
    assert axes.texts


def test_a_directions_long_title_stays_clear_of_the_legend():
    X = questions(2)
    axes = bc.plot_direction(bc.SparseDenseLDACV().fit(X, X.columns.repeat(45)))
    axes.figure.draw_without_rendering()
    (title,) = [text for text in axes.findobj(Text) if "against" in text.get_text()]
    assert not overlap([title, axes.get_legend()])


def test_the_surfaces_scale_has_legible_ticks():
    X, y = class_table(p=1)
    figure = bc.plot_cv_surface(bc.SparseDenseLDACV().fit(X, y)).figure
    figure.draw_without_rendering()
    low, high = figure.axes[1].get_ylim()
    ticks = [
        one for one in figure.axes[1].get_yticklabels() if low <= one.get_position()[1] <= high
    ]
    assert len(ticks) > 1
    assert not overlap(ticks)


def test_bokeh_finds_no_mathematics_in_a_name():
    name = r"$$$a$$ \(b\) \[c\]"
    shown = plain(name, "bokeh")
    assert not any(opening in shown for opening in ("$$", r"\(", r"\["))
    assert shown.replace("\u200b", "") == name


def test_the_overlays_long_numbers_stay_apart():
    for n in (40, 60, 200, 1000):
        axes = drawn(bc.plot_bvm(fit(table(n) / 1e9, draws=200), F.log_det()))
        assert not overlap(axes.get_xticklabels())
