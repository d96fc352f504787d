"""The coverage of each interval, as Markdown tables.

Usage: python benchmarks/intervals.py REPLICATES [SECTION ...]
"""

import sys

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from timing import ar, ar_rows, run_sections

import bayescov as bc
from bayescov import functionals as F

REPLICATES = int(sys.argv[1])


def spiked(p):
    """Eigenvalues 20, 6, 1, ..., 1 and 0.1, along random directions."""
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((p, p))).Q
    return basis * [20, 6, *np.ones(p - 3), 0.1] @ basis.T


def forms(p):
    v, u = np.cos(np.arange(p)), np.ones(p)
    return {
        "σ₀₀": F.covariance(0, 0),
        "σ₀₁": F.covariance(0, 1),
        "ω₀₀": F.precision(0, 0),
        "ω₀₁": F.precision(0, 1),
        "correlation": F.correlation(0, 1),
        "partial correlation": F.partial_correlation(0, 1),
        "v'Σv": F.quadratic_form(v),
        "u'Σv": F.quadratic_form(v, u),
        "v'Ωv": F.quadratic_form(v, of="precision"),
        "u'Ωv": F.quadratic_form(v, u, of="precision"),
        "log det": F.log_det(),
    }


def built_in(p):
    return forms(p) | {
        "entropy": F.entropy(),
        "R²": F.r_squared(1),
        "information, 1 and 1": F.mutual_information(0, 1),
        "information, 3 and 3": F.mutual_information([0, 2, 4], [1, 3, 5]),
    }


def spectral(p):
    return {
        "largest eigenvalue": F.eigenvalue(1),
        "second eigenvalue": F.eigenvalue(2),
        "smallest eigenvalue": F.eigenvalue(p),
        "largest of Ω": F.eigenvalue(1, "precision"),
        "explained by 1": F.explained_variance(1),
        "explained by 2": F.explained_variance(2),
        "explained by p - 1": F.explained_variance(p - 1),
    }


def study(wanted, covariance, p, n=200, draws=1000, replicates=REPLICATES, **options):
    options.setdefault("prior", bc.NormalWishart() if "means" in options else bc.Jeffreys())
    table = bc.coverage(
        wanted, covariance=covariance, n=n, p=p, replicates=replicates, draws=draws,
        random_seed=1, progressbar=False, **options,
    )  # fmt: skip
    return table[~table["functional"].str.contains(r"weights\[(?!0\])")].assign(draws=draws)


def show(title, table):
    """Each cell: confidence coverage (its width over the credible one's); credible coverage."""
    wide = table.pivot_table(
        ["coverage", "width", "defined", "agrees"], ["functional", "p"], "interval", sort=False
    )
    ratio = wide["width", "confidence"] / wide["width", "credible"]
    cells = pd.Series(
        [
            f"{100 * own:.1f} ({width:.2f}); {100 * credible:.0f}"
            + (f" [{share:.0%}]" * (share < 0.99))
            for own, width, credible, share in zip(
                wide["coverage", "confidence"],
                ratio,
                wide["coverage", "credible"],
                wide["defined", "confidence"],
                strict=True,
            )
        ],
        wide.index,
    ).unstack(sort=False)
    print(
        f"\n| {title} | {' | '.join(f'p = {p}' for p in cells)} |\n{'|---' * (cells.shape[1] + 1)}|"
    )
    for name, row in cells.iterrows():
        print(f"| {name} | {' | '.join(row)} |")
    poor = wide["agrees", "credible"][wide["coverage", "credible"] < 0.8]
    if table["draws"].min() >= 1000:
        print(f"\nAgrees in at most {poor.max():.1%} of fits in {len(poor)} poor cells.")


def gaussian():
    for name, covariance in (("AR(0.5)", ar), ("spiked", spiked)):
        show(name, study(built_in, covariance, [10, 50, 100]))


def whole():
    """Functionals of whole matrices. With 100 draws, only the confidence interval is exact."""
    weights = {"weights": F.min_variance_weights()}
    show("AR(0.5)", study(weights, ar, [10, 50, 100], draws=100))
    show("spiked", study(lambda p: weights | spectral(p), spiked, [10, 50, 100], draws=100))


def custom():
    wanted = {
        "tr Ω": F.custom(pt.trace, "precision"),
        "σ₀₀ / σ₁₁": F.custom(lambda sigma: sigma[0, 0] / sigma[1, 1]),
    }
    show("custom, AR(0.5)", study(wanted, ar, [10, 50], draws=100))
    show("custom, spiked", study(wanted, spiked, [10, 50], draws=100))


def means(p):
    return [np.zeros(p), np.ones(p) * 2 / np.sqrt(p)]


def score(p):
    return {"Δ": F.discriminant(np.cos(np.arange(p)))}


def classes():
    def both(p):
        return score(p) | {"difference": F.difference(F.partial_correlation(0, 1), 0, 1)}

    for name, first in (("AR(0.5)", ar), ("spiked", spiked)):
        show(f"LDA, {name}", study(score, first, [10, 50, 100], n=100, means=means, draws=100))
        pair = study(both, lambda p: [first(p), ar(p, -0.3)], [10, 50, 100], means=means, draws=100)
        show(f"QDA, {name}", pair)


def heavy():
    show("t with 8 degrees of freedom", study(forms, ar, 10, n=1000, tail_dof=8))


def emptied(rows, rng):
    """A fifth of all cells, mostly in rows whose first column, always observed, is high."""
    chance = np.where(rows[:, :1] > 0.4, 0.5, 0.076)
    return (rng.random(rows.shape) < chance) & (np.arange(rows.shape[1]) > 0)


def dropped(rows, rng):
    return emptied(rows, rng).any(axis=1)


def incomplete():
    show("incomplete rows dropped", study(forms, ar, 10, n=500, missing=dropped, draws=200))


def verdicts():
    """The other priors' poor cells, and the large sample in which all should agree."""
    for prior in (bc.Wishart(), bc.Wishart(scale=1)):
        show(f"{prior}", study(forms, ar, [10, 50, 100], prior=prior))
    wanted = forms(5) | spectral(5) | {"R²": F.r_squared(1), "weights": F.min_variance_weights()}
    table = study(wanted | {"information": F.mutual_information(0, 1)}, ar, 5, n=20_000, draws=4000)
    print(
        f"\nAt n = 20,000, p = 5, every functional agrees in at least {table['agrees'].min():.1%}."
    )


def whole_verdicts():
    """The poor cells of functionals that need whole matrices, with enough draws for a verdict."""
    shared = {"replicates": REPLICATES // 10, "means": means}
    top = [F.eigenvalue(1), F.explained_variance(2)]
    tables = [
        study(top, spiked, 100, replicates=shared["replicates"]),
        study(F.custom(pt.trace, "precision"), ar, 10, replicates=shared["replicates"]),
        study(score, spiked, 100, n=100, **shared),
        study(score, lambda p: [ar(p), ar(p, -0.3)], [50, 100], **shared),
    ]
    print(
        pd.concat(tables).query("interval == 'credible'")[["p", "functional", "coverage", "agrees"]]
    )


def false_alarms():
    """The verdicts in cells whose credible interval covers well."""

    def verdict(n, p, seed):
        model, wanted = bc.covariance_model(ar_rows(n, p, seed), bc.Jeffreys()), forms(p)
        trace = bc.sample(model, random_seed=seed, functionals=wanted, progressbar=False)
        return bc.summary(trace, wanted)["verdict"]

    for n, p in [(50, 3), (200, 10), (200, 50), (1000, 10)]:
        sound = study(forms, ar, p, n).query("interval == 'credible' and coverage >= 0.92")
        fits = pd.concat([verdict(n, p, seed) for seed in range(REPLICATES // 10)], axis=1)
        fits = fits.loc[sound["functional"]]
        print(
            f"n = {n}, p = {p}, {len(fits)} cells: undercovers in at most "
            f"{(fits == 'undercovers').mean(axis=1).max():.1%} of a cell's fits; "
            f"departs in {(fits == 'departs').mean(axis=None):.0%} of all"
        )


if __name__ == "__main__":
    coverages = [gaussian, whole, custom, classes, heavy, incomplete]
    run_sections([*coverages, verdicts, whole_verdicts, false_alarms], sys.argv[2:])
