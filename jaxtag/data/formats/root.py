"""ROOT's trees and RNTuples. Each leaf of a split branch, and each field of a record, is a column."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import awkward as ak
import uproot

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.delphes import delphes_source
from jaxtag.data.formats.lists import from_awkward
from jaxtag.data.formats.source import (
    BYTES_PER_BATCH,
    Batch,
    Shape,
    Source,
    choose_one,
    row_ranges,
    rows_of,
    take_rows,
    values_of,
)
from jaxtag.data.options import ReadOptions

TREES_OF_EVENTS = ("Events", "events")  # in which a collection is a group of branches


def open_root(path: Path, options: ReadOptions, files: ExitStack) -> Source:
    # Given an open file, uproot takes nothing in its name for a URL or an object's path.
    file = files.enter_context(uproot.open(files.enter_context(path.open("rb")), array_cache=None))
    if path.stat().st_size < file.file.fEND:
        raise JaxtagError(
            f"it is cut short, at {path.stat().st_size:,} of {file.file.fEND:,} bytes"
        )
    trees = list(dict.fromkeys(file.keys(filter_classname=["TTree", "ROOT::RNTuple"], cycle=False)))
    if not trees:
        raise JaxtagError(
            f"it has no tree, only {', '.join(sorted(set(file.classnames().values())))}"
            if file.keys()
            else "it has no tree: it may be half-written"
        )
    if "Delphes" in trees and any(name.endswith(".fUniqueID") for name in file["Delphes"].keys()):  # noqa: SIM118
        return delphes_source(file["Delphes"], options)
    names_a_tree = options.collection in trees or not set(trees) & set(TREES_OF_EVENTS)
    wanted = options.collection if names_a_tree else None
    name = choose_one("tree", trees, wanted, "tree", *TREES_OF_EVENTS)
    return _tree_source(file[name], name)


def _tree_source(tree: Any, tree_name: str) -> Source:
    entries = tree.num_entries
    if is_tree := isinstance(tree, uproot.TTree):
        branches = _leaf_branches(tree)
        shapes = {name: (entries, *_shape_of(x.typename)) for name, x in branches.items()}
    else:
        shapes = dict(_fields(tree.to_akform()[0].type, (), (entries,)))

    def blocks(names: list[str], most: int) -> Iterator[Batch]:
        """A basket or a cluster is unpacked whole, so blocks end where those do."""
        if is_tree:
            largest = max((branches[x] for x in names), key=lambda x: x.uncompressed_bytes)
            ends = largest.entry_offsets[1:]
            most = min(most, BYTES_PER_BATCH * entries // max(largest.uncompressed_bytes, 1))
        else:
            ends = [x.num_first_entry + x.num_entries for x in tree.cluster_summaries]
        edges = [0]
        for end, next_end in pairwise(ends):
            edges += [end] * bool(edges[-1] < end < entries and next_end - edges[-1] > most)
        for start, stop in pairwise([*edges, entries]):
            span = {"entry_start": start, "entry_stop": stop}
            if is_tree:
                yield {name: from_awkward(branches[name].array(**span)) for name in names}
            else:
                arrays = tree.arrays(filter_name=names, **span)
                yield {name: from_awkward(arrays[tuple(name.split("."))]) for name in names}

    def read(names: list[str], most: int) -> Iterator[Batch]:
        for block in blocks(names, most) if entries else ():
            rows = rows_of(block[names[0]])
            widest = max(values_of(x).nbytes for x in block.values()) / max(rows, 1)
            for part in row_ranges(rows, most, widest / 2):
                yield {name: take_rows(x, part) for name, x in block.items()}

    return Source("ROOT", entries, shapes, read, provenance={"tree": tree_name})


def _leaf_branches(tree: Any) -> dict[str, Any]:
    """A split branch's leaf goes by its own name, as ``Jet.PT``, unless another leaf has that too."""
    leaves = {path: x for path, x in tree.iteritems(recursive=True) if not x.branches}
    short = {x.name: x for x in leaves.values()}
    return short if len(short) == len(leaves) else leaves


def _shape_of(typename: str) -> Shape:
    """Of one entry, from a C++ type such as ``vector<float>`` or ``float[][4]``."""
    axes = re.findall(r"vector<|RVec<|\[(\d*)\]", typename)
    return tuple(int(size) if size else None for size in axes)


def _fields(kind: Any, path: tuple[str, ...], shape: Shape) -> Iterator[tuple[str, Shape]]:
    if isinstance(kind, ak.types.RecordType):
        for name, content in zip(kind.fields or (), kind.contents, strict=False):
            yield from _fields(content, (*path, name), shape)
    elif isinstance(kind, ak.types.OptionType):
        yield from _fields(kind.content, path, shape)
    elif hasattr(kind, "content") and not kind.parameter("__array__"):  # a list, but no string
        yield from _fields(kind.content, path, (*shape, getattr(kind, "size", None)))
    else:
        yield ".".join(path), shape
