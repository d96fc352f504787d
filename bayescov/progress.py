"""A progress bar that appears only once a job turns out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 1.0


@contextmanager
def progress(description: str, total: int, show: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done."""
    started, done, bar = time.monotonic(), 0, None

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and show and time.monotonic() - started > QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            # As plain terminal text, which a notebook shows without needing ipywidgets.
            console = Console(force_jupyter=False, force_terminal=Console().is_jupyter or None)
            bar = stack.enter_context(Progress(console=console))
            bar.add_task(description, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance
