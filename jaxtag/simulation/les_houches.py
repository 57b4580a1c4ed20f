"""Reading a Les Houches file: what it says of its events, and their text one by one."""

import gzip
import hashlib
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike, reading

START, END = b"<LesHouchesEvents", b"</LesHouchesEvents>"
GZIP = b"\x1f\x8b"
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
UNWEIGHTED_STRATEGY = 3
SAME_CROSS_SECTION = 0.1  # runs of one process agree far better
BEAM_NAMES = {2212: "p", -2212: "p̄", 11: "e⁻", -11: "e⁺", 13: "μ⁻", -13: "μ⁺", 22: "γ"}

# In the run cards: MLM, FxFx and their kin; a CKKW-L scale; Sherpa's merging; and the shower of MC@NLO events.
MATCHED = re.compile(rb"^\s*-?[1-9]\s*=\s*ickkw", re.M)
MERGED = re.compile(rb"^\s*[\d.]*[1-9][\d.]*\s*=\s*(ktdurham|ptlund)", re.M | re.I)
SHERPA_MERGED = re.compile(rb"^\s*CKKW:?\s+\S+", re.M)
MC_AT_NLO = re.compile(rb"^\s*(\w+)\s*=\s*parton_shower", re.M)


@dataclass(frozen=True)
class LesHouches:
    """A Les Houches file that has been read through once."""

    path: Path
    digest: str
    """Of the events, the beams, the cross sections and the particle data, whatever their spacing or compression."""
    beams: str
    counterterms: str | None
    """The shower that MC@NLO events were made for."""
    remarks: tuple[str, ...]

    @classmethod
    def read(cls, source: PathLike) -> "LesHouches":
        path = Path(source).expanduser().absolute()
        events = blocks(path)
        header = next(events)
        run = _Run.of(header)
        particle_data = b" ".join(re.findall(rb"(?s)<slha>.*?</slha>", header))
        digest = hashlib.sha256(
            repr((_numbers_after(b"init", header), particle_data.split())).encode()
        )
        sizes: set[tuple[float, ...]] = set()  # of the weights, until two differ
        for event in events:
            digest.update(b" ".join(event[event.find(b"<event") :].split()))
            if len(sizes) < 2:
                sizes.add(tuple(abs(x) for x in _numbers_after(b"event", event)[2:3]))
        if not sizes:
            raise JaxtagError(f"{path} holds no events")
        remark = "its events' weights differ, but it declares them unweighted (strategy 3), so each counts as ±1"
        are_ignored = len(sizes) > 1 and abs(run.strategy) == UNWEIGHTED_STRATEGY
        return cls(
            path,
            digest.hexdigest(),
            run.describe_beams(),
            counterterms=shower[1].decode().upper()
            if (shower := MC_AT_NLO.search(header))
            else None,
            remarks=(remark,) * are_ignored,
        )


def blocks(source: Path) -> Iterator[bytes]:
    """Everything up to the end of the ``init`` block, then each event; also those of files joined to the first."""
    with reading(source, EOFError, zlib.error), _opened(source) as file:
        lines: list[bytes] = []
        first_run, part = None, "outside"
        for line in file:
            for text in _tidied(line):
                if part == "outside" and START not in text:
                    if first_run is None and not text.lstrip().startswith(b"<?xml"):
                        raise JaxtagError(
                            "it is not a Les Houches file, plain or compressed with gzip"
                        )
                    if b"<event" in text:
                        raise JaxtagError(
                            f"it has events after {END.decode()}, without a header of their own"
                        )
                    continue
                if part == "events" and START in text:
                    raise JaxtagError("it joins several files, and one of them is cut short")
                if part == "events" and text.strip() == END:
                    lines, part = [], "outside"
                    continue
                lines.append(text)
                part = "header" if part == "outside" else part
                if (b"</init>" if part == "header" else b"</event>") not in text:
                    continue
                block, lines = b"".join(lines), []
                if part == "events":
                    yield block
                elif first_run is None:
                    first_run = _Run.of(block)
                    yield block
                else:
                    first_run.require_continued_by(_Run.of(block))
                part = "events"
        if part != "outside" or first_run is None:
            raise JaxtagError(f"it is empty or cut short: no line is {END.decode()}")


def _opened(source: Path) -> Any:
    """As with jet files, the contents decide and not the name."""
    with source.open("rb") as file:
        is_compressed = file.read(len(GZIP)) == GZIP
    return gzip.open(source) if is_compressed else source.open("rb")


def _tidied(line: bytes) -> list[bytes]:
    """No line for an empty one, on which Pythia would skip the event; two where joined files lack a break."""
    pieces = line.replace(b"\xef\xbb\xbf", b"").replace(END, END + b"\n").split(b"\n")
    return [text + b"\n" for piece in pieces if (text := piece.rstrip())]


def _numbers_after(tag: bytes, block: bytes) -> list[float]:
    """The numbers that follow an opening tag, up to the next tag or comment."""
    found = re.findall(rb"<%b(?:\s[^>]*)?>([^<#]*)" % tag, block)
    words = found[-1].lower().replace(b"d", b"e").split() if found else []  # Fortran writes 1.0D+00
    return [float(x) for x in takewhile(NUMBER.fullmatch, words)]


class _Run(NamedTuple):
    """What a header says of its events."""

    beams: list[float]
    strategy: float
    cross_section: float

    @classmethod
    def of(cls, header: bytes) -> "_Run":
        if found := MATCHED.search(header) or MERGED.search(header) or SHERPA_MERGED.search(header):
            setting = " ".join(found[0].decode(errors="replace").split())
            raise JaxtagError(
                f"its events need matching to the shower ({setting}), which jaxtag does not do, "
                "so they would count radiation twice"
            )
        numbers = _numbers_after(b"init", header)
        if len(numbers) < 14:
            raise JaxtagError("its <init> block lacks the beams or the processes")
        return cls(numbers[:4], numbers[8], sum(numbers[10::4]))

    def describe_beams(self) -> str:
        first, second = (BEAM_NAMES.get(int(pid), f"PDG id {pid:.0f}") for pid in self.beams[:2])
        return f"{first} {second} beams of {self.beams[2]:,g} and {self.beams[3]:,g} GeV"

    def require_continued_by(self, other: "_Run") -> None:
        if self[:2] != other[:2] or not math.isclose(
            self.cross_section, other.cross_section, rel_tol=SAME_CROSS_SECTION
        ):
            raise JaxtagError(
                "it joins files of different beams, weighting or cross sections "
                f"({self.cross_section:g} and {other.cross_section:g} pb): simulate each on its own"
            )
