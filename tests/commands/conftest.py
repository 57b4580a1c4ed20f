import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def python():
    """Run a module as a user would, and return the finished process."""

    def run(module, *arguments, cwd=None):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        return subprocess.run(
            command, cwd=cwd, capture_output=True, text=True, timeout=500, check=False
        )

    return run


@pytest.fixture
def refused(capsys):
    """Check that a command's ``main`` fails with one line, and return that line."""

    def run(main, *arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        (line,) = capsys.readouterr().err.splitlines()
        assert status != 0
        return line

    return run
