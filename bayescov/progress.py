"""What a user sees while waiting: a bar once a job turns out to be long, and any compiling."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS, REDRAW_SECONDS = 1.0, 0.2


@contextmanager
def progress(description: str, total: int, show: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount of work done."""
    started, done, report = time.monotonic(), 0, None

    def advance(amount: int) -> None:
        nonlocal done, report
        done += amount
        if report is None and show and time.monotonic() - started > QUIET_SECONDS:
            report = stack.enter_context(_bar(description, total))
        if report is not None:
            report(done)

    with ExitStack() as stack:
        yield advance


@contextmanager
def compiling_notice() -> Iterator[None]:
    """Say so, once, if numba has to compile because its cache on disk lacks a function."""
    from numba.core import event

    class Notice(event.Listener):
        shown = False

        def on_start(self, _: object) -> None:
            if not self.shown:
                print("Compiling the sampler. This takes a few seconds, once.", flush=True)
            self.shown = True

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


@contextmanager
def _bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with all the work done so far."""
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    # Rich's own percentage is a purple that a dark notebook hides.
    bar = Progress(description, BarColumn(), "{task.percentage:>3.0f}%", TimeRemainingColumn())
    task = bar.add_task(description, total=total)
    if not bar.console.is_jupyter:
        with bar:
            yield lambda done: bar.update(task, completed=done)
        return

    # Rich would need ipywidgets here, and notebooks garble a terminal's erasing codes.
    from IPython.display import display

    output, drawn = display(bar, display_id=True), 0.0

    def report(done: int) -> None:
        nonlocal drawn
        bar.update(task, completed=done)
        if done >= total or time.monotonic() - drawn > REDRAW_SECONDS:
            output.update(bar)
            drawn = time.monotonic()

    yield report
