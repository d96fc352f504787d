"""From a table to draws of functionals, beside NUTS and SciPy.

Usage: python benchmarks/samplers.py [SECTION ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pymc as pm
from scipy import stats
from timing import ar_rows, compare_rates, in_new_process, pymc_sample, run_sections, timed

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
    for when, loaded in (("its import lines", ""), ("all imports", "bc.sample, bc.summary")):
        with tempfile.TemporaryDirectory() as empty:
            script = f"""{imports}import functionals as F
{loaded}
import time
start = time.perf_counter()
{work}
repr(bc.summary(idata, wanted))
print(f"The summary appears {{time.perf_counter() - start:.2f}} s after {when}")
"""
            in_new_process(script, PYTENSOR_FLAGS=f"base_compiledir={empty}", NUMBA_CACHE_DIR=empty)


if __name__ == "__main__":
    run_sections([nuts, scipy, gaussian, lkj, discriminant, memory, cold_start], sys.argv[1:])
