"""Running direct samplers on threads, into a trace."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial, reduce
from operator import add

import numpy as np
import xarray as xr

from bayescov.data.gaussians import Gaussians, fixed_means
from bayescov.data.trace import write_trace
from bayescov.functionals.base import Functional
from bayescov.functionals.digest import Digest
from bayescov.functionals.store import FunctionalStore
from bayescov.models.problem import Problem
from bayescov.numerics.laws import Law
from bayescov.numerics.projected import ProjectedWishart
from bayescov.numerics.threads import lengths, seeded, serial_blas, thread_map
from bayescov.progress import progress
from bayescov.sampling.store import MatrixStore
from bayescov.sampling.streams import cut, is_independent, stream


def sample_directly(
    problem: Problem,
    laws: list[Law],
    shape: tuple[int, int],
    rng: np.random.Generator,
    wanted: dict[str, Functional] | None,
    progressbar: bool,
) -> xr.DataTree:
    layout, record, (chains, draws) = problem.sample.layout, problem.record, shape
    run = partial(_run, problem, laws, shape, rng, progressbar=progressbar)
    if wanted is None:
        whole = MatrixStore(layout, chains * draws, problem.mean.free)
        deque(run(whole.put), maxlen=0)
        groups = {"posterior": whole.posterior(chains)}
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
    trace.attrs["sampler"] = laws[0].name + " with data augmentation" * bool(problem.sample.gaps)
    trace.attrs["independent_draws"] = int(is_independent(problem, laws))
    return trace


def _run[R](
    problem: Problem,
    laws: Sequence[Law],
    shape: tuple[int, int],
    rng: np.random.Generator,
    put: Callable[[slice, Gaussians], R],
    progressbar: bool,
) -> Iterator[R]:
    """Hand each block of (chains, draws) to ``put``, with its rows among all the draws.

    No task is longer than a block, so Ctrl-C takes effect at once.
    """
    chains, draws = shape
    parts = cut(problem, laws, draws)
    rows = [[slice(c * draws + b.start, c * draws + b.stop) for c in range(chains)] for b in parts]
    if is_independent(problem, laws):
        flat = [row for across in rows for row in across]
        streams = [stream(problem, laws, own, [size]) for own, size in seeded(rng, flat)]
        rounds = [list(zip(flat, streams, strict=True))]
    else:
        streams = [stream(problem, laws, own, lengths(parts)) for own in rng.spawn(chains)]
        rounds = [list(zip(across, streams, strict=True)) for across in rows]

    def step(task: tuple[slice, Iterator[Gaussians]]) -> R:
        row, source = task
        result = put(row, next(source))
        if row.stop % draws == 0 or len(rounds) == 1:
            next(source, None)  # ends the stream, which frees its last block
        return result

    # Augmentation is many small steps in Python, for which threads only fight over the GIL.
    alone = serial_blas() if problem.sample.gaps else nullcontext()
    with alone, progress("Sampling", chains * draws, progressbar) as advance:
        for tasks in rounds:
            for result, (row, _) in zip(thread_map(step, tasks), tasks, strict=True):
                advance(row.stop - row.start)
                yield result
