"""Chains without gradients: the precision from its law, then the means given it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bayescov.data.gaussians import Gaussians, fixed_means
from bayescov.data.labels import Labels
from bayescov.functionals.base import Functional, Reads
from bayescov.models.problem import Problem
from bayescov.numerics import Array
from bayescov.numerics.laws import Law, WishartLaw
from bayescov.numerics.matrices import Side
from bayescov.numerics.projected import ProjectedWishart
from bayescov.numerics.threads import blocks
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
