"""Dealing the events of a Les Houches file out to the splits, as one small file per shard."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from jaxtag.errors import JaxtagError
from jaxtag.files import make_writable_folder, reading, write_atomically
from jaxtag.simulation.samples import SPLITS, BaseSample, Split
from jaxtag.simulation.shards import Shard

# Of every five events in a row. A longer file of the same events therefore moves none.
DEAL: tuple[Split, ...] = ("train", "validation", "test", "train", "train")
END = b"</LesHouchesEvents>"


def shard_files(source: Path, sample: BaseSample, folder: Path) -> dict[Split, list[Path]]:
    """Each split's files in order. They are written once, beside the sample's shards."""
    index = folder / "events.json"
    if not index.exists():
        make_writable_folder(folder)
        write_atomically(index, json.dumps(_deal(source, sample, folder)).encode())
    names = json.loads(index.read_bytes())
    return {split: [folder / name for name in names[split]] for split in SPLITS}


def _deal(source: Path, sample: BaseSample, folder: Path) -> dict[Split, list[str]]:
    names: dict[Split, list[str]] = {split: [] for split in SPLITS}
    waiting: dict[Split, list[bytes]] = {split: [] for split in SPLITS}

    def write(shard: Shard) -> None:
        names[shard.split].append(f"{shard.name}.lhe")
        content = b"".join([header, *waiting[shard.split], END, b"\n"])
        write_atomically(folder / names[shard.split][-1], content)
        waiting[shard.split].clear()

    blocks = _blocks(source)
    header = next(blocks)
    for number, event in enumerate(blocks):
        split = DEAL[number % len(DEAL)]
        waiting[split].append(event)
        if len(waiting[split]) == (shard := Shard(sample, split, len(names[split]))).events:
            write(shard)
    for split in SPLITS:
        if waiting[split]:
            write(Shard(sample, split, len(names[split])))
        if not names[split]:
            raise JaxtagError(f"{source} has too few events to give each split one")
    return names


def _blocks(source: Path) -> Iterator[bytes]:
    """Everything up to the end of the ``init`` block, then each event."""
    opener = gzip.open if source.suffix == ".gz" else open
    with reading(source, EOFError, zlib.error), opener(source, "rb") as file:
        lines: list[bytes] = []
        begun = False
        for line in file:
            line = line.removeprefix(b"\xef\xbb\xbf").rstrip() + b"\n"
            if not (begun or lines or re.match(rb"\s*(<LesHouchesEvents|<\?xml|$)", line)):
                raise JaxtagError("it is not a Les Houches file, as .lhe or .lhe.gz")
            if begun and line.strip() == END:
                return
            lines.append(line)
            if (b"</event>" if begun else b"</init>") in line:
                yield b"".join(lines)
                lines, begun = [], True
        raise JaxtagError(f"it is empty or cut short: no line is {END.decode()}")
