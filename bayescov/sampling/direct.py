"""Running a direct sampler into a trace, thinned until it converges."""

from collections import deque
from dataclasses import replace
from functools import partial, reduce
from math import ceil
from operator import add

import numpy as np
import xarray as xr

from bayescov.data.gaussians import fixed_means
from bayescov.data.trace import write_trace
from bayescov.functionals.base import Functional
from bayescov.functionals.digest import Digest
from bayescov.functionals.store import FunctionalStore
from bayescov.numerics.convergence import mixes_poorly
from bayescov.numerics.projected import ProjectedWishart
from bayescov.sampling.checks import watched_ess_and_r_hat
from bayescov.sampling.sampler import Sampler
from bayescov.sampling.store import MatrixStore

LEAST_JUDGED = 1000  # draws; a shorter run cannot be expected to converge, or to show why not
DRAWS_PER_EFFECTIVE = 2.5  # what thinning aims at
MOST_THINNING, MOST_WORK = 100, 24 * 300**3  # the work of a kept draw, in thinning times p³


def sample_directly(
    sampler: Sampler,
    shape: tuple[int, int],
    rng: np.random.Generator,
    wanted: dict[str, Functional] | None,
    progressbar: bool,
) -> xr.DataTree:
    """A trace of the ``wanted`` functionals, or of whole matrices.

    A run that mixes poorly is repeated, with as much thinning as its autocorrelation calls for.
    """
    title = "Sampling"
    while True:
        trace = _trace(sampler, shape, rng, wanted, progressbar, title)
        if (thin := _enough_thinning(sampler, trace, shape[0] * shape[1])) <= sampler.thin:
            return trace
        del trace  # or two would be in memory at once
        sampler, title = replace(sampler, thin=thin), f"Sampling again, keeping 1 draw in {thin}"


def _enough_thinning(sampler: Sampler, trace: xr.DataTree, draws: int) -> int:
    if sampler.independent or draws < LEAST_JUDGED:
        return sampler.thin
    ess, r_hat = watched_ess_and_r_hat(trace)
    poor = mixes_poorly(ess, r_hat, independent=False) & np.isfinite(ess)
    if not poor.any():
        return sampler.thin
    sample, p = sampler.problem.sample, sampler.problem.sample.scatter.p
    work = p**2 * (p * len(sampler.laws) + sum(len(own.rows) for own in sample.gaps or ()))
    needed = ceil(sampler.thin * draws / ess[poor].min() / DRAWS_PER_EFFECTIVE)
    return min(needed, MOST_THINNING, MOST_WORK // work)


def _trace(
    sampler: Sampler,
    shape: tuple[int, int],
    rng: np.random.Generator,
    wanted: dict[str, Functional] | None,
    progressbar: bool,
    title: str,
) -> xr.DataTree:
    problem, laws, (chains, draws) = sampler.problem, sampler.laws, shape
    layout, record = problem.sample.layout, problem.record
    run = partial(sampler.run, shape, rng, progressbar=progressbar, title=title)
    if wanted is None:
        whole = MatrixStore(layout, chains * draws, problem.mean.free)
        deque(run(whole.put), maxlen=0)
        groups = whole.groups(chains)
    else:
        store = FunctionalStore(wanted, layout, record.box, chains * draws)
        if projected := [law for law in laws if isinstance(law, ProjectedWishart)]:
            deque(run(store.keep), maxlen=0)
            means = np.array([law.whole.mean for law in projected])
            total = Digest(1, means, fixed_means(layout), np.empty((0, len(laws), 2)))
        else:
            total = reduce(add, run(store.put))
        groups = store.groups(total, chains)
    trace = write_trace(problem.sample, record, **groups)
    trace.attrs |= {
        "sampler": sampler.name,
        "independent_draws": int(sampler.independent),
        "thinning": sampler.thin,
    }
    return trace
