"""Parallel work whose result does not depend on the number of threads.

Work is cut into blocks by its size alone, and BLAS runs one thread a block. On stacks of small
matrices that is also faster than BLAS's own threads.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from bayescov.numerics import Array
from bayescov.numerics.blas import allowed_threads, limit_this_thread, serial_blas

BLOCK_FLOATS = 2**17  # one megabyte, which stays in a core's cache


def blocks(count: int, floats_each: int, at_least: int = 1) -> list[slice]:
    """Cut ``range(count)`` into cache-sized slices."""
    size = max(at_least, BLOCK_FLOATS // max(floats_each, 1))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def lengths(parts: Iterable[slice]) -> list[int]:
    return [part.stop - part.start for part in parts]


def seeded(rng: np.random.Generator, parts: list[slice]) -> list[tuple[np.random.Generator, int]]:
    """Each block's own generator, and its length."""
    return list(zip(rng.spawn(len(parts)), lengths(parts), strict=True))


def thread_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Map in order, on as many threads as BLAS is allowed (``OMP_NUM_THREADS``, threadpoolctl)."""
    workers = min(len(items), allowed_threads())
    with serial_blas():
        if workers <= 1:
            yield from map(function, items)
        else:
            with ThreadPoolExecutor(workers, initializer=limit_this_thread) as pool:
                # Few tasks wait at a time, so an interrupted caller leaves little running.
                waiting: deque[Future[R]] = deque()
                for item in items:
                    waiting.append(pool.submit(function, item))
                    if len(waiting) > 4 * workers:
                        yield waiting.popleft().result()
                while waiting:
                    yield waiting.popleft().result()


def copy(rows: Array) -> Array:
    """In C order. Touching new memory is slow enough to be worth sharing out."""
    new = np.empty(rows.shape)
    parts = blocks(len(rows), rows.shape[1] // 8 + 1)
    deque(thread_map(lambda part: np.copyto(new[part], rows[part]), parts), maxlen=0)
    return new
