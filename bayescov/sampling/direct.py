"""Sampling without gradients: the precision from its law, then the means given it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import xarray as xr

from bayescov.data.gaussians import Gaussians, fixed_means
from bayescov.data.labels import Labels
from bayescov.data.sample import Layout
from bayescov.data.trace import labelled
from bayescov.functionals.base import Functional, Reads
from bayescov.models.problem import Problem
from bayescov.numerics import Array
from bayescov.numerics.laws import Law, WishartLaw
from bayescov.numerics.matrices import Side
from bayescov.numerics.projected import ProjectedWishart
from bayescov.numerics.threads import blocks, serial_blas, thread_map
from bayescov.progress import progress
from bayescov.sampling.augmentation import augmented_stream
from bayescov.sampling.metropolis import exact_law


def direct_laws(
    problem: Problem, rng: np.random.Generator, only: Iterable[Functional] | None = None
) -> list[Law] | None:
    """A sampler for each group's precision, or None if the problem needs NUTS.

    Given the ``only`` functionals that are wanted, it may draw less than whole matrices.
    """
    laws, columns = [], problem.sample.layout.columns
    for target in problem.targets() or []:
        if (law := exact_law(target, len(columns), rng)) is None:
            return None
        laws.append(law)
    reads = None if only is None or problem.sample.gaps else _distinct_reads(only, columns)
    wisharts = [law for law in laws if isinstance(law, WishartLaw)]
    if reads is not None and sum(map(len, reads.values())) < len(columns) and wisharts == laws:
        return [ProjectedWishart(law, reads) for law in wisharts] or None
    return laws or None


def _distinct_reads(functionals: Iterable[Functional], columns: Labels) -> Reads | None:
    found: dict[Side, dict[bytes, Array]] = defaultdict(dict)
    for functional in functionals:
        if (reads := functional.reads(columns)) is None:
            return None
        for of, directions in reads.items():
            found[of] |= {direction.tobytes(): direction for direction in directions}
    return {of: np.array(list(distinct.values())) for of, distinct in found.items()}


def cut(problem: Problem, laws: Sequence[Law], draws: int) -> list[slice]:
    """The blocks in which a chain is drawn."""
    p = len(problem.sample.layout.columns)
    floats = (
        law.basis.shape[1] ** 2 + p if isinstance(law, ProjectedWishart) else p * p for law in laws
    )
    # A step of augmentation costs about as much as a draw with 50 columns.
    return blocks(draws, sum(floats) + 2500 * bool(problem.sample.gaps))


def stream(
    problem: Problem, laws: Sequence[Law], rng: np.random.Generator, sizes: Sequence[int]
) -> Iterator[Gaussians]:
    """Successive blocks of one chain."""
    if problem.sample.gaps:
        yield from augmented_stream(problem, laws, rng, sizes)
        return
    layout = problem.sample.layout
    for matrices in zip(*(law.chain(rng, sizes) for law in laws), strict=True):
        if isinstance(laws[0], ProjectedWishart):
            yield Gaussians(layout, matrices, fixed_means(layout))
        else:
            yield Gaussians(layout, matrices, problem.draw_means(rng, matrices))


def is_independent(problem: Problem, laws: Sequence[Law] | None) -> bool:
    return laws is not None and not problem.sample.gaps and all(law.independent for law in laws)


def run[R](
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
    sizes = [part.stop - part.start for part in parts]
    rows = [[slice(c * draws + b.start, c * draws + b.stop) for c in range(chains)] for b in parts]
    if is_independent(problem, laws):
        flat = [row for across in rows for row in across]
        seeded = zip(flat, rng.spawn(len(flat)), strict=True)
        rounds = [
            [(row, stream(problem, laws, own, [row.stop - row.start])) for row, own in seeded]
        ]
    else:
        streams = [stream(problem, laws, own, sizes) for own in rng.spawn(chains)]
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


class MatrixStore:
    """Takes blocks of draws, from any thread, and keeps them whole."""

    def __init__(self, layout: Layout, draws: int, with_means: bool) -> None:
        p, self.layout, self.with_means = len(layout.columns), layout, with_means
        self.precision = np.empty((draws, len(layout.groups), p, p))
        self.means = np.empty((draws, layout.n_classes, p))

    def put(self, rows: slice, block: Gaussians) -> None:
        for group, matrices in enumerate(block.matrices):
            matrices.write_precision(self.precision[rows, group])
        self.means[rows] = block.means

    def posterior(self, chains: int) -> xr.Dataset:
        layout, coords = self.layout, self.layout.coords
        held: dict[str, tuple[tuple[str, ...], Array]] = {
            "precision": (layout.precision_dims, self.precision)
        }
        if self.with_means:
            held["mu"] = layout.mean_dims, self.means
        variables = {
            name: (
                ("chain", "draw", *dims),
                draws.reshape(chains, -1, *(len(coords[d]) for d in dims)),
            )
            for name, (dims, draws) in held.items()
        }
        return labelled(variables, coords)
