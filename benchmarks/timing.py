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
