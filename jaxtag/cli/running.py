"""What all commands share: one line and a non-zero exit for whatever stops them."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from jaxtag.errors import JaxtagError
from jaxtag.files import make_writable_folder

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(MISUSED, f"error: {message} (see {self.prog} --help)\n")


def add_output_arguments(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar=example)
    parser.add_argument("--force", action="store_true", help="replace the output if it exists")


def prepare_output(options: argparse.Namespace) -> Path:
    """The output's path, once it is known to be writable and free."""
    path: Path = options.output.expanduser()
    if path.is_dir():
        raise JaxtagError(f"{path} is a folder: name a file for the output")
    if path.exists() and not options.force:
        raise JaxtagError(f"{path} exists: choose another name, or replace it with --force")
    make_writable_folder(path.parent)
    return path


def print_table(rows: list[list[str]]) -> None:
    """Print headings and rows. The cells are plain text, never markup."""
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
    """Run a command, and return its exit status."""
    interrupted = False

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
        "interrupted: finished work is kept, and the same command resumes",
        file=sys.stderr,
        flush=True,
    )
    sys.stdout.flush()
    os._exit(INTERRUPTED)  # a normal exit would wait for the device to finish its epoch
