"""What all commands share: one line and a non-zero exit for whatever stops them."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from jaxtag._utils.errors import JaxtagError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class Parser(argparse.ArgumentParser):
    """An argument parser that reports a misuse in one line."""

    def error(self, message: str) -> NoReturn:
        """Print the ``message`` and exit. It never returns."""
        self.exit(MISUSED, f"error: {message} (see {self.prog} --help)\n")


def print_table(rows: list[list[str]]) -> None:
    """Print a table's ``rows``, of which the first holds the headings. The cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*rows[0], box=box.SIMPLE_HEAD)
    for row in rows[1:]:
        table.add_row(*row)
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


def run_command(command: Callable[[], None]) -> int:
    """Run a ``command``, and return its exit status. An error or Ctrl-C gives one line, and no traceback."""
    interrupted = False
    # After Ctrl-C, a helper process frees the workers' locks. It need not say so.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    # Python would spend half a second at its exit on looking through JAX's objects for garbage.
    atexit.register(gc.freeze)

    def interrupt(*_: object) -> NoReturn:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    # Python only prints an interrupt that lands in a callback, such as JAX's on garbage collection.
    print_unraisable = sys.unraisablehook
    sys.unraisablehook = lambda event: (
        _exit_interrupted() if interrupted else print_unraisable(event)
    )
    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        command()
    except BaseException as error:
        if interrupted:  # extension modules turn the interrupt into errors of their own
            _exit_interrupted()
        if not isinstance(error, JaxtagError | OSError | MemoryError):
            raise
        print("error:", " ".join(str(error).splitlines()) or "out of memory", file=sys.stderr)
        return FAILED
    finally:
        signal.signal(signal.SIGINT, previous)
        sys.unraisablehook = print_unraisable
    return 0


def _exit_interrupted() -> NoReturn:
    print(
        "interrupted: finished files are kept, and simulation and training resume from them",
        file=sys.stderr,
        flush=True,
    )
    sys.stdout.flush()
    os._exit(INTERRUPTED)  # a normal exit would wait for the device to finish its epoch
