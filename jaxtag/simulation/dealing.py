"""Dealing the events of a Les Houches file out to the splits, as one small file per shard."""

import json
from pathlib import Path

from jaxtag._utils.files import CACHE_ADVICE
from jaxtag._utils.writing import make_writable_folder, write_atomically
from jaxtag.simulation.les_houches import END, blocks
from jaxtag.simulation.samples import SPLITS, Sample, Split
from jaxtag.simulation.shards import Shard

# Of every five events in a row. A longer file of the same events therefore moves none.
DEAL: tuple[Split, ...] = ("train", "validation", "test", "train", "train")


def deal(source: Path, sample: Sample, folder: Path) -> dict[Split, list[int]]:
    """How many events each shard of each split has. Their files are written once, beside the sample's shards."""
    index = folder / "events.json"
    if not index.exists():
        make_writable_folder(folder, CACHE_ADVICE)
        write_atomically(index, json.dumps(_deal(source, sample, folder)).encode())
    counts: dict[Split, list[int]] = json.loads(index.read_bytes())
    return counts


def events_path(folder: Path, shard: Shard) -> Path:
    return folder / f"{shard.name}.lhe"


def _deal(source: Path, sample: Sample, folder: Path) -> dict[Split, list[int]]:
    counts: dict[Split, list[int]] = {split: [] for split in SPLITS}
    waiting: dict[Split, list[bytes]] = {split: [] for split in SPLITS}

    def next_shard(split: Split) -> Shard:
        return Shard(sample, split, len(counts[split]))

    def write(split: Split) -> None:
        content = b"".join([header, *waiting[split], END, b"\n"])
        write_atomically(events_path(folder, next_shard(split)), content)
        counts[split].append(len(waiting[split]))
        waiting[split].clear()

    events = blocks(source)
    header = next(events)
    for number, event in enumerate(events):
        split = DEAL[number % len(DEAL)]
        waiting[split].append(event)
        if len(waiting[split]) == next_shard(split).events:
            write(split)
    for split in SPLITS:
        if waiting[split]:
            write(split)
    return counts
