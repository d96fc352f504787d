"""From a posed problem to a trace, by direct chains or by NUTS, with no PyMC for the first."""

import numpy as np
import xarray as xr

from bayescov.functionals.base import Functional
from bayescov.functionals.derive import derive
from bayescov.functionals.naming import Wanted
from bayescov.models.problem import Problem
from bayescov.sampling.chains import Chains
from bayescov.sampling.checks import Mixing, watched_ess_and_r_hat
from bayescov.sampling.direct import sample_directly


def sample_problem(
    problem: Problem,
    chains: Chains | None,
    shape: tuple[int, int],
    rng: np.random.Generator,
    wanted: dict[str, Functional] | None = None,
    progressbar: bool = False,
) -> tuple[xr.DataTree, Mixing | None]:
    """A trace from the direct ``chains``, or without them from NUTS, and how well it mixed."""
    if chains:
        trace, mixing = sample_directly(chains, shape, rng, wanted, progressbar)
    else:
        from bayescov.sampling.nuts import sample_unchanged

        for functional in (wanted or {}).values():  # a faulty one should fail now, not after NUTS
            functional.value(problem.likelihood.fit().estimate)
        trace, mixing = finish_nuts(sample_unchanged(problem, shape, rng, progressbar), wanted)
    trace.attrs["prior"] = problem.label
    return trace, mixing


def finish_nuts(trace: xr.DataTree, functionals: Wanted | None) -> tuple[xr.DataTree, Mixing]:
    trace.attrs |= {"sampler": "nuts", "independent_draws": 0}
    trace = trace if functionals is None else derive(trace, functionals)
    return trace, watched_ess_and_r_hat(trace)
