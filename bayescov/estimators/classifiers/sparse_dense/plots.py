"""Figures of a fitted sparse-and-dense LDA."""

import textwrap

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from bayescov.diagnostics.plots.fonts import add_fallback_fonts
from bayescov.estimators.classifiers.sparse_dense.base import SparseDenseBase
from bayescov.estimators.classifiers.sparse_dense.search import SparseDenseLDACV
from bayescov.numerics import Array, ArrayLike
from bayescov.tables.labels import Labels


def plot_direction(
    estimator: SparseDenseBase, direction: ArrayLike = None, labels: int = 6, ax: Axes | None = None
) -> Axes:
    """Plot the sparse and dense parts of one direction, on the scale of the penalties.

    Parameters
    ----------
    estimator : SparseDenseLDA or SparseDenseLDACV
    direction : class label, optional
        One of ``direction_classes_``; by default the last.
    labels : int
        How many of the largest sparse coefficients to name.
    ax : matplotlib Axes, optional
    """
    _require_fitted(estimator, SparseDenseBase, "SparseDenseLDA or SparseDenseLDACV")
    classes = Labels.of(estimator.direction_classes_.tolist(), "direction")
    k = len(classes) - 1 if direction is None else classes.index(direction)
    unit = 1 / np.where(estimator._gain > 0, estimator._gain, 1)
    sparse, dense = estimator.sparse_coef_[k] * unit, estimator.dense_coef_[k] * unit
    ax = ax or plt.subplots(figsize=(9, 3.8), layout="constrained")[1]

    used = np.flatnonzero(sparse)
    ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
    size = 4 if len(dense) < 100 else 1.5
    ax.plot(dense, "o", markersize=size, color="C0", label="dense, β")
    ax.vlines(used, 0, sparse[used], color="C1", linewidth=1)
    ax.plot(used, sparse[used], "D", markersize=4, color="C1", label=f"sparse, δ ({len(used)})")
    ax.margins(x=0.02, y=0.12)
    largest = used[np.argsort(-abs(sparse[used]))[:labels]]
    _name_points(ax, largest, sparse[largest], [estimator._columns.names[j] for j in largest])

    reference = "the mean of all rows" if estimator.baseline is None else estimator.baseline
    title = textwrap.fill(f"{classes.names[k]} against {reference}", 50)  # clear of the legend
    ax.set_title(title, loc="left", parse_math=False)
    add_fallback_fonts(ax)
    ax.set_xlabel("column position")
    ax.set_ylabel("coefficient" + " per standard deviation" * bool(estimator.standardize))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
    return ax


def _name_points(ax: Axes, xs: ArrayLike, ys: Array, names: list[int | str]) -> None:
    """Label points in turn, towards the middle, and skip a label that would cover another."""
    boxes: list[ArrayLike] = []
    ax.autoscale_view()
    for x, y, name in zip(xs, ys, names, strict=True):
        left = x < np.mean(ax.get_xlim())
        text = ax.annotate(
            textwrap.fill(str(name), 50),
            (x, y),
            xytext=(5 if left else -5, 0),
            textcoords="offset points",
            ha="left" if left else "right",
            va="center",
            fontsize="small",
            parse_math=False,
        )
        add_fallback_fonts(text)
        if text.get_window_extent().count_overlaps(boxes):
            text.remove()
        else:
            boxes.append(text.get_window_extent())


def plot_cv_surface(estimator: SparseDenseLDACV, ax: Axes | None = None) -> Axes:
    """Plot the mean held-out score of each pair of penalties, and the pairs that the fit uses.

    Parameters
    ----------
    estimator : SparseDenseLDACV
    ax : matplotlib Axes, optional
    """
    _require_fitted(estimator, SparseDenseLDACV, "SparseDenseLDACV")
    results = estimator.cv_results_
    fractions, row = np.unique(results["lambda1_fraction"], return_inverse=True)
    multiples, column = np.unique(results["lambda2_multiple"], return_inverse=True)
    surface = np.empty((len(fractions), len(multiples)))
    surface[row, column] = results["mean_test_score"]
    ax = ax or plt.subplots(figsize=(6.5, 4.6), layout="constrained")[1]

    # The power spends most of the colours on the good scores, where the choice is made.
    image = ax.imshow(surface, origin="lower", aspect="auto", norm=PowerNorm(2))
    name = estimator.scoring or "negative Brier score"
    bar = ax.figure.colorbar(image, ax=ax)
    bar.locator = MaxNLocator(5, prune="lower")  # the power crowds the low end
    bar.set_label(f"mean held-out {name if isinstance(name, str) else 'score'}", parse_math=False)
    used, best = results["weight"] > 0, estimator.best_index_
    areas = 250 * results["weight"][used] / results["weight"].max()
    ax.scatter(column[used], row[used], areas, "white", edgecolors="black", label="weight in fit")
    ax.scatter(column[best], row[best], 70, "black", marker="*", label="best")

    ax.set_xticks(range(len(multiples)), [f"{value:.3g}" for value in multiples])
    ax.set_yticks(range(len(fractions)), [f"{value:.3g}" for value in fractions])
    ax.set_xlabel("ridge, over the mean eigenvalue (larger: less dense part)")
    ax.set_ylabel("λ₁, within its valid range (1: no sparse part)")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
    return ax


def _require_fitted(estimator: object, kind: type, name: str) -> None:
    if not isinstance(estimator, kind):
        raise TypeError(f"estimator must be a fitted {name}, not a {type(estimator).__name__}.")
    check_is_fitted(estimator)
