"""How long jobs report their progress, and the bar that shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

Report = Callable[[int, int, str], None]
"""Called with the work done, the work in all, and its unit or another short note."""

SECONDS_BETWEEN_LOG_LINES = 30


def silent(done: int, total: int, note: str) -> None:
    """The `Report` that shows nothing."""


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
            live = console.is_terminal or console.is_jupyter
            if not live and monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES:
                print(f"{title}: {status}", flush=True)
                last_line = monotonic()

        yield report
