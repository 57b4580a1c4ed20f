"""Starting Pythia, and hearing what it has to say. It is loaded only when it is needed."""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from jaxtag._utils.errors import JaxtagError

PYTHIA = "8.317.2"  # as in setup.cfg
MOST_COMPLAINTS = 3


def pythia_version() -> str:
    try:
        return version("pythia8mc")
    except PackageNotFoundError:
        raise JaxtagError(
            "simulating needs Pythia, which has wheels only for x86-64 Linux and for macOS 15 or later. "
            f"With a C++ compiler and CMake, build it by: pip install pythia8mc=={PYTHIA}"
        ) from None


def quiet_pythia(settings: Iterable[str] = ()) -> Any:
    """A Pythia that has read these settings, and is not yet initialised."""
    pythia_version()
    import pythia8mc

    pythia = pythia8mc.Pythia("", False)
    for setting in ("Print:quiet = on", *settings):
        if not pythia.readString(setting):
            raise JaxtagError(f"Pythia does not accept the setting {setting!r}")
    return pythia


def with_printout(call: Callable[[], Any]) -> tuple[Any, str]:
    """A call's result and what it printed. Pythia prints from C++, past ``sys.stdout``."""
    sys.stdout.flush()
    with tempfile.TemporaryFile() as file:
        original = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            result = call()
        finally:
            os.dup2(original, 1)
            os.close(original)
        file.seek(0)
        return result, file.read().decode(errors="replace")


def complaints(pythia: Any) -> list[str]:
    """Pythia's most frequent errors so far. Its aborts only sum them up, and so come last."""
    _, statistics = with_printout(pythia.stat)
    found = re.findall(r"\|\s+(\d+)\s+(Error in|Abort from) \S+: (.*?)\s*\|?\s*$", statistics, re.M)
    found.sort(key=lambda entry: (entry[1] != "Error in", -int(entry[0])))
    return list(dict.fromkeys(message for _, _, message in found))[:MOST_COMPLAINTS]
