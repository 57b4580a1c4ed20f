"""The exceptions that jaxtag raises for a cause the user can fix."""

import os
import site
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class JaxtagError(ValueError):
    """Bad input, a damaged file or a failed run. The message is one line and names the cause."""


class BadJetError(JaxtagError):
    """A fault in one jet, which the message names."""

    def __init__(self, jet: int, cause: str) -> None:
        super().__init__(jet, cause)
        self.jet, self.cause = jet, cause

    def __str__(self) -> str:
        return f"jet {self.jet}, {self.cause}"


class BadConstituentError(BadJetError):
    """A fault in one constituent of a jet."""

    def __init__(self, jet: int, constituent: int, fault: str) -> None:
        super().__init__(jet, f"constituent {constituent}: {fault}")
        self.constituent, self.fault, self.args = constituent, fault, (jet, constituent, fault)


class TooManyConstituentsError(BadJetError):
    """A row that is too long for a jet, as a whole event's can be."""


class UnlikeJetsError(JaxtagError):
    """Jets of other units, another radius or other constituents than a tagger was trained on."""


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """An error in the block names its subject first, such as a file, and keeps its kind."""
    try:
        yield
    except BadJetError as error:
        raise JaxtagError(f"{subject}: {error}") from error
    except JaxtagError as error:
        error.args = (f"{subject}: {error}",)
        raise


@contextmanager
def counting_jets_from(first: int) -> Iterator[None]:
    """For work on a slice of jets: a bad one is named by its place in the whole."""
    try:
        yield
    except BadJetError as error:
        raise BadJetError(first + error.jet, error.cause) from None


@contextmanager
def users_code(subject: str) -> Iterator[None]:
    """Any error in the block becomes one line, which names the subject and the user's line where it arose."""
    try:
        yield
    except JaxtagError:
        raise
    except Exception as error:
        libraries = (
            str(Path(__file__).parents[1]) + os.sep,
            "<",
            *site.getsitepackages(),
            sys.base_prefix + "/lib",
        )
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            f", at {Path(x.filename).name}:{x.lineno}"
            for x in frames
            if not x.filename.startswith(libraries)
        ]
        cause = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
        raise JaxtagError(f"{subject} fails{''.join(places[-1:])}: {cause}") from error
