"""Running a direct sampler into a trace, thinned until it converges."""

from collections import deque
from functools import partial, reduce
from math import ceil, prod
from operator import add

import numpy as np
import xarray as xr

from bayescov.functionals.base import Functional
from bayescov.functionals.digest import Digest
from bayescov.functionals.storage import FunctionalStore
from bayescov.numerics.convergence import mixes_poorly
from bayescov.sampling.chains import Chains
from bayescov.sampling.checks import Mixing, watched_ess_and_r_hat
from bayescov.sampling.matrix_store import MatrixStore
from bayescov.traces.groups import write_trace

LEAST_JUDGED = 1000  # draws; a shorter run cannot be expected to converge, or to show why not
DRAWS_PER_EFFECTIVE = 2.5  # what thinning aims at


def sample_directly(
    chains: Chains,
    shape: tuple[int, int],
    rng: np.random.Generator,
    wanted: dict[str, Functional] | None,
    progressbar: bool,
) -> tuple[xr.DataTree, Mixing | None]:
    """A trace of the ``wanted`` functionals or of whole matrices, and how a Markov chain mixed.

    A run that mixes poorly is repeated, with as much thinning as its autocorrelation calls for.
    """
    title = "Sampling"
    while True:
        trace = _trace(chains, shape, rng, wanted, progressbar, title)
        mixing = None if chains.independent else watched_ess_and_r_hat(trace)
        again = chains.thinned(_enough_thinning(chains, mixing, prod(shape)))
        if again.thin == chains.thin:
            return trace, mixing
        del trace  # or two would be in memory at once
        chains, title = again, f"Sampling again, keeping 1 draw in {again.thin}"


def _enough_thinning(chains: Chains, mixing: Mixing | None, draws: int) -> int:
    if mixing is None or draws < LEAST_JUDGED:
        return chains.thin
    ess, r_hat = mixing
    poor = mixes_poorly(ess, r_hat, independent=False) & np.isfinite(ess)
    if not poor.any():
        return chains.thin
    return ceil(chains.thin * draws / ess[poor].min() / DRAWS_PER_EFFECTIVE)


def _trace(
    chains: Chains,
    shape: tuple[int, int],
    rng: np.random.Generator,
    wanted: dict[str, Functional] | None,
    progressbar: bool,
    title: str,
) -> xr.DataTree:
    problem, draws = chains.problem, prod(shape)
    layout, record = problem.sample.layout, problem.record
    run = partial(chains.run, shape, rng, progressbar=progressbar, title=title)
    if wanted is None:
        whole = MatrixStore(problem.likelihood, draws, problem.mean.free)
        deque(run(whole.put), maxlen=0)
        groups = whole.groups(shape[0])
    else:
        store = FunctionalStore(wanted, layout, record.box, draws)
        if (means := chains.partial_means) is None:
            total = reduce(add, run(store.put))
        else:
            deque(run(store.keep), maxlen=0)
            total = Digest.of_mean(layout, means)
        groups = store.groups(total, shape[0])
    trace = write_trace(problem.likelihood, record, **groups)
    trace.attrs |= {
        "sampler": chains.name,
        "independent_draws": int(chains.independent),
        "thinning": chains.thin,
    }
    return trace
