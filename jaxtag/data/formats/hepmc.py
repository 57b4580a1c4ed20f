"""HepMC 2 and 3: each event's final particles, in GeV."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import BYTES_PER_BATCH, Batch, Ragged, Shape, Source

VERSIONS = {b"HepMC::Asciiv3": "HepMC3", b"HepMC::IO_GenEvent": "HepMC2"}
EVENT_START, END = b"\nE ", b"END_EVENT_LISTING"
FINAL, MOMENTA = 1, {"px": "px", "py": "py", "pz": "pz", "energy": "e"}


def _open_zstandard(path: Path) -> Any:
    import pyarrow

    return pyarrow.input_stream(path, compression="zstd")


DECOMPRESSORS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
    b"\x28\xb5": _open_zstandard,
}


def open_text(path: Path) -> IO[bytes]:
    """Unpacked, if it is compressed."""
    with path.open("rb") as file:
        unpack = DECOMPRESSORS.get(file.read(2))
    return unpack(path) if unpack else path.open("rb")


def hepmc_version(start: bytes) -> str | None:
    return next((name for mark, name in VERSIONS.items() if mark in start), None)


def open_hepmc(path: Path, version: str) -> Source:
    if not find_spec("pyhepmc"):
        raise JaxtagError("it is HepMC, which needs pyhepmc: pip install pyhepmc")
    import pyhepmc

    def read(_: list[str], most: int) -> Iterator[Batch]:
        done = 0
        for text in _runs_of_events(path, most):
            with pyhepmc.open(io.BytesIO(text), format=version) as file:
                events = []
                for event in file:
                    event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.MM)
                    events.append(_columns(event))
            done += len(events)
            if len(events) != text.count(EVENT_START):  # pyhepmc just stops
                raise JaxtagError(f"it is damaged or has no particles, after {done:,} sound events")
            sizes = np.array([len(event["pid"]) for event in events])
            yield {
                name: Ragged(sizes, np.concatenate([event[name] for event in events]))
                if len(shape) == 2
                else np.array([event[name] for event in events])
                for name, shape in shapes.items()
            }

    shapes: dict[str, Shape] = dict.fromkeys([*MOMENTA, "pid"], (None, None))
    shapes |= {"event": (None,), "weight": (None,)}
    return Source(version, None, shapes, read)


def _columns(event: Any) -> dict[str, Any]:
    particles = event.numpy.particles
    final = particles.status == FINAL
    return {ours: getattr(particles, theirs)[final] for ours, theirs in MOMENTA.items()} | {
        "pid": particles.pid[final],
        "event": event.event_number,
        "weight": event.weights[0] if len(event.weights) else 1.0,  # the others are variations
    }


def _runs_of_events(path: Path, most: int) -> Iterator[bytes]:
    """The file's header, followed each time by the next few events."""
    size, header, text = min(BYTES_PER_BATCH, 2**10 * most), b"", b""
    with open_text(path) as file:
        while block := file.read(max(size, len(text))):
            text += block.replace(b"\r", b"")
            if not header and (first := text.find(EVENT_START)) > 0:
                header, text = text[:first], text[first:]
            if header and (last := text.rfind(EVENT_START)) > 0:
                yield header + text[:last] + b"\n"
                text = text[last:]
    if not text.rstrip().endswith(END):
        raise JaxtagError(f"it is cut short: its last line is not {END.decode()}")
    if header:
        yield header + text
