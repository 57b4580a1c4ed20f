"""ROOT: Delphes's output, and trees with one entry per jet such as JetClass's."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import awkward as ak
import uproot

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.delphes import delphes_source, ragged
from jaxtag.data.formats.source import Batch, Source, choose_one, row_ranges
from jaxtag.data.options import ReadOptions


def open_root(path: Path, options: ReadOptions, files: ExitStack) -> Source:
    # Given an open file, uproot takes nothing in its name for a URL or an object's path.
    file = files.enter_context(uproot.open(files.enter_context(path.open("rb")), array_cache=None))
    if path.stat().st_size < file.file.fEND:
        raise JaxtagError(
            f"it is cut short, at {path.stat().st_size:,} of {file.file.fEND:,} bytes"
        )
    trees = list(dict.fromkeys(file.keys(filter_classname=["TTree", "ROOT::RNTuple"], cycle=False)))
    if "Delphes" in trees and any(name.endswith(".fUniqueID") for name in file["Delphes"].keys()):  # noqa: SIM118
        return delphes_source(file["Delphes"], options.collection)
    return _jet_tree(file[choose_one("tree", trees, options.collection, "tree")])


def _jet_tree(tree: Any) -> Source:
    types = tree.typenames()
    lists = [name for name, kind in types.items() if re.search(r"\[|vector<|RVec<|array<", kind)]

    def read(names: list[str]) -> Iterator[Batch]:
        for rows in row_ranges(tree.num_entries):
            arrays = tree.arrays(
                filter_name=names.__contains__, entry_start=rows.start, entry_stop=rows.stop
            )
            if nested := [name for name in names if arrays[name].ndim > 2]:
                raise JaxtagError(
                    f"{nested[0]} has lists of lists: an entry must be one jet, not an event"
                )
            yield {
                name: ragged(arrays[name]) if name in lists else ak.to_numpy(arrays[name])
                for name in names
            }

    return Source(
        "ROOT", tree.num_entries, lists, [name for name in types if name not in lists], read
    )
