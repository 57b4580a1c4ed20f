"""Which of a file's columns mean what."""

from collections.abc import Sequence
from typing import NamedTuple

from jaxtag.conversions import choose_columns
from jaxtag.data.formats.source import Source
from jaxtag.data.options import PER_JET, ReadOptions
from jaxtag.errors import JaxtagError

PREFIX = "part_"  # weaver's
LABEL_NAMES, MULTICLASS_LABEL, ONE_HOT = (
    ("label", "labels", "is_signal_new", "jet_label"),
    "jet_label",
    "label_",
)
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
    per_jet = {name: name for name in (*PER_JET[1:], *source.copied) if name in every}
    label = next((name for name in LABEL_NAMES if name in every), None)
    per_jet |= ({"label": label} if label else {}) | {
        x: options.columns[x] for x in PER_JET if x in options.columns
    }
    one_hot = [
        name for name in source.per_jet if name.startswith(ONE_HOT) and "label" not in per_jet
    ]
    classes = [name.removeprefix(ONE_HOT) for name in one_hot] or source.provenance.get("classes")
    return Layout(
        _constituents(source, options),
        per_jet,
        one_hot,
        [] if per_jet.get("label") == MULTICLASS_LABEL else classes,
    )


def _constituents(source: Source, options: ReadOptions) -> dict[str, str]:
    chosen = {ours: theirs for ours, theirs in options.columns.items() if ours not in PER_JET}
    offered = {
        name.removeprefix(PREFIX): name
        for name in source.per_constituent
        if name not in chosen.values()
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
            f"and has {_some(source.per_constituent)}: name them with --columns, as in pt=NAME"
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
