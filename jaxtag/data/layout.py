"""Which of a file's columns mean what."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxtag.conversions import choose_columns
from jaxtag.data.formats.source import Source
from jaxtag.data.options import PER_JET, ReadOptions
from jaxtag.errors import JaxtagError

PREFIX = re.compile(r"^part[_.]")  # weaver's
MULTICLASS_LABEL, ONE_HOT = "jet_label", "label_"
SPELLINGS = {
    "label": ("label", "labels", "is_signal_new", MULTICLASS_LABEL),
    "weight": ("weight", "weights"),
    "event": ("event",),
}
TYPE_FLAGS = ("isElectron", "isMuon", "isPhoton")
LISTED = 20  # names in a message


class Layout(NamedTuple):
    """Our names, and the file's for them."""

    constituents: dict[str, str]
    per_jet: dict[str, str]
    one_hot: list[str]
    classes: list[str] | None
    """The classes' names; empty if they have only numbers; None if labels are simply 1 and 0."""

    def names(self) -> list[str]:
        return list(
            dict.fromkeys([*self.constituents.values(), *self.per_jet.values(), *self.one_hot])
        )


def find_layout(source: Source, options: ReadOptions) -> Layout:
    for ours, theirs in options.columns.items():
        offered = (
            [*source.per_jet, *source.per_constituent]
            if ours in PER_JET
            else source.per_constituent
        )
        if theirs not in offered:
            raise JaxtagError(
                f"it has no column {theirs!r} to take as {ours}; it has {_some(offered)}"
            )

    # A column of shape (jets, 1), or of one-hot labels, looks like one per constituent.
    every = (*source.per_jet, *source.per_constituent)
    flags = [name for name in source.per_jet if name.startswith(ONE_HOT)]
    spellings = SPELLINGS | {"label": (*SPELLINGS["label"], *(flags if len(flags) == 1 else ()))}
    per_jet = {name: name for name in source.copied}
    for ours, names in spellings.items():
        if theirs := options.columns.get(ours) or next(
            (name for name in names if name in every), ""
        ):
            per_jet[ours] = theirs
    one_hot = [] if "label" in per_jet or "label" in options.ignore else flags
    classes = [name.removeprefix(ONE_HOT) for name in one_hot] or source.provenance.get("classes")
    ignored = (*options.ignore, *(TYPE_FLAGS if "pid" in options.ignore else ()))
    constituents, per_jet = (
        {ours: theirs for ours, theirs in found.items() if ours not in ignored}
        for found in (_constituents(source, options), per_jet)
    )
    return Layout(
        constituents, per_jet, one_hot, [] if per_jet.get("label") == MULTICLASS_LABEL else classes
    )


def _constituents(source: Source, options: ReadOptions) -> dict[str, str]:
    chosen = {ours: theirs for ours, theirs in options.columns.items() if ours not in PER_JET}
    offered = {
        PREFIX.sub("", name): name for name in source.per_constituent if name not in chosen.values()
    } | chosen
    by_rapidity = "rapidity" in offered and ("eta" not in offered or "rapidity" in chosen)
    if by_rapidity:
        offered["eta"] = offered["rapidity"]
    if "px" in chosen:  # the user's choice of coordinates wins over any others
        offered.pop("pt", None)
    elif "pt" in chosen:
        offered.pop("px", None)
    try:
        found = {ours: offered[name] for ours, name in choose_columns(list(offered)).items()}
    except JaxtagError:
        raise JaxtagError(
            "it needs pt, eta and phi, or px, py, pz and energy, each with a list or a padded row per jet, "
            f"and has {_some(source.per_constituent)} of that form, and {_some(source.per_jet)} per jet: "
            "name them with --columns, as in pt=NAME"
        ) from None
    if by_rapidity and "eta" in found:
        found["rapidity"] = found.pop("eta")
    return found | {
        name: offered[name]
        for name in ("charge", *(() if "pid" in found else TYPE_FLAGS))
        if name in offered
    }


def _some(names: Sequence[str]) -> str:
    return (", ".join(names[:LISTED]) or "none") + ", …" * (len(names) > LISTED)
