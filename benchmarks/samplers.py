"""From a table to draws of functionals, beside NUTS and SciPy.

Usage: python benchmarks/samplers.py [SECTION ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pymc as pm
from scipy import stats
from timing import (
    ar_rows,
    compare_rates,
    in_new_process,
    least_ess,
    pymc_sample,
    run_sections,
    timed,
)

import bayescov as bc
from bayescov import functionals as F

WANTED = [F.covariance(0, 1), F.log_det(), F.eigenvalue(1)]


def ours(model, wanted=WANTED, **options):
    return values(bc.sample(model, random_seed=1, progressbar=False, **options), wanted)


def values(trace, wanted):
    return list(bc.derive(trace, wanted)["posterior"].data_vars.values())


def by_hand(precision):
    covariance = np.linalg.inv(precision)
    log_det, spectrum = np.linalg.slogdet(covariance)[1], np.linalg.eigvalsh(covariance)
    return covariance[..., 0, 1], log_det, spectrum[..., -1]


def paper_model(X):
    return bc.covariance_model(X, bc.Wishart(scale=1), mean=0)


def plain_pymc(X, draws):
    p = X.shape[1]
    with pm.Model() as model:
        omega = pm.Wishart("omega", nu=p + 2, V=np.eye(p))
        pm.MvNormal("x", np.zeros(p), tau=omega, observed=X)
    return by_hand(pymc_sample(model, draws)["posterior"]["omega"].values)


def against_nuts(title, build, wanted=WANTED):
    """Beside pm.sample on the same model, and beside our own NUTS route, which compiles once."""
    compare_rates(
        title,
        lambda: ours(build(), wanted),
        pm_sample=lambda draws: values(pymc_sample(build(), draws), wanted),
        our_nuts=lambda draws: ours(build(), wanted, method="nuts"),
    )


def plain_scipy(X, draws):
    n, p = X.shape
    posterior = stats.wishart(n + p + 2, np.linalg.inv(np.eye(p) + X.T @ X))
    return by_hand(posterior.rvs(draws, random_state=np.random.default_rng(1)))


def nuts():
    for p in (10, 30):
        X = ar_rows(1000, p)
        compare_rates(
            f"Wishart, p = {p}",
            lambda: ours(paper_model(X)),
            pm_sample=lambda draws: plain_pymc(X, draws),
        )


def scipy():
    for p, draws in ((10, 4000), (47, 4000), (100, 4000), (300, 1000)):
        X = ar_rows(1000, p)
        whole, _ = timed(lambda: ours(paper_model(X), draws=draws // 4), 5)
        only, _ = timed(lambda: ours(paper_model(X), draws=draws // 4, functionals=WANTED), 5)
        peer, _ = timed(lambda: plain_scipy(X, draws), 5)
        print(
            f"p = {p}, {draws} draws: {whole:.3f} s against {peer:.3f}: {peer / whole:.1f} times; "
            f"with functionals=, {peer / only:.1f} times"
        )


def gaussian():
    for p in (10, 30):
        X, prior = ar_rows(1000, p), bc.TruncatedGaussian(bound=10)
        against_nuts(f"Truncated Gaussian, p = {p}", lambda: bc.covariance_model(X, prior, mean=0))


def lkj():
    for p in (10, 30):
        X = ar_rows(1000, p)
        against_nuts(f"LKJ, p = {p}", lambda: bc.covariance_model(X, bc.LKJ(), mean=0))


def discriminant():
    X = np.concatenate([ar_rows(1000, 10), ar_rows(1000, 10, seed=1) + 0.5])
    y, wanted = np.repeat([0, 1], 1000), [F.discriminant(X[:5]), *WANTED]
    priors = bc.TruncatedGaussian(bound=10), bc.NormalMean()
    against_nuts("Theorem 4.2's model", lambda: bc.lda_model(X, y, *priors), wanted)


def plain_lkj(X, draws):
    p = X.shape[1]
    with pm.Model() as model:
        factor, _, _ = pm.LKJCholeskyCov("packed", n=p, eta=2, sd_dist=pm.Exponential.dist(1))
        pm.MvNormal("x", pm.Normal("mu", 0, 10, shape=p), chol=factor, observed=X)
    packed = pymc_sample(model, draws, var_names=["packed"])["posterior"]["packed"].values
    factor = np.zeros((*packed.shape[:2], p, p))
    factor[..., *np.tril_indices(p)] = packed
    return factor @ factor.mT


def everything(covariance):
    """Every entry of Σ and Ω, and the log-determinant."""
    lower, precision = np.tril_indices(covariance.shape[-1]), np.linalg.inv(covariance)
    return covariance[..., *lower], precision[..., *lower], np.linalg.slogdet(covariance)[1]


def default_against_nuts():
    """The least ESS is over `everything`, which neither side's time includes."""
    quiet = {"random_seed": 1, "progressbar": False}
    for n in (75, 1000):
        X = ar_rows(n, 30)
        seconds, trace = timed(lambda: bc.sample(bc.covariance_model(X), **quiet), 5)
        precision = trace["posterior"]["precision"].values
        rate = least_ess(*everything(np.linalg.inv(precision))) / seconds
        peer_seconds, draws = timed(lambda: plain_lkj(X, 1000), 1, lambda: plain_lkj(X, 10))
        peer = least_ess(*everything(draws)) / peer_seconds
        print(
            f"n = {n}: {rate:,.0f} ESS/s ({seconds:.2f} s) against LKJCholeskyCov's {peer:,.0f} "
            f"({peer_seconds:.1f} s): {rate / peer:.0f} times",
            flush=True,
        )


def default_fit(X, seed, whole):
    options = {"functionals": None if whole else WANTED, "progressbar": False}
    trace = bc.sample(bc.covariance_model(X), random_seed=seed, **options)
    return bc.summary(trace, WANTED), trace.attrs["thinning"]


def report_default(title, X, seed, whole=False):
    seconds, (rows, thinning) = timed(lambda: default_fit(X, seed, whole), 1, warm_up=False)
    unconverged = (rows["verdict"] == "unconverged").sum()
    print(
        f"{title}, {'whole matrices' if whole else 'functionals='}: {seconds:.1f} s, thinning "
        f"{thinning}, least ESS {rows['ess_bulk'].min():.0f}, {unconverged} unconverged",
        flush=True,
    )


def default_against_scipy():
    """From a table to a summary of 4,000 draws. SciPy's are taken 500 at a time, to save memory."""
    default_fit(ar_rows(20, 5), 0, whole=True)
    for p, tables in ((100, 5), (300, 1)):
        for seed in range(tables):
            X = ar_rows(2 * p, p, seed)
            for whole in (False, True):
                report_default(f"p = {p}, n = 2p", X, seed, whole)
            seconds, _ = timed(lambda: [plain_scipy(X, 500) for _ in range(8)], 1, warm_up=False)
            print(f"  SciPy by hand: {seconds:.1f} s", flush=True)


def default_with_few_rows():
    for p, tables in ((100, 3), (300, 1)):
        for seed in range(tables):
            report_default(f"p = {p}, n = p/2", ar_rows(p // 2, p, seed), seed)


def memory():
    for p, draws in ((100, 4000), (300, 1000)):
        in_new_process(f"""
import psutil, timing, samplers as s
s.bc.covariance_model, s.bc.sample, s.bc.derive
before = psutil.Process().memory_info().rss
s.ours(s.paper_model(s.ar_rows(1000, {p})), draws={draws // 4})
peak = timing.peak_bytes()
print(f"p = {p}: peak memory is {{(peak - before) / (8 * {draws} * {p} ** 2):.2f}} times the draws")
""")


def cold_start():
    """The quickstart up to its summary. Names load on first use, so some imports come later."""
    quickstart = (Path(__file__).parents[1] / "examples/quickstart.py").read_text()
    imports, work = quickstart.split("print(")[0].split("import functionals as F")
    script = f"""{imports}import functionals as F
import time
start = time.perf_counter()
{work}
repr(bc.summary(idata, wanted))
print(f"The summary appears {{time.perf_counter() - start:.2f}} s after the import lines")
"""
    with tempfile.TemporaryDirectory() as empty:
        for caches in ("Empty", "Filled"):
            print(f"{caches} caches:", flush=True)
            in_new_process(script, PYTENSOR_FLAGS=f"base_compiledir={empty}", NUMBA_CACHE_DIR=empty)


if __name__ == "__main__":
    defaults = [default_against_nuts, default_against_scipy, default_with_few_rows, cold_start]
    run_sections([*defaults, nuts, scipy, gaussian, lkj, discriminant, memory], sys.argv[1:])
