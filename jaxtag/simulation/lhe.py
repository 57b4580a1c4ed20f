"""Dealing the events of a Les Houches file out to the splits, as one small file per shard."""

import gzip
import json
import math
import re
import zlib
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import CACHE_ADVICE, reading
from jaxtag._utils.writing import make_writable_folder, write_atomically
from jaxtag.simulation.samples import SPLITS, BaseSample, Split
from jaxtag.simulation.shards import Shard

# Of every five events in a row. A longer file of the same events therefore moves none.
DEAL: tuple[Split, ...] = ("train", "validation", "test", "train", "train")
START, END = b"<LesHouchesEvents", b"</LesHouchesEvents>"
GZIP = b"\x1f\x8b"
MATCHED = re.compile(rb"^\s*[12]\s*=\s*ickkw", re.MULTILINE)  # in MadGraph's run card
NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
UNWEIGHTED_STRATEGY = 3
SAME_CROSS_SECTION = 0.1  # runs of one process agree far better


class Dealt(NamedTuple):
    source: Path
    files: dict[Split, list[Path]]
    """Each split's files in order."""
    events: dict[Split, list[int]]
    """How many events each of those holds."""
    remarks: list[str]


def deal(source: Path, sample: BaseSample, folder: Path) -> Dealt:
    """The shards' files are written once, beside the sample's shards."""
    index = folder / "events.json"
    if not index.exists():
        make_writable_folder(folder, CACHE_ADVICE)
        write_atomically(index, json.dumps(_deal(source, sample, folder)).encode())
    stored = json.loads(index.read_bytes())
    files = {
        split: [folder / f"{Shard(sample, split, i).name}.lhe" for i in range(len(counts))]
        for split, counts in stored["events"].items()
    }
    return Dealt(source, files, **stored)


def _deal(source: Path, sample: BaseSample, folder: Path) -> dict[str, Any]:
    counts: dict[Split, list[int]] = {split: [] for split in SPLITS}
    waiting: dict[Split, list[bytes]] = {split: [] for split in SPLITS}

    def next_shard(split: Split) -> Shard:
        return Shard(sample, split, len(counts[split]))

    def write(split: Split) -> None:
        content = b"".join([header, *waiting[split], END, b"\n"])
        write_atomically(folder / f"{next_shard(split).name}.lhe", content)
        counts[split].append(len(waiting[split]))
        waiting[split].clear()

    sizes: set[tuple[float, ...]] = set()  # of the weights, until two differ
    blocks = _blocks(source)
    header = next(blocks)
    for number, event in enumerate(blocks):
        split = DEAL[number % len(DEAL)]
        waiting[split].append(event)
        if len(sizes) < 2:
            sizes.add(tuple(abs(x) for x in _numbers_after(b"event", event)[2:3]))
        if len(waiting[split]) == next_shard(split).events:
            write(split)
    for split in SPLITS:
        if waiting[split]:
            write(split)
        if not counts[split]:
            raise JaxtagError(f"{source} has too few events to give each split one")
    ignored = len(sizes) > 1 and abs(_Run.of(header).strategy) == UNWEIGHTED_STRATEGY
    remark = "its events' weights differ, but it declares them unweighted (strategy 3), so each counts as ±1"
    return {"events": counts, "remarks": [remark] * ignored}


def _blocks(source: Path) -> Iterator[bytes]:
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
        if MATCHED.search(header):
            raise JaxtagError(
                "its events need matching to the shower (ickkw is not 0), which jaxtag does not do, "
                "so they would count radiation twice"
            )
        numbers = _numbers_after(b"init", header)
        if len(numbers) < 14:
            raise JaxtagError("its <init> block lacks the beams or the processes")
        return cls(numbers[:4], numbers[8], sum(numbers[10::4]))

    def require_continued_by(self, other: "_Run") -> None:
        if self[:2] != other[:2] or not math.isclose(
            self.cross_section, other.cross_section, rel_tol=SAME_CROSS_SECTION
        ):
            raise JaxtagError(
                "it joins files of different beams, weighting or cross sections "
                f"({self.cross_section:g} and {other.cross_section:g} pb): simulate each on its own"
            )
