"""How long jobs report their progress, and the bar that shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

Report = Callable[[int, int, str], None]
"""Called with the work done, the work in all, and its unit or another short note."""

SECONDS_BETWEEN_LOG_LINES = 30

_OPEN_BARS: list[Progress] = []


def silent(done: int, total: int, note: str) -> None:
    """The `Report` that shows nothing."""


def _is_watched(console: Console) -> bool:
    return console.is_terminal or console.is_jupyter


def tell_watcher(text: str) -> None:
    """Explain a wait on a terminal or in a notebook. Logs and pipes get nothing."""
    if _is_watched(console := Console(stderr=True)):
        console.out(text, highlight=False)


@contextmanager
def progress_bar(title: str) -> Iterator[Report]:
    """Show progress as a bar on a terminal or in a notebook, and as an occasional line in a log.

    Args:
        title: The name of the work.

    Yields:
        The function to pass as ``report``, to `jaxtag.Tagger.fit` or `jaxtag.simulation.simulate` for example.
    """
    console = Console()
    text = TextColumn("{task.description}", markup=False)
    columns = (
        TextColumn(f"{title:<18}", markup=False),
        BarColumn(20),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        text,
    )
    with Progress(*columns, console=console, refresh_per_second=2, redirect_stderr=False) as bar:
        task, last_line = bar.add_task("", total=None, visible=False), monotonic()

        def report(done: int, total: int, note: str) -> None:
            nonlocal last_line
            status = f"{done:,}/{total:,} {note}"
            bar.update(task, completed=done, total=total, description=status, visible=True)
            if not _is_watched(console) and monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
                print(f"{title}: {status}", flush=True)
                last_line = monotonic()

        _OPEN_BARS.append(bar)
        try:
            yield report
        finally:
            _OPEN_BARS.remove(bar)
            # A bar that has not yet appeared was waiting for this work, which is not on its clock.
            for waiting in (x for x in _OPEN_BARS if not x.tasks[0].visible):
                waiting.reset(waiting.task_ids[0])
