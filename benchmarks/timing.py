"""What the benchmarks share: simulated data, a stopwatch, and effective sample sizes."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from bayescov.numerics.convergence import ess_and_r_hat


def ar(p, rho=0.5):
    return rho ** abs(np.subtract.outer(np.arange(p), np.arange(p)))


def ar_rows(n, p, seed=0):
    return np.random.default_rng(seed).standard_normal((n, p)) @ np.linalg.cholesky(ar(p)).T


def factor_table(n, p, classes=2, seed=0):
    """Gaussian classes whose columns share five factors, as gene expression does."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    means = rng.standard_normal((classes, p)) * np.where(np.arange(p) < 20, 0.6, 0.1)
    shared = rng.standard_normal((n, 5)) @ rng.standard_normal((5, p)) / 2
    return means[y] + shared + rng.standard_normal((n, p)), y


def timed(job, repeats=3, warm_up=True):
    """The least seconds of a job, and its last result. A first, untimed run fills caches."""
    if warm_up:
        (warm_up if callable(warm_up) else job)()
    seconds = []
    for _ in range(repeats):
        result = None  # or two results would be in memory at once
        start = time.perf_counter()
        result = job()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def race(label, ours, peer, budget=0.5):
    """Time two calls in turn, for about ``budget`` seconds or twice, and print the least times."""
    rounds = []
    while len(rounds) < 2 or (np.sum(rounds) < budget and len(rounds) < 15):
        rounds.append([timed(job, 1, warm_up=False)[0] for job in (ours, peer)])
    own, other = 1e3 * np.min(rounds, axis=0)
    print(f"{label:62} {own:8.1f} ms against {other:8.1f}: {other / own:6.2f} times", flush=True)


def least_ess(*draws):
    """The least bulk ESS among (chain, draw, ...) arrays, leaving out constants."""
    series = np.concatenate(
        [np.reshape(one, (*one.shape[:2], -1)) for one in map(np.asarray, draws)], -1
    )
    return np.nanmin(ess_and_r_hat(np.moveaxis(series, -1, 0))[0])


def compare_rates(title, ours, **peers):
    """Print the least ESS a second of jobs, each of which returns its draws."""
    seconds, draws = timed(ours, 5)
    rate = least_ess(*draws) / seconds
    print(f"{title}: {rate:,.0f} ESS/s ({seconds:.3f} s)")
    for name, job in peers.items():
        seconds, draws = timed(lambda: job(1000), 1, warm_up=lambda: job(10))
        peer = least_ess(*draws) / seconds
        print(
            f"  {name}: {peer:,.0f} ESS/s ({seconds:.2f} s): {rate / peer:,.1f} times", flush=True
        )


def pymc_sample(model, draws, **options):
    """PyMC's defaults, but for less tuning in a short run and no convergence checks."""
    import pymc as pm

    options |= {"tune": min(draws, 400), "quiet": True, "compute_convergence_checks": False}
    return pm.sample(draws, chains=4, model=model, random_seed=1, **options)


def in_new_process(script, **environment):
    command = [sys.executable, "-c", script]
    subprocess.run(command, cwd=Path(__file__).parent, env=os.environ | environment, check=True)


def peak_bytes():
    """Of this process, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def run_sections(sections, names):
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    print(f"{os.cpu_count()} cores, {platform.machine()}, BLAS kernel {', '.join(kernels)}")
    for section in sections:
        if not names or section.__name__ in names:
            section()
