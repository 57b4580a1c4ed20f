"""What to tell a user whose file is sound, but not understood. Only options that were seen to work are advised."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.formats.source import Shape, Source
from jaxtag.data.layout import some_of
from jaxtag.data.options import PER_JET, ReadOptions
from jaxtag.data.reshaping.links import group_of
from jaxtag.jets.column_names import choose_columns, find_column

# The usual orders on a last axis. A wrong one fails the checks of angles and masses.
ORDERS = (
    "px,py,pz,energy",
    "energy,px,py,pz",
    "pt,eta,phi,energy",
    "pt,eta,phi,mass",
    "pt,eta,phi",
    "eta,phi,pt",
)
USUAL_RADIUS, MOST_GUESSES, MOST_GROUPS, NAMES_IN_A_GROUP = 0.8, 24, 8, 6
SHORTEST_FLAT_ROW = 30  # of constituents' coordinates, one after another
Columns = dict[str, str]


def explain(
    path: Path,
    cause: str,
    source: Source | None,
    options: ReadOptions,
    failure: Callable[[ReadOptions], str | None],
) -> str:
    """``failure`` reads the file's first jets with other options, and gives any error's text."""
    if source and _is_bare_nanoaod(source):
        jets = [x for x in ("FatJet", "Jet") if {f"{x}_pt", f"{x}.pt"} & set(source.shapes)]
        return (
            f"it is CMS's NanoAOD, with {source.entries:,} whole events and the jets "
            f"{' and '.join(jets) or 'left out'}, but with no table such as FatJetPFCands that links them to "
            "constituents. No option can read it: make it again as PFNano or BTVNano"
        )
    text = cause + (f". It is {_kind(source)}, and holds {holdings(source)}" if source else "")
    guesses = [{}, *_guesses(source)][:MOST_GUESSES] if source else [{}]
    own = {ours: x for ours, x in options.columns.items() if ours in PER_JET}
    for clusters in dict.fromkeys((options.cluster, options.cluster or USUAL_RADIUS)):
        for columns in guesses:
            trial = replace(
                options, columns=columns | own if columns else options.columns, cluster=clusters
            )
            if trial == options:
                continue
            if (error := failure(trial)) and "--mev" in error:
                error = failure(trial := replace(trial, mev=True))
            if error is None:
                condition = (
                    "If those names are right" if columns else "To find jets of some radius in them"
                )
                return f"{text}. {condition}, read it as in: {_command(path, trial)}"
    if source and source.per_constituent and "rows are not jets" not in cause:
        return f"{text}. If any of these are the constituents' momenta, name them with --columns, as in pt=NAME"
    return text


def _kind(source: Source) -> str:
    if "tree" in source.provenance:
        return f"a ROOT file whose {source.provenance['tree']} has {source.entries:,} entries"
    return f"a file of {source.format}"


def _is_bare_nanoaod(source: Source) -> bool:
    has_lists_of_jets = any(re.fullmatch(r"(Fat)?Jet[_.]pt", x) for x in source.per_constituent)
    has_candidates = any(
        re.search(r"(Cand|onstituent)s?[_.](pt|px)$", x) for x in source.per_constituent
    )
    return "luminosityBlock" in source.shapes and has_lists_of_jets and not has_candidates


def holdings(source: Source) -> str:
    """Its columns with their shapes, the largest first, and those of one table and shape together."""
    groups: dict[tuple[str, Shape], list[str]] = defaultdict(list)
    are_many = len(source.shapes) > MOST_GROUPS * NAMES_IN_A_GROUP
    for name, shape in source.shapes.items():
        groups[group_of(name) if are_many and len(shape) > 1 else "", shape].append(name)
    parts = [
        some_of(names, 2 if are_many else 2 * NAMES_IN_A_GROUP)
        + f" ({', '.join('any' if x is None else str(x) for x in shape)})"
        for (_, shape), names in sorted(groups.items(), key=lambda x: -len(x[0][1]))
    ]
    return ("; ".join(parts[:MOST_GROUPS]) or "no arrays") + "; …" * (len(parts) > MOST_GROUPS)


def _guesses(source: Source) -> Iterator[Columns]:
    label = {"label": "y"} if "y" in source.per_jet else {}
    for array, shape in source.shapes.items():
        if len(shape) == 3 and shape[2]:
            orders = [*ORDERS, *["px,py,pz"] * (shape[2] == 3)]
            yield from ({x: array} | label for x in orders if x.count(",") < shape[2])
    lists = [x for x, shape in source.shapes.items() if shape[2:] in ((), (None,)) and shape[1:]]
    tables: dict[str, Columns] = defaultdict(dict)
    for name in lists:
        group = name[: name.rfind(".") + 1] or group_of(name)
        tables[group][name.removeprefix(group)] = name
    plain = tables.get("", {})
    found = {group: x for group, own in tables.items() if (x := _coordinates(plain | own, source))}
    is_of_jets = {group: bool(re.search(r"jets?[_./]$", group, re.IGNORECASE)) for group in found}
    for group in sorted(found, key=is_of_jets.__getitem__):
        links = [
            x for x in tables[group].values() if re.search(r"jet_?(idx|index)$", x, re.IGNORECASE)
        ]
        for jets in (found[x] for x in found if is_of_jets[x] and links):
            yield found[group] | {"jet_link": links[0], "jet_pt": next(iter(jets.values()))}
        # An event's list of jets would pass for a list of particles.
        is_flat_list = source.shapes[next(iter(found[group].values()))][1:] == (None,)
        if not (links or (is_of_jets[group] and is_flat_list)):
            yield found[group]
    if len(lists) == 1 and (width := source.shapes[lists[0]][1] or 0) >= SHORTEST_FLAT_ROW:
        yield from ({x: lists[0]} for x in ORDERS if width % (x.count(",") + 1) <= 1)


def _coordinates(table: Columns, source: Source) -> Columns:
    """From the last parts of their names."""
    relative = {
        x: name for x in ("eta", "phi") if (name := _find(f"d{x}", table)) and not _find(x, table)
    }
    offered = table | {x: table[name] for x, name in relative.items()}
    try:
        names = choose_columns(offered)
    except JaxtagError:
        return {}
    axis = {f"jet_{x}": name for x in relative if (name := _find(f"jet_{x}", source.per_jet))}
    return {
        "d" * (ours in relative) + ours: offered[x]
        for ours, x in names.items()
        if not ours.startswith("is")
    } | axis


def _find(ours: str, names: Any) -> str | None:
    try:
        return find_column(ours, names)
    except JaxtagError:  # several could be meant
        return None


def _command(path: Path, options: ReadOptions) -> str:
    words = ["jaxtag", "info", "./" * str(path).startswith("-") + str(path)]
    words += ["--collection", options.collection] if options.collection else []
    words += ["--columns"] * bool(options.columns) + [
        f"{x}={y}" for x, y in options.columns.items()
    ]
    words += ["--mev"] * options.mev
    return shlex.join(words + (["--cluster", f"{options.cluster:g}"] if options.cluster else []))
